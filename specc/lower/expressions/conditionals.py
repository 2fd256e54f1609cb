"""A row's residual given the earlier ones of its group, where a matrix over their visits is their covariance.

The product of those conditional normals is the multivariate normal of whichever visits a group has.
"""

from __future__ import annotations

import numpy as np

from specc.errors import SpecError
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.nodes import Expr, Solve
from specc.lower.expressions.lags import dim_of, series_of
from specc.lower.expressions.lookups import label_positions
from specc.lower.expressions.signatures import Bound, form
from specc.lower.expressions.site import Site
from specc.lower.scope import check_size, dim_names, shown
from specc.spec import syntax

WEIGHTS_FORM, SD_FORM = form("cov", "x", "k", "by=?"), form("cov", "x", "by=?")


def sd(site: Site, node: syntax.Call, written: Bound) -> Expr:
    root, for_rows = _factors(site, node, written)
    pattern, slot, _ = root.dims
    own = build.take(root, dict.fromkeys((slot, slot.twin), slot.size - 1))
    return build.take(own, {pattern: for_rows})


def weights(site: Site, node: syntax.Call, written: Bound) -> Expr:
    """The last row of the inverse factor is (-weights, 1) / sd."""
    root, for_rows = _factors(site, node, written)
    pattern, slot, _ = root.dims
    steps, last = site.data(written["k"], "`k`"), slot.size - 1
    if len(steps.dims) != 1 or sorted(constant(steps)) != list(range(1, slot.size)):
        # A visit that the fit never saw lengthens the dim, and is the real mistake.
        visit = site.number(written["cov"]).dims[0]
        fitted = Dim(visit.name, visit.labels[: site.scope.frozen.size(visit)])
        label_positions(site.scope, site.cells(written["x"]), fitted, node)
        text = written["k"].text
        help = f"declare it under `coords`, as `{text if text.isidentifier() else 'k'}: 1..{last}`"
        raise SpecError(
            f"{shown(text)} must run from 1 to {last}, over all earlier rows", written["k"].span, help
        )
    inverse = Solve((root, build.spread(build.identity(slot), root.dims)))
    row = build.take(inverse, {slot: last})
    earlier = build.take(row, {slot.twin: build.positions("slot", steps.dims, constant(steps) - 1)})
    return build.take(-earlier / build.take(row, {slot.twin: last}), {pattern: for_rows})


def _factors(site: Site, node: syntax.Call, written: Bound) -> tuple[Expr, Expr]:
    """A Cholesky factor for each pattern of earlier visits and a present one, and each row's pattern."""
    scope, cov, cells = site.scope, site.number(written["cov"]), site.cells(written["x"])
    if len(cov.dims) != 2 or cov.dims[1] is not cov.dims[0].twin:
        message = f"{shown(written['cov'].text)} must be a square matrix, but it has {dim_names(cov.dims)}"
        raise SpecError(message, written["cov"].span, "declare it as in `R[visit, visit]: LKJ(2)`")
    visit, rows = cov.dims[0], dim_of(site, node, written, cells.dims)
    series, own = series_of(site, node, written, rows), label_positions(scope, cells, visit, node)
    if (empty := scope.in_active_rows(own < 0, (rows,))).any():
        raise scope.blame(f"`{cells.name}` has empty cells", (rows,), empty, node.span, "fill them in")
    earlier = np.append(own, -1)[series.along(series.counted(np.arange(1, visit.size + 1)))]
    if (again := ((earlier == own[:, None]) & (earlier >= 0)).any(axis=1)).any():
        message = f"a group has the same {shown(written['x'].text)} twice"
        raise scope.blame(message, (rows,), again, node.span, "give each of a group's rows its own")
    visits, places = np.unique(np.column_stack([earlier[:, :-1], own]), axis=0, return_inverse=True)
    pattern, slot = Dim.counted("pattern", len(visits)), Dim.counted("slot", visit.size)
    dims = (pattern, slot, slot.twin)
    check_size(dims, shown(node.text), node.span)
    both = (visits[:, :, None] >= 0) & (visits[:, None] >= 0)
    cell = np.maximum(visits, 0)
    at = (np.broadcast_to(each, both.shape) for each in (cell[:, :, None], cell[:, None]))
    where = {dim: build.positions("visit", dims, each) for dim, each in zip(cov.dims, at, strict=True)}
    padding = build.data("no_visit", dims, np.eye(slot.size) * ~both)
    matrix = build.take(cov, where) * build.data("has_visits", dims, both) + padding
    return build.cholesky(matrix, slot), build.positions("pattern", (rows,), places.ravel())
