"""Compares a rewritten model with the model as written, through a Jacobian that is found numerically."""

from dataclasses import replace

import numpy as np
from scipy import stats

from specc import catalog
from specc.evaluate.density import log_density
from specc.evaluate.space import FlatSpace
from specc.executor.target.density import with_tuning
from specc.ir.traverse import walk
from specc.passes.encircle import WIDTH


def randomly_weighted(model, rng):
    """The model under weights such as tuning might measure."""
    weights = {}
    for block in model.blocks:
        drawn = {role: _weight(role, node.values.shape, rng) for role, node in block.tunables.items()}
        if "log_determinant" in drawn:
            drawn["basis"] = drawn["basis"] * rng.uniform(0.5, 1.5, block.dim.size)
            drawn["log_determinant"] = np.linalg.slogdet(drawn["basis"])[1]
        for role, node in block.tunables.items():
            assert node.name not in weights
            weights[node.name] = drawn[role]
    return with_tuning(model, weights)


def _weight(role, shape, rng):
    if role == "probe":
        return np.zeros(shape)
    if role == "basis":
        return np.linalg.qr(rng.normal(size=shape))[0]
    if role in ("precision", "noise", "data_share"):
        return rng.uniform(0.3, 1, shape)
    return 0.2 * rng.normal(size=shape)


def written_values(written, space, points):
    return space.variables([prior.name for prior in written.priors], points)


def _coordinates(written, space, points):
    """Those in which each density is stated. One that sums to zero keeps all, and lies in a subspace."""
    values, columns = written_values(written, space, points), []
    for prior in written.priors:
        joint, value = catalog.support(prior.dist).joint, values[prior.name]
        value = np.broadcast_to(value, (len(points), *value.shape[1:]))
        if joint == "simplex":
            value = value[..., :-1]
        elif joint == "correlation":
            value = value[(..., *np.tril_indices(value.shape[-1], -1))]
        columns.append(value.reshape(len(points), -1))
    return np.hstack([*columns, _radii(space, points)])


def _radii(space, points):
    """What `encircle` samples beside each angle."""
    nodes = [
        node for node in walk(space.model.expressions()) if getattr(node, "name", "").endswith("_radius")
    ]
    values = [each.reshape(len(points), -1) for each in space.evaluate(nodes, points)]
    return np.hstack([np.empty((len(points), 0)), *values])


def _radius_density(radii):
    normal = stats.norm(1, WIDTH)
    return np.log(radii * normal.pdf(radii) / normal.expect(lb=0)).sum() if radii.size else 0


def log_jacobian(written, space, point):
    steps = 1e-5 * np.eye(space.size)
    ahead, behind = np.split(_coordinates(written, space, np.vstack([point + steps, point - steps])), 2)
    return np.log(np.linalg.svd((ahead - behind) / 2e-5, compute_uv=False)).sum()


def both_densities(written, rewritten, rng):
    """At a random point: the rewritten density, and what it should be."""
    rewritten = replace(rewritten, priors=(*rewritten.priors, *rewritten.innovations), innovations=())
    space = FlatSpace(randomly_weighted(rewritten, rng))
    point = 0.4 * rng.normal(size=(1, space.size))
    expected = log_density(written, written_values(written, space, point))[0]
    expected += _radius_density(_radii(space, point))
    return space.log_density(point)[0], expected + log_jacobian(written, space, point)
