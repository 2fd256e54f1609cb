"""Models and fits as HTML, for notebooks."""

from __future__ import annotations

from base64 import b64encode
from html import escape

from specc.analysis.fitted import Fitted
from specc.analysis.summary import Summary
from specc.errors import SpecError
from specc.lower import Lowered
from specc.render import text
from specc.render.graph import plate_graph


def model_html(lowered: Lowered) -> str:
    parts = [_tag("strong", text.model_heading(lowered)), _tag("p", lowered.spec.description or "")]
    try:
        picture = b64encode(plate_graph(lowered).picture("svg")).decode()
    except SpecError:  # too large to draw
        return _block([_tag("pre", text.model_text(lowered))])
    return _block([*parts, f'<img alt="The model\'s graph" src="data:image/svg+xml;base64,{picture}">'])


def fit_html(fitted: Fitted, summary: Summary) -> str:
    header, *rows = text.summary_table(fitted, summary)
    lines = ["".join(_tag("th", cell) for cell in header)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    table = f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
    *details, verdict = text.verdict_lines(fitted)
    notes = [_tag("p", line) for line in details]
    return _block([_tag("p", text.fit_heading(fitted)), table, *notes, _tag("strong", verdict)])


def _tag(name: str, content: str) -> str:
    return f"<{name}>{escape(content)}</{name}>"


def _block(parts: list[str]) -> str:
    # The classes keep MathJax from reading `$x$` as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
