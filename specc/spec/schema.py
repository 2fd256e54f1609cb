"""What a spec holds. Every collection keeps the written order.

Described fields are the keys that users write; the reader fills in the others. Checks that need the data or
the catalog (unknown names, dims, cycles) are left to lowering.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from specc.errors import Problem, Source, Span, SpecError, did_you_mean, quoted
from specc.spec import fields as f
from specc.spec.syntax import Expr, Name, Text


@dataclass(frozen=True)
class Constant:
    name: str
    span: Span
    value: int | float


@dataclass(frozen=True)
class Coord:
    """`value` is a `List` of `Text` (labels as typed), a `Range`, or any other expression."""

    name: str
    span: Span
    value: Expr


@dataclass(frozen=True)
class FormulaColumn:
    """`z: standardize(age)`; `dim` is set in `Z[term]: standardize(X)`."""

    name: str
    span: Span
    value: Expr
    dim: Name | None = None


@dataclass(frozen=True)
class MappedColumn:
    """`W: {from: Weather, map: {A: 0}}`; without `from`, `source` is the entry's own name."""

    name: str
    span: Span
    source: Name
    pairs: tuple[tuple[Text, Expr], ...]


@dataclass(frozen=True)
class Term:
    """An entry of a matrix. `label` is the user's name for it if `named`, or else its text as typed."""

    label: str
    value: Expr
    named: bool = False


@dataclass(frozen=True)
class MatrixColumn:
    """`X[term]: [...]` or `{...}`; `columns(...)` or `dummies(...)` alone is a matrix with that one term."""

    name: str
    span: Span
    dim: Name
    terms: tuple[Term, ...]


ColumnSpec = FormulaColumn | MappedColumn | MatrixColumn


