"""Long Gaussian series: integrated out under Normal noise, and otherwise standardised, in linear time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from specc import catalog
from specc.catalog.formulas import log, sqrt
from specc.errors import quoted
from specc.evaluate.density import row_density
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import size_of
from specc.ir.model import Factor, Likelihood, Model, Prior, WorkingResponse
from specc.ir.nodes import Along, Expr, Param, Tunable
from specc.ir.traverse import Rewriter, params_in, walk
from specc.passes.detach import detach
from specc.passes.gaussian import GaussianRows
from specc.passes.latent.affine import Term, affine_nodes
from specc.passes.latent.conditional import Conditional, Observed
from specc.passes.latent.readers import STANDARD_NORMAL, gaussian_rows, read_only_by_likelihoods, readers
from specc.passes.latent.shares import by_total_variance, lacks_replicates, root_mean_square
from specc.passes.latent.walks import Walks, is_gaussian
from specc.passes.linear import ONE
from specc.passes.substitute import FLAT, jacobian_factor, prior_factor

# Elements. With fewer, the dense matrices of `centre` are as fast, if replicates tell the noise.
LEAST_INTEGRATED, LEAST_STANDARDISED = 250, 400
_STEP = 0.01  # of the central differences, in sds of a working response


def integrate_series(model: Model) -> Model:
    """Where the log density is `c - |A x - b|^2 / 2` in the series x, and A is banded, with A'A = L D L':

        density = c + size log(2 pi) / 2 - log det D / 2 - |A x_hat - b|^2 / 2
        x = x_hat + inverse(L') z / sqrt(D),   z ~ Normal(0, 1)

    The first is the integral over x, and the second is its conditional posterior.
    """
    return _rewritten(model, _integrated, 2)


def standardise_series(model: Model) -> Model:
    """Under any other likelihood the same map, from z to x, is a change of variables.

    Normal working responses, as in iteratively reweighted least squares, stand in for the outcomes there.
    The log Jacobian is added, so it is exact for any responses; the executor tunes them.
    """
    return _rewritten(model, _standardised, LEAST_STANDARDISED)


def _rewritten(model: Model, rewrite: Callable[[Model, Walks], Model | None], least: int) -> Model:
    for walks in _candidates(model, least):
        if changed := rewrite(model, walks):
            return _rewritten(changed, rewrite, least)
    return model


def _candidates(model: Model, least: int) -> Iterator[Walks]:
    """Longest first: all the Gaussian priors over the dims of a series, and failing that each by itself."""
    priors = [each for each in model.priors if size_of(each.dims) >= least and is_gaussian(each)]
    priors = [each for each in read_only_by_likelihoods(model, priors) if each.dims[-1].size > 1]
    roots = [node for likelihood in model.likelihoods for node in likelihood.expressions()]
    sums = [node for node in walk(roots) if isinstance(node, Along) and node.calls("cumsum")]

    def is_series(prior: Prior) -> bool:
        is_summed = any(node.dim is prior.dims[-1] and prior.name in params_in(node) for node in sums)
        return is_summed or prior.dist.family != "Normal"

    for dims in sorted(dict.fromkeys(each.dims for each in priors), key=size_of, reverse=True):
        alike = tuple(each for each in priors if each.dims == dims)
        for chosen in dict.fromkeys([alike, *((each,) for each in alike)]):
            if any(map(is_series, chosen)) and readers(model, chosen):
                yield Walks(chosen)


def _integrated(model: Model, walks: Walks) -> Model | None:
    if len(detach(model).priors) == len(walks.priors):
        return None  # the sampler needs something to move
    likelihoods = readers(model, walks.priors)
    read = params_in(*(node for each in likelihoods for node in each.expressions()))
    others = [each for each in model.priors if each.name in read and each not in walks.priors]
    if any(each.dist.family in ("RandomWalk", "AR") and each.dims == walks.dims for each in others):
        return None  # such as a volatility: the two are better standardised together
    gaussians = [each for likelihood in likelihoods if (each := gaussian_rows(likelihood, walks.priors))]
    means = [walks.standing_in(each.mu) for each in gaussians]
    affine, observed, density = affine_nodes(means, walks.terms()), [], walks.log_constant()
    for each, mean in zip(gaussians, means, strict=True):
        name, rows, sigma = each.name, (each.rows,), each.sigma
        weight: Expr = build.data(f"{name}_weight", rows, each.precision)
        scale, weight = (ONE, weight / sigma**2) if sigma.dims else (sigma**-2, weight)
        if terms := affine.get(mean):
            observed.append(Observed(each.rows, scale, weight, build.data(name, rows, each.y), mean, terms))
        count = build.data(f"{name}_count", sigma.dims, each.count if sigma.dims else each.count.sum())
        density += build.data(f"{name}_constant", (), each.offset) - build.total(
            count * log(sigma), sigma.dims
        )
    if len(observed) < len(likelihoods):
        return None
    is_saturated = any(map(_is_saturated, gaussians, observed))
    if walks.flat.size < LEAST_INTEGRATED and not is_saturated:
        return None
    if (given := Conditional.of(model, walks, observed)) is None:
        return None
    density -= 0.5 * (given.least_squares() + given.system.log_determinant())
    names = quoted(prior.name for prior in walks.priors)
    factor = Factor(likelihoods[0].name, density, f"The marginal likelihood, with {names} integrated out.")
    rest = replace(model, likelihoods=tuple(each for each in model.likelihoods if each not in likelihoods))
    model = given.substituted(rest, _normals(model, walks), STANDARD_NORMAL, factor)
    model = model.noting("marginalise", f"{names}: integrated out by a Kalman filter, and drawn afterwards.")
    if is_saturated and len(observed) == 1:
        return _by_shares(model, walks, gaussians[0], observed[0].terms)
    return model


def _is_saturated(gaussian: GaussianRows, observed: Observed) -> bool:
    """Whether the series can pass through nearly every row, so that an unknown noise may near zero."""
    steps = np.max([term.positions(observed.rows) for term in observed.terms], axis=0)[gaussian.count > 0]
    absorbed = int(np.count_nonzero(np.bincount(steps[steps >= 0])))
    return not gaussian.sigma.is_data and lacks_replicates(len(steps), absorbed)


def _by_shares(model: Model, walks: Walks, gaussian: GaussianRows, terms: list[Term]) -> Model:
    """For one series of the first order."""
    (prior, *others), (term, *more) = walks.priors, terms
    if others or more or walks.sums[0][1:]:
        return model
    loading = term.coefficient * build.data("root_weight", (gaussian.rows,), np.sqrt(gaussian.precision))
    signal = root_mean_square(loading) * prior.dist.args["sigma"]
    rho = prior.dist.args.get("rho", ONE)
    return by_total_variance(model, signal, gaussian.sigma, rho, gaussian.rows.size)


def _standardised(model: Model, walks: Walks) -> Model | None:
    written = [each.observed() for each in readers(model, walks.priors)]
    likelihoods = [each.map(walks.standing_in) for each in written]
    affine = affine_nodes([node for each in likelihoods for node in each.expressions()], walks.terms())
    normals, names, observed, responses = _normals(model, walks), model.names(), [], []
    for likelihood in likelihoods:
        for predictor, terms in _predictors(likelihood, affine).items():
            if (
                predictor.dims != likelihood.dims[:1]
                or likelihood.dims[1:]
                or likelihood.dist.over in predictor.dims
            ):
                return None
            stem = names.claim(f"{walks.name}_{likelihood.name}")
            response = _working_response(likelihood, predictor, stem, walks, normals)
            observed.append(
                Observed(predictor.dims[0], response.scale, response.weight, response.value, predictor, terms)
            )
            responses.append(response.map(walks.restored))
    if not observed or (given := Conditional.of(model, walks, observed)) is None:
        return None
    factors = [
        *map(prior_factor, walks.priors),
        jacobian_factor(walks.name, -0.5 * given.system.log_determinant()),
    ]
    model = given.substituted(
        replace(model, responses=(*model.responses, *responses)), normals, FLAT, *factors
    )
    text = "standardised by a Kalman filter, on a normal approximation of the likelihood"
    return model.noting("centre", f"{quoted(prior.name for prior in walks.priors)}: {text}.")


def _normals(model: Model, walks: Walks) -> list[Param]:
    return [Param(model.fresh(f"{prior.name}_z"), (walks.flat,)) for prior in walks.priors]


def _predictors(likelihood: Likelihood, affine: dict[Expr, list[Term] | None]) -> dict[Expr, list[Term]]:
    """The largest expressions that are affine in the series."""
    nodes = walk(likelihood.dist.expressions(), lambda node: affine.get(node, []) is None)
    return {node: terms for node in nodes if (terms := affine.get(node))}


def _working_response(
    likelihood: Likelihood, predictor: Expr, stem: str, walks: Walks, normals: list[Param]
) -> WorkingResponse:
    """Of a location it starts as the outcome, and its precision follows the noise's."""
    rows, args, start = predictor.dims, likelihood.dist.args, np.zeros(predictor.dims[0].size)
    scale: Expr = ONE
    if catalog.entry_of(likelihood.dist).location_scale and args["mu"] is predictor:
        start = constant(likelihood.value) if likelihood.value.is_data else start
        scale = ONE if args["sigma"].dims or walks.is_read_by(args["sigma"]) else args["sigma"] ** -2
    weight = Tunable(f"{stem}_weight", rows, np.ones_like(start))
    step, density = _STEP / sqrt(scale * weight), row_density(likelihood)
    ahead, behind = (Rewriter(swaps={predictor: predictor + each})(density) for each in (step, -step))
    return WorkingResponse(
        tuple(normal.name for normal in normals),
        Tunable(f"{stem}_response", rows, start),
        weight,
        scale,
        predictor,
        (ahead - behind) / (2 * step),
        (2 * density - ahead - behind) / step**2,
    )
