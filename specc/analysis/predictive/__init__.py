"""Draws of what a fit has not seen: new groups, later steps of a series, and outcomes."""

from __future__ import annotations

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import rows_of
from specc.analysis.predictive.groups import announce_new_labels
from specc.analysis.predictive.realisation import Realisation
from specc.evaluate.expressions import Draws
from specc.lower import Lowered

__all__ = ["Realisation", "extend_draws", "replicate", "rows_of"]


def extend_draws(lowered: Lowered, draws: Draws, seed: int) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each prior of a model lowered with `Predicting`, from its fit's `draws`, and messages on new labels."""
    priors = lowered.model.priors
    messages = announce_new_labels(lowered, [prior.param for prior in priors])
    realisation = Realisation.continuing(lowered, draws, seed)
    return {prior.name: realisation.whole(prior.param) for prior in priors}, messages


def replicate(fitted: Fitted, picks: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Posterior predictive draws at the draws `picks`: for each likelihood, (picks, *`observed().dims`).

    They are uncensored, a category is its position, and lagged outcomes keep their recorded values.
    """
    draws = {name: values[picks] for name, values in fitted.draws.items()}
    realisation = Realisation(fitted.lowered, draws, len(picks), seed)
    return {each.name: realisation.outcomes(each, rows_of(each)) for each in fitted.model.likelihoods}