class Section(BaseModel):
    """A mapping with fixed keys. `spans` places the value of each key that was written."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    spans: Annotated[Mapping[str, Span], f.Given] = Field(default_factory=dict, repr=False)


class TableSpec(Section):
    """A table: where it is, how to read it, and the columns to add."""

    name: Annotated[str, f.Given]
    span: Annotated[Span | None, f.Given] = None
    file: f.Words | None = Field(None, description="A CSV, Parquet or xlsx file, relative to the spec.")
    values: f.Cells | None = Field(None, description="The table inline: a list of cells for each column.")
    dim: f.Identifier = Field("", description="The name of the rows' dim; by default the table's name.")
    key: f.ColumnName | None = Field(None, description="The column whose unique values label the rows.")
    where: f.Expression | None = Field(None, description="Only rows that meet this condition are used.")
    missing: Annotated[Literal["error", "drop"], f.AsTyped] = Field(
        "error", description="What an empty cell in a predictor does."
    )
    columns: Annotated[tuple[ColumnSpec, ...], f.Given] = Field((), description="New or replaced columns.")
    sheet: f.Words | None = Field(None, description="The name of the workbook's sheet.")
    header: f.LineNumber | None = Field(None, description="The number of the line with the column names.")
    delimiter: f.Delimiter | None = Field(None, description="The character between cells, or `tab`.")
    encoding: f.Encoding | None = Field(None, description="The file's text encoding; by default UTF-8.")
    decimal: Annotated[Literal[".", ","], f.AsTyped] | None = Field(None, description="The decimal mark.")
    na: f.WordList | None = Field(None, description="The spellings that mean missing.")
    case: Annotated[Literal["keep", "ignore"], f.AsTyped] | None = Field(
        None, description="Whether labels that differ only by case stay apart (keep) or merge (ignore)."
    )
    dates: Annotated[Literal["dmy", "mdy", "text"], f.AsTyped] | None = Field(
        None, description="How to read a label like 01/02/2024: day first, month first, or as plain text."
    )


class Entry(Section):
    """`name[dims]: ...`. `span` places the name, and `dims` is empty where none are declared."""

    name: Annotated[str, f.Given]
    span: Annotated[Span, f.Given]
    dims: Annotated[tuple[Name, ...], f.Given] = ()
    description: f.Words | None = Field(None, description="What it stands for, for readers of the report.")


class Prior(Entry):
    """A parameter and its distribution."""

    dist: f.Expression = Field(description="Its distribution, such as Normal(0, 1).")
    centered: f.Flag | None = Field(None, description="Overrides the compiler's choice of centring.")
    init: f.Expression | None = Field(None, description="The value that fitting starts from.")


class Deterministic(Entry):
    """A named expression."""

    value: f.Expression = Field(description="An expression of priors, data and other deterministics.")


class Likelihood(Entry):
    """An outcome column and its distribution."""

    table: Annotated[str | None, f.Given] = None  # set in `table.column: ...`
    dist: f.Expression = Field(description="Its distribution, such as Normal(mu, sigma).")
    weights: f.Expression | None = Field(None, description="Multiplies each row's log density.")


class Inference(Section):
    """Defaults for the flags of `specc run`."""

    backend: Annotated[Literal["pymc", "pyro"], f.AsTyped] | None = Field(
        None, description="The library that the model is compiled to."
    )
    method: Annotated[Literal["nuts", "svi", "laplace", "map"], f.AsTyped] | None = Field(
        None, description="How the posterior is fitted."
    )
    chains: f.Count | None = Field(None, description="The number of chains.")
    draws: f.Count | None = Field(None, description="Draws kept from each chain.")
    tune: f.Steps | None = Field(None, description="Tuning steps of each chain.")
    target_accept: f.Fraction | None = Field(None, description="The acceptance rate that NUTS aims for.")
    cores: f.Count | None = Field(None, description="How many cores to use.")
    guide: Annotated[Literal["meanfield", "fullrank", "lowrank"], f.AsTyped] | None = Field(
        None, description="The variational family."
    )
    steps: f.Steps | None = Field(None, description="Optimisation steps of a variational fit.")
    learning_rate: f.Positive | None = Field(None, description="The step size of a variational fit.")
    seed: f.Whole | None = Field(None, description="The seed of all random numbers.")
    sweep: f.Sweep | None = Field(None, description="One run per value of a constant, as in degree=1..10.")
    device: Annotated[Literal["cpu", "cuda"], f.AsTyped] | None = Field(None, description="Where Pyro runs.")
    keep: f.WordList | None = Field(None, description="Large deterministics to store all the same.")
    no_optimize: f.Flag | None = Field(None, description="Fit the model as written, without rewrites.")
    no_plots: f.Flag | None = Field(None, description="Draw no pictures.")
    quiet: f.Flag | None = Field(None, description="Show no progress.")

    def settings(self) -> dict[str, Any]:
        """The flags that the spec sets, by name."""
        return {key: value for key, value in self if key != "spans" and value is not None}


class Spec(Section):
    """A Bayesian model for specc."""

    source: Annotated[Source, f.Given] = Field(repr=False)
    folder: Annotated[Path, f.Given]  # what the tables' paths are relative to
    name: f.Words = Field("model", description="The model's name; by default the file's stem.")
    description: f.Words | None = Field(None, description="What the model is about.")
    constants: Annotated[Mapping[str, Constant], f.Given] = Field(
        default_factory=dict, description="Named numbers, which --set and --sweep change."
    )
    tables: Annotated[Mapping[str, TableSpec], f.Given] = Field(
        default_factory=dict, alias="data", description="Tables, by name."
    )
    coords: Annotated[Mapping[str, Coord], f.Given] = Field(
        default_factory=dict, description="Dims that are not a table's rows."
    )
    priors: Annotated[tuple[Prior, ...], f.Given] = Field((), description="name[dims]: Distribution(...)")
    deterministics: Annotated[tuple[Deterministic, ...], f.Given] = Field(
        (), description="name[dims]: expression"
    )
    likelihoods: Annotated[tuple[Likelihood, ...], f.Given] = Field(
        (), description="column: Distribution(...)"
    )
    inference: Annotated[Inference, f.Given] = Field(
        default_factory=Inference.model_construct, description="Defaults for the flags of `specc run`."
    )

    def with_constants(self, values: Mapping[str, Any]) -> Spec:
        """The spec with other values, numbers or their text, for its constants. `source` stays as written."""
        constants, problems = dict(self.constants), []
        for name, value in values.items():
            number = f.to_number(str(value))
            if name not in constants:
                known = f"it has {quoted(constants)}" if constants else None
                help = did_you_mean(name, constants) or known or "declare it under `constants`"
                problems.append(Problem(f"the spec has no constant `{name}`", self.source.path, help))
            elif number is None:
                message = f"the constant `{name}` must be a finite number, not `{value}`"
                problems.append(Problem(message, constants[name].span, f"give one such as {name}=2.5"))
            else:
                constants[name] = replace(constants[name], value=number)
        if problems:
            raise SpecError.of(problems)
        return self.model_copy(update={"constants": constants})
