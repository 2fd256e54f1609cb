"""Regressions on a matrix `X[k]` of any shape."""

import numpy as np
import pandas as pd

from tests.fits import lowered


def model(priors, likelihood, rows=12, columns=3):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(1, 1, (rows, columns))).add_prefix("x")
    table = table.assign(y=rng.uniform(1, 3, rows), w=rng.uniform(0.5, 2, rows), g=np.arange(rows) % 3)
    table = table.assign(
        gaps=table.y.where(table.g > 0), n=np.arange(rows) % 4, copy=table.w, hit=(table.y > 2) * 1
    )
    text = (
        "data: {rows: {file: rows.csv, columns: {'X[k]': 'columns(\"x*\")'}}}\n"
        f"priors:\n  {priors.replace('; ', chr(10) + '  ')}\nlikelihoods:\n  {likelihood}\n"
    )
    return lowered(text, {"rows": table}).model
