"""Prints the seconds that specc's kernel takes for one gradient: `python -m benchmarks.gradient SPEC`."""

import sys
import timeit

import numpy as np

import specc
from specc import backends
from specc.evaluate.space import FlatSpace
from specc.passes.pipeline import OPTIMIZING, rewrite

if __name__ == "__main__":
    model = rewrite(specc.load(sys.argv[1]).lowered.model, OPTIMIZING)
    kernel = backends.get("pymc").kernel(model)
    point = np.random.default_rng(1).normal(0, 0.1, FlatSpace(model).size)
    print(np.median(timeit.repeat(lambda: kernel(point), number=1, repeat=100)))
