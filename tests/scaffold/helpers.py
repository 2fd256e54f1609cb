import numpy as np
import pandas as pd
import yaml

import specc

RNG, N = np.random.default_rng(0), 120
FRAME = pd.DataFrame(
    {
        "y": RNG.normal(50, 10, N),
        "x": RNG.normal(3, 2, N),
        "z": RNG.uniform(1, 2, N),
        "a": RNG.choice(["p", "q", "r"], N),
        "b": RNG.choice(["no", "yes"], N),
        "g": np.arange(N) % 6,
        "inner": np.arange(N) % 12,
        "count": RNG.poisson(3, N),
        "n": 20,
        "share": RNG.beta(2, 3, N),
        "flag": RNG.random(N) < 0.4,
        "grade": RNG.integers(1, 5, N),
    }
)


def sections(formula, family=None, frame=FRAME, **options):
    return yaml.load(specc.init(frame, formula, family, **options).text, yaml.BaseLoader)
