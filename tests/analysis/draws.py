"""Fits whose draws a test chooses, such as those of a posterior that is known exactly."""

from dataclasses import replace

from tests.fits import lowered, made_up


def with_draws(text, data, **draws):
    fitted = made_up(lowered(text, data))
    return replace(fitted, result=replace(fitted.result, draws=draws, sample_stats={}))
