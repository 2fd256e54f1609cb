"""What every score of held-out rows asks of a fit, and what it has to say about one."""

from __future__ import annotations

from collections.abc import Iterator

from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import Scored, scored_tables
from specc.errors import SpecError, quoted
from specc.spec import Spec, syntax

_SERIES = ("lag", "RandomWalk", "AR")


def scorable_tables(fitted: Fitted, method: str) -> list[Scored]:
    if fitted.result.settings.method == "map" or fitted.count < 2:
        help = "fit it with `--method nuts`, or compare modes `--by aic` or `--by bic`"
        raise SpecError(f"{method} needs posterior draws, but the fit is a single point", help=help)
    if tables := scored_tables(fitted.lowered):
        return tables
    raise SpecError(f"{method} scores outcomes, but the model has none", help="add one under `likelihoods`")


def caveats(fitted: Fitted) -> Iterator[str]:
    if _is_series(fitted.spec):
        yield "each row of a series is scored with the later rows known, so the score is no forecast"
    if fitted.lowered.imputed:
        yield f"the imputed cells of {quoted(fitted.lowered.imputed)} are not scored"
    if fitted.result.settings.method != "nuts":
        yield "the draws come from an approximation of the posterior, and the score shares its error"


def _is_series(spec: Spec) -> bool:
    entries = [column for table in spec.tables.values() for column in table.columns]
    columns = [getattr(term, "value", None) for each in entries for term in getattr(each, "terms", [each])]
    dists = [each.dist for each in spec.priors] + [each.dist for each in spec.likelihoods]
    roots = [*columns, *dists, *(each.value for each in spec.deterministics)]
    nodes = (node for root in roots if isinstance(root, syntax.Node) for node in root.walk())
    return any(isinstance(node, syntax.Call) and node.function.name in _SERIES for node in nodes)
