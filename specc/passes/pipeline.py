"""The passes, in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from specc.ir.model import Model
from specc.passes.anchor import anchor
from specc.passes.centre import centre_dense, centre_diagonal
from specc.passes.collapse import collapse
from specc.passes.confine import confine
from specc.passes.constrain import constrain
from specc.passes.covariances import integrate_covariances
from specc.passes.cross import cross
from specc.passes.decorrelate import decorrelate
from specc.passes.defer import defer
from specc.passes.detach import detach
from specc.passes.encircle import encircle
from specc.passes.fold import fold
from specc.passes.guard import guard
from specc.passes.hoist import hoist
from specc.passes.latent.groups import integrate_groups
from specc.passes.latent.series import integrate_series, standardise_series
from specc.passes.name_literals import name_literals
from specc.passes.noncentre import noncentre
from specc.passes.recentre import recentre
from specc.passes.regression import integrate_wide
from specc.passes.rotate import rotate
from specc.passes.sparsify import sparsify
from specc.passes.sum_out import sum_out
from specc.passes.tile import tile
from specc.passes.unstack import unstack
from specc.passes.vectorise import stack_effects
from specc.passes.warp import warp

Pass = Callable[[Model], Model]

# What any kernel needs.
PLAIN: tuple[Pass, ...] = (defer, sum_out, guard, name_literals, constrain, fold)

OPTIMIZING: tuple[Pass, ...] = (
    defer,
    sum_out,
    guard,
    name_literals,
    encircle,
    confine,
    anchor,
    stack_effects,
    recentre,
    integrate_series,
    standardise_series,
    integrate_covariances,
    integrate_wide,
    rotate,
    hoist,
    integrate_groups,
    detach,
    noncentre,
    constrain,
    centre_dense,
    decorrelate,
    centre_diagonal,
    cross,
    warp,
    unstack,
    collapse,
    tile,
    sparsify,
    fold,
)


def rewrite(model: Model, passes: Sequence[Pass] = OPTIMIZING) -> Model:
    for each in passes:
        model = each(model)
    return model
