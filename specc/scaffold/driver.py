"""The steps from a formula to a spec that passes `specc check`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from specc.errors import DataError, SpecError, counted, quoted
from specc.scaffold import tree
from specc.scaffold.choice import Choice, read_families
from specc.scaffold.design import Design
from specc.scaffold.draft import Draft, Line, identifier, rounded, spell_name
from specc.scaffold.formulas import MAIN, Formulas, read_formulas
from specc.scaffold.groups import SharedEffects, write_shared
from specc.scaffold.likelihood import can_correlate, write_joint_likelihood, write_likelihood
from specc.scaffold.model import Model, ModelWriter
from specc.scaffold.outcome import Outcome, default_family, write_outcome
from specc.scaffold.predictor import COEFFICIENT
from specc.scaffold.priors import read_priors, set_priors
from specc.scaffold.residuals import interrupting_columns, write_residuals
from specc.scaffold.response import read_response
from specc.scaffold.sample import Sample, apply_where, columns_with_na, read_sample, relocating_errors
from specc.scaffold.tree import formula_error
from specc.spec import parse_spec

_ABOUT_PRIORS = (
    "The priors are weak, and scaled to this table: one sd of a predictor may move {meaning} by about "
    "{effect}. Put in what you know, and see what they imply with `specc simulate`."
)
_CYCLIC = re.compile(r"(weekday|month|hour)\([^()]+\)")  # parts of a date that rarely act in a straight line


@tree.limiting_depth()
def scaffold(
    data: Any,
    texts: Sequence[str],
    family: str | None,
    keys: Mapping[str, Any],
    levels: Sequence[str],
    priors: Mapping[str, str],
    others: Mapping[str, Any],
) -> Draft:
    """`data` and `others` are paths or frames. `keys` are the table's, and `levels` the outcome's labels."""
    choices = read_families(family) if family else []
    name = identifier(Path(data).stem) if isinstance(data, str | os.PathLike) else "observations"
    whole = read_sample(name, data, keys)
    formulas = read_formulas(texts, whole.table.names)
    draft = Draft(name, {name, *whole.table.names, "pi"}, messages=list(whole.table.messages))
    draft.row, draft.given = draft.fresh("row"), read_priors(priors)
    draft.keys = [Line(key, _key_value(value)) for key, value in keys.items()]
    if family in ("Gamma", "Gamma()"):
        draft.messages.append("the link is log; R's own `Gamma()` means `Gamma(link = inverse)`")
    models = _models(formulas, choices, whole)
    needed = list(dict.fromkeys(name for model in models for name in model.columns()))
    used = list(dict.fromkeys([*(name for model in models for name in model.response.columns()), *needed]))
    if (ambiguous := columns_with_na(whole, used)) and "na" not in keys:
        whole = read_sample(name, data, {**keys, "na": ["NA"]})
        draft.keys.append(Line("na", ["NA"], "`na: []` would make NA a label"))
        note = f"the text `NA` is read as missing in {quoted(ambiguous)}"
        draft.messages.append(f"{note}; the table key `na: []` makes it a label")
    whole = replace(whole, others={key: read_sample("other", each, {}).table for key, each in others.items()})
    sample = apply_where(whole, keys.get("where"))
    _check_latent(models, formulas, sample, needed)
    sample = _complete_cases(draft, _unbroken(draft, sample, models, needed), needed, models)
    draft.messages += sample.table.label_notes(used)
    draft.messages += [note for model in models for note in _column_notes(whole, model, used)]
    draft.messages += _contrast_notes(data, sample, models)
    outcomes = _write_models(draft, formulas, models, sample, levels)
    set_priors(draft)
    if unused := [key for key in others if key not in draft.sources]:
        raise SpecError(f"no term names the table `{unused[0]}`", help="leave it out of `--data2`")
    _write_preface(draft, texts, outcomes)
    draft.messages = list(dict.fromkeys(draft.messages))
    tables = {name: whole.others[source] for name, (source, _) in draft.tables.items() if source}
    with relocating_errors(tree.PLACE + (" or its priors" if priors else "")):
        whole.lowered(parse_spec(draft.text(None)), tables)
    return draft


def _models(formulas: Formulas, choices: Sequence[Choice], whole: Sample) -> list[Model]:
    count = len(formulas.outcomes)
    if len(choices) not in (0, 1, count):
        message = f"there are {len(choices)} families for {counted(count, 'outcome')}"
        raise SpecError(message, help="give one for all, or one for each")
    for at, formula in enumerate(formulas.outcomes if choices else ()):
        formula.choice = formula.choice or choices[at % len(choices)]
    responses = [read_response(each.left, each.choice) for each in formulas.outcomes]
    left_out = [*(name for each in responses for name in each.columns()), *whole.row_names()]
    return [Model.read(formula, whole, left_out) for formula in formulas.outcomes]


def _write_models(
    draft: Draft, formulas: Formulas, models: Sequence[Model], sample: Sample, levels: Sequence[str]
) -> list[Outcome]:
    design, shared, outcomes = Design(sample), dict[str, SharedEffects](), []
    for model in models:
        choice = model.formula.choice or _default_family(draft, model, sample, len(models) == 1)
        offsets = model.linear[MAIN].offsets if MAIN in model.linear else []
        offset = sum(map(sample.numbers, offsets), np.zeros(1))
        outcomes.append(
            write_outcome(draft, model.response, sample, choice, levels, offset, len(models) == 1)
        )
    is_joint = _is_joint(draft, formulas, models, outcomes)
    for model, outcome in zip(models, outcomes, strict=True):
        if is_joint and outcome is not outcomes[0] and "nu" in outcomes[0].slots:
            outcome.slots["nu"] = outcomes[0].slots["nu"]
        ModelWriter(draft, design, model, outcome, shared).write()
        if model.residuals:
            write_residuals(draft, model.residuals, outcome, sample)
        if not is_joint:
            write_likelihood(draft, outcome, sample)
    if is_joint:
        write_joint_likelihood(draft, outcomes)
    for effects in shared.values():
        write_shared(draft, effects)
    return outcomes


def _is_joint(draft: Draft, formulas: Formulas, models: Sequence[Model], outcomes: Sequence[Outcome]) -> bool:
    """Whether the outcomes' residuals are correlated, which in brms they are wherever they can be."""
    asked, help = formulas.options.get("rescor"), "add `+ set_rescor(FALSE)` to the formula"
    if asked and not can_correlate(outcomes):
        raise formula_error(
            "residuals are correlated between outcomes that are all gaussian, or all student", help
        )
    if asked is False or not can_correlate(outcomes):
        return False
    names = {each.name for each in outcomes}
    for model in models:
        found = [*model.response.additions, *(each.name for each in model.residuals)]
        found += [name for name in (*model.formula.sides, *model.formula.fixed) if name == "nu"]
        found += [name for atom in model.atoms() for name in atom.columns if name in names]
        if found:
            raise formula_error(f"`{found[0]}` cannot go with correlated residuals", help)
    if asked is None:
        draft.messages.append("the outcomes' residuals are correlated; `+ set_rescor(FALSE)` says otherwise")
    return True


