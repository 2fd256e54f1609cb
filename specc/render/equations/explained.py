"""The equations together with what the passes did: what `specc explain` prints."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from html import escape

from specc.executor.exact.posteriors import exact_posterior
from specc.executor.settings import Settings
from specc.ir.model import Model
from specc.lower import Lowered
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from specc.passes.sum_out import sum_out
from specc.render.equations import equations_html, equations_latex, equations_text
from specc.render.equations.dynamics import methods
from specc.render.text import model_heading, printable

_WHY = {
    "defer": "What the sampler does not need is not computed at each of its steps.",
    "sum out": "The sampler needs a gradient. Each discrete prior is drawn afterwards, from its exact "
    "conditional at each draw.",
    "solve": "The solution is a fixed sequence of steps, so it has an exact gradient and cannot hang.",
    "encircle": "Chains could not cross from pi to minus pi, although those are one direction.",
    "confine": "Beyond it the density drops to zero, and chains that run into such a wall diverge.",
    "anchor": "As written, it is the hazard up to the longest time, of which the data say little.",
    "regression": "Given the other parameters, the coefficients of a Normal regression are Normal.",
    "rotate": "The sampler takes long steps only where parameters are close to independent.",
    "conjugate": "A conjugate prior has a posterior of its own family.",
    "exact": "Independent draws need no warm-up, and cannot fail to converge.",
    "hoist": "The data's side of the sum is worked out once, and not at each step.",
    "centre": "A group effect with little data forms a funnel with its scale; one with much data does so "
    "when it is non-centred.",
    "marginalise": "The sampler then moves only in the few parameters that are left.",
    "decorrelate": "The sampler takes long steps only where parameters are close to independent.",
    "sparsify": "A factor then costs the same at each step, however many levels it has.",
    "collapse": "The same likelihood comes from fewer terms, so each step costs less.",
}
_HEADING = "What specc does before it fits"
_SAME = "The posterior stays the same, and results are reported in the spec's own variables."
_NOTHING = "No pass applies: the model is fitted as written."


@dataclass(frozen=True)
class Step:
    """What one pass did."""

    name: str
    did: tuple[str, ...]
    why: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as text, and displays itself in a notebook. `text`, `latex` and `html` are the equations."""

    heading: str
    description: str
    text: str
    latex: str
    html: str
    passes: tuple[Step, ...]

    def passes_text(self) -> str:
        lines = [_HEADING]
        for step in self.passes:
            lines += [f"  {step.name}", *(_wrapped(text, "    - ") for text in step.did)]
            lines += [_wrapped(f"Why: {step.why}", "    ")] if step.why else []
        return "\n".join([*lines, f"  {_SAME if self.passes else _NOTHING}"])

    def __repr__(self) -> str:
        title = "\n".join(filter(None, [self.heading, _wrapped(self.description, "")]))
        return "\n\n".join([title, self.text, self.passes_text()])

    def _repr_html_(self) -> str:
        title = f"<strong>{escape(self.heading)}</strong><p>{escape(self.description)}</p>"
        passes = f"<pre>{escape(self.passes_text())}</pre>"
        return f'<div class="tex2jax_ignore">{title}{self.html}{passes}</div>'


def explain(lowered: Lowered) -> Explanation:
    did = {"solve": [printable(each, 2000) for each in methods(lowered)]} if lowered.solutions else {}
    for note in _rewritten(lowered).notes:
        did.setdefault(note.stage, []).append(printable(note.text, 2000))
    return Explanation(
        model_heading(lowered),
        printable(lowered.spec.description or "", 2000),
        equations_text(lowered),
        equations_latex(lowered),
        equations_html(lowered),
        tuple(Step(name, tuple(texts), _WHY.get(name, "")) for name, texts in did.items()),
    )


def _rewritten(lowered: Lowered) -> Model:
    inference = lowered.spec.inference
    settings = Settings(
        method=inference.method or Settings.method,
        tune=inference.tune,
        target_accept=inference.target_accept,
        optimize=not inference.no_optimize,
    )
    exact = exact_posterior(sum_out(lowered.model), settings)
    return exact.model if exact else rewrite(lowered.model, OPTIMIZING if settings.optimize else PLAIN)


def _wrapped(text: str, start: str) -> str:
    return textwrap.fill(text, 110, initial_indent=start, subsequent_indent=" " * len(start))
