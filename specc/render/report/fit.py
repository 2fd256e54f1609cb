"""The report of one fit: its sections, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from specc.analysis.fitted import Fitted
from specc.analysis.summary import Summary
from specc.executor.progress import SILENT, Progress
from specc.render.report import checks, estimates, model
from specc.render.report.page import Content, Finding, Page, Section, sentence
from specc.render.text import fit_heading, model_heading, printable


@dataclass(frozen=True)
class Origin:
    """How to make the fit again from its run folder."""

    command: str
    versions: Mapping[str, str]


def fit_page(
    fitted: Fitted, summary: Summary, origin: Origin, seed: int, progress: Progress = SILENT
) -> Page:
    result, name = fitted.result, printable(fitted.spec.name)
    size, how = (
        text.removeprefix(f"{name}: ") for text in (model_heading(fitted.lowered), fit_heading(fitted))
    )
    details = [
        *result.diagnostics.failures,
        *result.diagnostics.remarks,
        *(f"The fit was repeated: {text}" for text in result.retries),
        *(f"Data: {text}" for text in fitted.lowered.messages),
    ]
    return Page(
        name,
        fitted.spec.description or "",
        f"{size}; {how}",
        Finding("ok" if fitted.ok else "failed", fitted.verdict),
        list(map(sentence, details)),
        fit_sections(fitted, summary, origin, seed, progress),
    )


def fit_sections(
    fitted: Fitted, summary: Summary, origin: Origin, seed: int, progress: Progress
) -> list[Section]:
    builders: list[tuple[str, str, Callable[[], Content]]] = [
        ("equations", "Equations", lambda: model.equations(fitted)),
        ("graph", "Graph", lambda: model.graph(fitted)),
        ("summary", "Estimates", lambda: estimates.table(fitted, summary)),
        ("forest", "Forest plot", lambda: estimates.forest(fitted, summary)),
        ("convergence", "Convergence", lambda: estimates.convergence(fitted, summary)),
        ("priors", "Prior against posterior", lambda: estimates.learning(fitted, summary, seed)),
        ("predictive", "Predictive checks", lambda: checks.predictive(fitted, seed)),
        ("loo", "Influential rows", lambda: checks.leave_one_out(fitted)),
        ("sensitivity", "Prior sensitivity", lambda: checks.prior_sensitivity(fitted, summary)),
        ("reproduce", "Reproducing it", lambda: model.reproduction(fitted, origin.command, origin.versions)),
    ]
    progress.stage("writing the report", len(builders))
    sections = []
    for builder in builders:
        sections.append(Section.of(*builder))
        progress.advance(len(sections))
    return sections