def _check_latent(models: Sequence[Model], formulas: Formulas, sample: Sample, needed: Sequence[str]) -> None:
    responses = {model.response.outcome.column: model.response for model in models}
    atoms = dict.fromkeys(atom for model in models for atom in model.atoms())
    for name in (atom.columns[0] for atom in atoms if atom.kind == "mi"):
        if name not in responses or not responses[name].is_imputed:
            help = f"add `+ bf({name} | mi() ~ 1) + set_rescor(FALSE)` to `bf(...)` of the outcome"
            raise formula_error(f"`mi({name})` needs a formula for `{name}`", help)
    for name in needed:
        if name in responses and sample.complete([name]) is not sample:
            help = f"write `mi({name})` among the terms, and `{name} | mi()` as its outcome"
            raise formula_error(f"`{name}` is an outcome with empty cells, and a predictor too", help)
    if sum(atom.kind == "me" for atom in atoms) > 1 and formulas.options.get("mecor", True):
        help = "add `+ set_mecor(FALSE)` to `bf(...)`, which makes them independent"
        raise formula_error("correlated true values of several `me()` cannot be translated", help)


def _write_preface(draft: Draft, texts: Sequence[str], outcomes: Sequence[Outcome]) -> None:
    """Not the `description`, which reports would go on quoting after the spec has been edited."""
    formula, families = " ".join("; ".join(texts).split()), ", ".join(str(each.choice) for each in outcomes)
    draft.preface.insert(0, f"First drafted from {formula} (family {families}).")
    target = outcomes[0].target
    draft.preface.append(
        _ABOUT_PRIORS.format(meaning=target.meaning, effect=rounded(COEFFICIENT * target.scale))
    )


