"""The verdict on a NUTS fit, in the spec's terms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from specc import catalog
from specc.errors import quoted
from specc.evaluate.expressions import Draws
from specc.executor.result import Diagnostics
from specc.executor.target.features import judged_draws
from specc.executor.target.modes import has_mixture
from specc.ir.dims import element_name, size_of
from specc.ir.model import Model, Prior
from specc.ir.nodes import Apply
from specc.ir.traverse import params_in, walk
from specc.stats.convergence import FEWEST_DRAWS, convergence_of_each, e_bfmi
from specc.storage import pieces, read, slabs

MOST_R_HAT, ESS_PER_CHAIN = 1.01, 100  # as Vehtari et al. (2021) advise
LEAST_E_BFMI = 0.3  # as Betancourt (2017) advises
MOST_DIVERGING = 0.001  # of the draws; so few leave no visible bias
_R_HAT_PER_TENFOLD = 0.002  # of elements: the largest of many is larger by chance
_R_HAT_OF_MANY = 0.0026  # more for each tenfold past 100, so that the ESS which passes stays the same
_FAR_R_HAT = 1.05  # more than short chains explain
_SINGULAR, _LEAST_LOADING = 1e-12, 1e-3  # a principal component that is only rounding, and a real part in it
_MOST_TIED = 1_000  # elements, whose SVD takes a moment
_FEWEST_TO_LOCATE, _LEAST_SHIFT = 5, 0.3  # divergences, whose median must be in a variable's outer fifth
# An earlier chain went elsewhere if this share of it lies beyond the draws, by this share of their range.
_STRAYING, _MARGIN = 0.1, 0.25
_STEPS = ("<", "<=", ">", ">=", "floor")  # functions that jump

Convergence = Mapping[str, Mapping[str, np.ndarray]]


def r_hat_limit(elements: int) -> float:
    """Where four chains agree, R-hat - 1 is about 4 / ESS times a chi-square that is scaled to mean 1."""
    tenfolds = math.log10(max(elements, 1))
    return MOST_R_HAT + _R_HAT_PER_TENFOLD * tenfolds + _R_HAT_OF_MANY * max(tenfolds - 2, 0)


@dataclass(frozen=True)
class Extreme:
    """The worst value of one figure, and the variables that miss its limit, worst first."""

    value: float | None
    element: str
    names: tuple[str, ...]

    @classmethod
    def of(cls, model: Model, found: Convergence, figure: str, limit: float, sign: int) -> Extreme:
        """`sign` is 1 where high values are bad. A constant element has no figure, and no fault."""
        worst = {}
        for name, figures in found.items():
            values = sign * figures[figure].ravel()
            if not np.isnan(values).all():
                worst[name] = (float(np.nanmax(values)), int(np.nanargmax(values)))
        order = sorted(worst, key=lambda name: -worst[name][0])
        if not order:
            return cls(None, "", ())
        value, at = worst[order[0]]
        missing = tuple(name for name in order if worst[name][0] > sign * limit)
        return cls(sign * value, _element(model, order[0], at), missing)

    def __str__(self) -> str:
        others = f", and it fails for {quoted(self.names[1:])} too" if len(self.names) > 1 else ""
        return f"for `{self.element}`{others}"


def diagnose(
    model: Model, draws: Draws, stats: Mapping[str, np.ndarray], names: Sequence[str] = ()
) -> tuple[Diagnostics, Convergence]:
    """The verdict, and the figures of the variables that it covers: those in `names`, or every prior."""
    diverging, judged = stats["diverging"], judged_draws(model, names, draws)
    figures = convergence_of_each(judged)
    limit = r_hat_limit(sum(values[0, 0].size for values in judged.values()))
    needed = ESS_PER_CHAIN * len(diverging)
    r_hat = Extreme.of(model, figures, "r_hat", limit, 1)
    bulk, tail = (Extreme.of(model, figures, name, needed, -1) for name in ("ess_bulk", "ess_tail"))
    energy, divergences = float(np.min(e_bfmi(stats["energy"]))), int(diverging.sum())

    failures: list[str] = []
    remarks: list[str] = []
    if broken := [name for name, values in {**draws, **judged}.items() if not _is_finite(values)]:
        failures.append(f"Some draws of {quoted(broken)} are not finite.")
    if diverging.shape[1] < FEWEST_DRAWS:
        failures.append("The chains are too short to check.")
    elif stuck := [prior for prior in model.priors if _is_stuck(prior, draws[prior.name])]:
        failures.append(f"The chains never moved in {_names(stuck)}.")
    if tied := [] if failures else _tied_by_rounding(model, draws):
        failures.append(
            f"The draws of {_names(tied)} cancel to their last digits, so only rounding bounds them."
        )
    if r_hat.names:
        value, most = _apart(r_hat.value, limit, 3)
        failures.append(f"The chains disagree: R-hat is {value} (at most {most}) {r_hat}.")
    if short := next((pair for pair in (("bulk", bulk), ("tail", tail)) if pair[1].names), None):
        kind, ess = short
        value, least = _apart(ess.value, needed, 0)
        failures.append(f"Too few effective draws: {kind} ESS is {value} (at least {least}) {ess}.")
    if energy < LEAST_E_BFMI:
        value, _ = _apart(energy, LEAST_E_BFMI, 2)
        failures.append(
            f"The sampler explores the tails slowly: E-BFMI is {value} (at least {LEAST_E_BFMI})."
        )
    diverges = divergences > MOST_DIVERGING * diverging.size
    if divergences:
        where = _where_diverging(model, draws, diverging)
        text = f"{divergences:,} of {diverging.size:,} draws diverged{where}."
        (failures if diverges else remarks).append(text)
    if failures:
        nodes = model.variables()
        inputs = [params_in(nodes[name]) for name in (*broken, *r_hat.names, *bulk.names, *tail.names)]
        suspects = (*tied, *(prior for each in inputs for prior in model.priors if prior.name in each))
        remarks.extend(_causes(model, suspects, None if tied else r_hat.value, diverges))
    found = Diagnostics(
        failures=tuple(failures),
        remarks=tuple(remarks),
        max_r_hat=r_hat.value,
        min_ess_bulk=bulk.value,
        min_ess_tail=tail.value,
        min_e_bfmi=None if math.isnan(energy) else energy,
        divergences=divergences,
    )
    return found, figures


def _apart(value: float | None, limit: float, places: int) -> tuple[str, str]:
    """Both, rounded. A value that would read as its limit is rounded away from it, so that the miss shows."""
    assert value is not None
    if round(value, places) == round(limit, places):
        value = round(limit, places) + math.copysign(10**-places, value - limit)
    return f"{value:,.{places}f}", f"{limit:,.{places}f}"


def uncovered(model: Model, draws: Draws, earlier: Sequence[Draws], names: Sequence[str] = ()) -> str | None:
    """The failure of a retry that looks well only because it keeps out of where an earlier attempt went."""
    before = [judged_draws(model, names, each) for each in earlier]
    for name, whole in judged_draws(model, names, draws).items() if earlier else ():
        shape = (*whole.shape[:2], whole[0, 0].size)
        for run, own in slabs(whole.reshape(shape), 2):
            low, high = own.min(axis=(0, 1)), own.max(axis=(0, 1))
            is_varying = high - low > _SINGULAR * np.abs(high)
            for values in (
                read(each[name].reshape(*each[name].shape[:2], shape[2])[..., run]) for each in before
            ):
                is_beyond = np.abs(values - (low + high) / 2) > (0.5 + _MARGIN) * (high - low)
                is_missed = (is_beyond.mean(axis=1) > _STRAYING).any(axis=0) & is_varying
                if is_missed.any():
                    at = int(is_missed.argmax())
                    place = np.median(values[..., at][is_beyond[..., at]])
                    where = f"`{_element(model, name, run.start + at)}` is {place:.3g}"
                    return f"The draws miss a region that an earlier attempt found, where {where}."
    return None


def jump_cause(model: Model) -> str | None:
    """Names the variables that the spec compares or rounds: the gradient says nothing of such a step."""
    nodes = walk(model.density_expressions(), lambda node: not node.is_data)
    # A formula's own comparisons, which have no place in the spec, only choose between equal forms.
    names = params_in(
        *(node for node in nodes if isinstance(node, Apply) and node.span and node.calls(*_STEPS))
    )
    if not names:
        return None
    return (
        f"Likely cause: the density jumps as {quoted(sorted(names))} passes a threshold, as at a hard change "
        "point, and NUTS needs a smooth one. Give the threshold a discrete prior, such as `DiscreteUniform`, "
        "which is summed out. Or write a step such as `x > at` as `inv_logit((x - at) / width)`, with a "
        "width near the spacing of `x`."
    )


def _is_finite(draws: np.ndarray) -> bool:
    return all(np.isfinite(draws[piece]).all() for piece in pieces(draws))


def _is_stuck(prior: Prior, draws: np.ndarray) -> bool:
    """A joint support may fix every element, as a simplex of one does."""
    is_fixed = catalog.support(prior.dist).joint is not None or not draws.size
    if is_fixed or not (draws[:, 0] == draws[:, -1]).any():
        return False
    elements = draws.reshape(*draws.shape[:2], -1)
    return any((slab == slab[:, :1]).all(axis=1).any() for _, slab in slabs(elements, 2))


def _tied_by_rounding(model: Model, draws: Mapping[str, np.ndarray]) -> list[Prior]:
    """Along a ridge that has no end, chains run out to where float64 gives way, and can mix well there."""
    flat = [
        prior
        for prior in model.priors
        if not catalog.entry_of(prior.dist).is_normalised(prior.dist)
        and catalog.support(prior.dist).joint is None
    ]
    owners = [prior for prior in flat for _ in range(size_of(prior.dims))]
    count = math.prod(next(iter(draws.values())).shape[:2])
    if not 1 < len(owners) <= min(_MOST_TIED, count // 2):
        return []
    columns = np.hstack([draws[prior.name].reshape(count, -1) for prior in flat])
    columns = columns / np.abs(columns).max(axis=0)
    _, widths, axes = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    is_tied = (np.abs(axes[widths < _SINGULAR * widths[0]]) > _LEAST_LOADING).any(axis=0)
    return [owner for owner, tied in zip(owners, is_tied, strict=True) if tied]


def _where_diverging(model: Model, draws: Mapping[str, np.ndarray], diverging: np.ndarray) -> str:
    """Names the scalar whose value most sets the diverging draws apart."""
    shifts = {}
    for prior in model.priors:
        if not prior.dims:
            values = draws[prior.name]
            shifts[prior.name] = float(np.mean(values < np.median(values[diverging]))) - 0.5
    name = max(shifts, key=lambda name: abs(shifts[name]), default=None)
    if name is None or abs(shifts[name]) < _LEAST_SHIFT or diverging.sum() < _FEWEST_TO_LOCATE:
        return ""
    return f", mostly where `{name}` is {'large' if shifts[name] > 0 else 'small'}"


def _causes(model: Model, suspects: tuple[Prior, ...], r_hat: float | None, diverges: bool) -> list[str]:
    improper = [
        each for each in suspects or model.priors if not catalog.entry_of(each.dist).is_normalised(each.dist)
    ]
    is_ordered = any(catalog.support(each.dist).joint == "ordered" for each in model.priors)
    scales = params_in(*(each.dist.args["sigma"] for each in model.priors if "sigma" in each.dist.args))
    is_far = r_hat is None or r_hat > _FAR_R_HAT
    if improper and (is_far or diverges):
        return [
            f"Likely cause: the data do not bound {_names(improper)} under an improper prior (separation, or "
            "collinear predictors), so the posterior may not exist. Give proper priors."
        ]
    if jump := jump_cause(model):
        return [jump]
    if is_far and has_mixture(model) and not is_ordered:
        return [
            "Likely cause: the mixture's components swap labels. Put `Ordered` around one of their priors."
        ]
    if is_far:
        return [
            f"Likely cause: the data do not tell apart several values of {_names(suspects or model.priors)}. "
            "Tighten their priors, or fix a sign or an order. Where factors rotate, name what stays the same "
            "with `--diagnose`."
        ]
    if diverges and scales:
        names = quoted(sorted(scales))
        return [
            f"Likely cause: a funnel, as the data say little about {names}. A tighter prior there would help."
        ]
    if diverges:
        return ["Likely cause: the density has an edge or a kink, such as a bound that is a parameter."]
    return ["Likely cause: the chains are too short. Raise `--draws`."]


def _element(model: Model, name: str, at: int) -> str:
    return element_name(name, model.variables()[name].dims, at)


def _names(priors: tuple[Prior, ...] | list[Prior]) -> str:
    return quoted(dict.fromkeys(prior.name for prior in priors))
