"""Models and fits as plain text, for the terminal."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence

from specc.analysis.fitted import Fitted
from specc.analysis.selection import Selection, is_declared_prior, leading_rows
from specc.analysis.summary import Summary
from specc.errors import counted, display_width, listing
from specc.ir.dims import Dim, Dims, size_of, union
from specc.lower import Lowered

_MOST_ROWS = 40
_ROWS_OF_A_LONG_VARIABLE = 3
# Control characters, those that reverse the direction of text, and those that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

Table = list[list[str]]


def printable(text: str, most: int = 200) -> str:
    """A user's text on one line of at most that many characters, without control characters."""
    line = _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - (most + 1) // 2 :]}"


def paragraph(text: str) -> str:
    """A message, safe to print and wrapped. Flags such as `--target-accept` stay whole."""
    return textwrap.fill(printable(text, 2000), 110, subsequent_indent="  ", break_on_hyphens=False)


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Rows in columns, of which the first `left` are flush left. A row of one cell runs across."""
    widths = [
        max(map(display_width, column)) for column in zip(*(row for row in rows if len(row) > 1), strict=True)
    ]

    def line(row: Sequence[str]) -> str:
        pads = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=False)] or [""]
        cells = [cell + pads[at] if at < left else pads[at] + cell for at, cell in enumerate(row)]
        return "  ".join(cells).rstrip()

    return "\n".join(map(line, rows))


def dims_text(dims: Dims) -> str:
    """`Subject (18) × term (2)`."""
    return " × ".join(f"{printable((dim.twin_of or dim).name, 40)} ({dim.size:,})" for dim in dims)


def model_variables(lowered: Lowered) -> list[tuple[str, str, Dims]]:
    """The name, kind and dims of each prior, deterministic and likelihood, in the spec's order."""
    model = lowered.model
    nodes, priors = model.variables(), {prior.name for prior in model.priors}
    return [
        *((name, "prior" if name in priors else "deterministic", nodes[name].dims) for name in lowered.order),
        *((each.name, "likelihood", each.dims) for each in model.likelihoods),
    ]


def model_heading(lowered: Lowered) -> str:
    return f"{printable(lowered.spec.name)}: {model_size(lowered)}"


def model_size(lowered: Lowered) -> str:
    model = lowered.model
    parameters = sum(size_of(prior.dims) for prior in model.priors)
    rows = sum(each.dims[0].size if each.rows is None else len(each.rows) for each in model.likelihoods)
    return f"{counted(parameters, 'parameter')}, {counted(rows, 'observation')}"


def model_text(lowered: Lowered) -> str:
    """What `specc check` prints."""
    variables = model_variables(lowered)
    table = [[printable(name), kind, dims_text(dims)] for name, kind, dims in variables]
    dims = [dim for dim in union(dims for _, _, dims in variables) if dim.twin_of is None]
    labels = [[printable(dim.name), _some_labels(dim)] for dim in dims]
    tables = [[["variable", "kind", "dims"], *table], *([[["dim", "labels"], *labels]] if labels else [])]
    return "\n\n".join([model_heading(lowered), *(aligned(each, left=3) for each in tables)])


def _some_labels(dim: Dim) -> str:
    if dim.size <= 4:
        return listing(printable(str(label), 24) for label in dim.labels)
    return ", ".join(printable(str(label), 24) for label in (*dim.labels[:3], "…", dim.labels[-1]))


def fit_heading(fitted: Fitted) -> str:
    return f"{printable(fitted.spec.name)}: {fit_method(fitted)}"


def fit_method(fitted: Fitted) -> str:
    settings, (chains, draws) = fitted.result.settings, fitted.shape
    how = {
        "nuts": f"NUTS, {counted(chains, 'chain')} of {counted(draws, 'draw')}",
        "svi": f"SVI ({settings.guide}), {counted(fitted.count, 'draw')}",
        "laplace": f"Laplace approximation, {counted(fitted.count, 'draw')}",
        "map": "posterior mode",
    }[settings.method]
    if fitted.result.diagnostics.exact:
        how = f"exact draws, {counted(chains, 'chain')} of {draws:,}"
    return f"{how}, backend {settings.backend}, seed {settings.seed}"