def _column_notes(whole: Sample, model: Model, used: list[str]) -> list[str]:
    """What was decided about columns, or may have been overlooked."""
    named = [name for side in model.formula.sides.values() for name in tree.columns(side)]
    row_names = whole.row_names() if "." in named else []
    notes = [f"`.` leaves out `{name}`, which names the rows" for name in row_names if name not in used]
    for atom in model.atoms():
        if _CYCLIC.fullmatch(atom.expression):
            remedy = "for an effect of each value, add it as a column, and write `factor(column)`"
            notes.append(f"`{atom.expression}` is a number, so it gets one slope; {remedy}")
        if (name := atom.column) is None or atom.as_factor:
            continue
        if whole.is_factor(atom) and not whole.is_text(name):
            slope = f"`as.numeric({atom.expression})` gives it a slope"
            notes.append(f"`{name}` is stored as text or as a categorical, so it is a factor; {slope}")
        elif name not in named and whole.counts_rows(name):
            notes.append(
                f"`.` includes `{name}`, which counts the rows; `. - {atom.expression}` leaves it out"
            )
    return notes


def _contrast_notes(data: Any, sample: Sample, models: Sequence[Model]) -> list[str]:
    """For the factors whose coefficients would mean something else in R."""
    factors = [atom for model in models for atom in model.atoms() if sample.is_factor(atom)]
    is_from_r = isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".rds"
    kinds = {}
    if factors and is_from_r:
        from specc.data.packages import r_contrasts

        kinds = r_contrasts(Path(data))
    return [
        f"`{atom.column}` gets treatment contrasts, and not its {kind} ones, so coefficients differ from R's"
        + f"; `mo({atom.expression})` uses its order" * (kind == "polynomial")
        for atom in factors
        if (kind := "polynomial" if atom.as_ordered else kinds.get(atom.columns[0]))
    ]


def _unbroken(draft: Draft, sample: Sample, models: Sequence[Model], needed: Sequence[str]) -> Sample:
    """Without the incomplete rows inside a series. It steps over those that `where` leaves out."""
    columns = [
        name
        for model in models
        for special in model.residuals
        for outcome in model.response.outcome.columns
        for name in interrupting_columns(special, sample, outcome, needed)
    ]
    if not (columns := list(dict.fromkeys(columns))):
        return sample
    complete = sample.complete(columns)
    earlier = [f"({line.value})" for line in draft.keys if line.key == "where"]
    condition = " and ".join([*earlier, *(f"{name} == {name}" for name in map(spell_name, columns))])
    words = _leaves_out(sample, complete, columns)
    draft.keys = [*(line for line in draft.keys if line.key != "where"), Line("where", condition, words)]
    draft.messages.append(f"the spec {words}")
    return complete


def _leaves_out(sample: Sample, complete: Sample, columns: Sequence[str]) -> str:
    incomplete = quoted(name for name in columns if sample.complete([name]) is not sample)
    lost = sample.table.size - complete.table.size
    return f"leaves out {lost:,} of {sample.table.size:,} rows, for empty cells in {incomplete}"


def _complete_cases(draft: Draft, sample: Sample, needed: Sequence[str], models: Sequence[Model]) -> Sample:
    complete = sample.complete(needed)
    if not all(complete.complete(model.response.outcome.columns).table.size for model in models):
        help = "leave out the columns that are mostly empty"
        raise DataError("no row has a value in each of the formula's columns", sample.table.origin, help)
    if complete is not sample:
        words = _leaves_out(sample, complete, needed)
        draft.keys.append(Line("missing", "drop", words))
        draft.messages.append(f"the spec {words}")
    return complete


def _default_family(draft: Draft, model: Model, sample: Sample, is_alone: bool) -> Choice:
    family, reason = default_family(model.response, sample)
    whose = "" if is_alone else f" of {model.response.outcome.expression}"
    draft.messages.append(f"the family{whose} is {family}, as {reason}; `--family` chooses another")
    draft.preface.append(f"The family{whose} is {family}, as {reason}.")
    return Choice(family)


def _key_value(value: Any) -> str | list[str]:
    return list(map(str, value)) if isinstance(value, list | tuple) else str(value)
