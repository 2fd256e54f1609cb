from types import SimpleNamespace

import numpy as np
import pytest

from specc.executor.target.conditionals import BlockCurvature
from tests.executor.densities import normal

PLACES = [slice(0, 3), slice(3, 5), slice(5, 11)]  # an effect, the coefficients, and a wide effect
MEAN = np.arange(11.0)
# Each row of data reads one element of the wide effect.
DESIGN = np.hstack([np.random.default_rng(0).normal(size=(18, 5)), np.tile(np.eye(6), (3, 1))])
PRECISION = DESIGN.T @ DESIGN + np.eye(11)


def block(size, standard=True, is_diagonal=False):
    return SimpleNamespace(
        stem=size, parents={}, dim=SimpleNamespace(size=size), standard=standard, is_diagonal=is_diagonal
    )


def conditionals(newton=True, shrinkage=1.0):
    blocks = [block(3), block(2, standard=None), block(6, is_diagonal=True)]
    curvature = BlockCurvature(normal(MEAN, PRECISION), np.zeros(11), blocks, PLACES)
    return curvature.conditionals(newton=newton, shrinkage=[shrinkage] * 3)


def test_they_are_exact_on_a_normal():
    effect, coefficients, wide = found = conditionals()
    covariances = [
        effect.vectors / effect.values @ effect.vectors.T,
        coefficients.vectors @ coefficients.vectors.T,
        np.diag(1 / wide.values),
    ]
    joint = np.linalg.inv(PRECISION)
    for each, covariance, own in zip(found, covariances, PLACES, strict=True):
        before = slice(own.start)
        regression = joint[own, before] @ np.linalg.inv(joint[before, before])
        assert each.mean == pytest.approx(MEAN[own], abs=1e-4)
        assert -each.regression == pytest.approx(regression, abs=1e-5)
        assert covariance == pytest.approx(joint[own, own] - regression @ joint[before, own], abs=1e-5)


def test_without_a_newton_step_they_lie_at_the_point():
    assert not any(each.mean.any() for each in conditionals(newton=False))


def test_shrinking_to_nothing_leaves_the_blocks_independent():
    assert not any(each.regression.any() for each in conditionals(shrinkage=0.0))


@np.errstate(over="ignore")
def test_a_newton_step_that_overshoots_is_shortened():
    def poisson(x):
        return float(1000 * x[0] - np.exp(x[0])), 1000 - np.exp(x)

    curvature = BlockCurvature(poisson, np.zeros(1), [block(1, standard=None)], [slice(0, 1)])
    (found,) = curvature.conditionals(newton=True, shrinkage=[1.0])
    assert found.mean == pytest.approx(np.log(1000), abs=2)