def summary_table(fitted: Fitted, summary: Summary) -> Table:
    """A header and a screenful of rows: the priors and the short deterministics, with long ones cut."""
    leading = leading_rows(fitted, summary)
    short = sum(map(len, leading.values())) <= _MOST_ROWS
    spans = {
        name: rows
        for name, rows in leading.items()
        if short or is_declared_prior(fitted, name) or len(rows) <= 10
    }
    whole, room = set(), _MOST_ROWS
    for name in sorted(spans, key=lambda name: len(spans[name])):
        if len(spans[name]) <= max(room, _ROWS_OF_A_LONG_VARIABLE + 1):
            whole.add(name)
            room -= len(spans[name])
    columns = filled_columns(summary)
    table, mentioned = [["", *columns]], set()
    for name, span in spans.items():
        if len(table) > 1.5 * _MOST_ROWS:
            break
        mentioned.add(name)
        rows = span if name in whole else span[:_ROWS_OF_A_LONG_VARIABLE]
        table += [summary_row(summary, row, columns) for row in rows]
        if len(rows) < len(span):
            table.append([f"… {len(span) - len(rows):,} more of {printable(name, 48)}"])
    if others := [printable(name, 48) for name in leading if name not in mentioned]:
        table.append([f"… and {listing(others)}"])
    return table


def whole_table(summary: Summary, chosen: Selection) -> Table:
    """A header and all of those rows, with their names in full."""
    columns, rows = filled_columns(summary), (row for rows in chosen.values() for row in rows)
    return [["", *columns], *(summary_row(summary, row, columns, widest=500) for row in rows)]


def verdict_lines(fitted: Fitted) -> list[str]:
    """Retries, remarks and failures, and last the verdict."""
    result = fitted.result
    kinds = {
        "retry": result.retries,
        "note": result.diagnostics.remarks,
        "failed": result.diagnostics.failures,
    }
    return [*(f"{kind}: {printable(text, 2000)}" for kind in kinds for text in kinds[kind]), fitted.verdict]


def angles_note(fitted: Fitted, summary: Summary) -> str:
    """Empty if the summary describes no angle."""
    names = listing(f"`{printable(name, 48)}`" for name in summary.spans if name in fitted.periods)
    if not names or fitted.count == 1:
        return ""
    return f"Angles ({names}) have a circular mean and sd, and an interval that may run past their bounds."


def fit_text(
    fitted: Fitted, summary: Summary, aside: str | None = None, named: Selection | None = None
) -> str:
    """What `specc run` prints, or else the rows `named`. `aside` goes between the table and the verdict."""
    table = summary_table(fitted, summary) if named is None else whole_table(summary, named)
    *details, verdict = verdict_lines(fitted)
    ending = "\n".join(
        filter(None, [aside, paragraph(angles_note(fitted, summary)), *map(paragraph, details), verdict])
    )
    return "\n\n".join([fit_heading(fitted), aligned(table), ending])


def filled_columns(summary: Summary) -> list[str]:
    return [key for key in summary.columns if not all(map(math.isnan, summary.columns[key]))]


def summary_row(summary: Summary, row: int, columns: list[str], widest: int = 48) -> list[str]:
    values = {key: float(summary.columns[key][row]) for key in summary.columns}
    if values["sd"] < 1e-15 * abs(values["mean"]):  # Only rounding, as on a correlation matrix's diagonal.
        values["sd"] = values["mcse_mean"] = 0.0
    fixed = {"ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f", "mcse_mean": ".2g"}
    formats = {key: fixed.get(key) or number_format(values[key], values["sd"]) for key in columns}
    cells = ["" if math.isnan(values[key]) else format(values[key], formats[key]) for key in columns]
    return [printable(summary.names[row], widest), *cells]


def number_format(value: float, sd: float) -> str:
    """Shows the digits down to about a hundredth of the sd."""
    if not (0 < sd < math.inf and math.isfinite(value)):
        return ".6g"
    decimals = 2 - math.floor(math.log10(sd))
    if -4 <= decimals <= 6:
        return f".{max(decimals, 0)}f"
    return f".{min(max(math.floor(math.log10(abs(value) or sd)) + decimals, 1), 12)}e"
