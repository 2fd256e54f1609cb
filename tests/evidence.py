"""The polynomial example's evidence, in exact arithmetic."""

import csv
import math
from fractions import Fraction
from pathlib import Path

SPECS = Path(__file__).parents[1] / "specs"


def poly_evidence(degree):
    """The density of y under Normal(0, 100 X X' + I / 25), by Gaussian elimination."""
    with (SPECS / "data" / "poly.csv").open() as file:
        points = [(Fraction(row["x"]), Fraction(row["y"])) for row in csv.DictReader(file)]
    rows = [
        [100 * sum((a * b) ** k for k in range(degree + 1)) + Fraction(a == b, 25) for b, _ in points] + [y]
        for a, y in points
    ]
    total = 0.0
    while rows:
        (pivot, *first), *others = rows
        total -= (math.log(2 * math.pi * pivot) + first[-1] ** 2 / pivot) / 2
        rows = [[x - lead / pivot * top for x, top in zip(row, first, strict=True)] for lead, *row in others]
    return total
