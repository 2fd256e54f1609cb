"""Tables that the tests of several modules share."""

import numpy as np

NAN = np.nan
Y = np.array([0.5, 1.0, 2.0])
TABLE = {"y": Y, "g": ["b", "a", "c"], "m": [1, 0, 2], "n": [3, 1, 0], "top": [np.nan, 1.5, np.nan]}


MIXED = {
    "x": [1, 2, 4],
    "g": ["b", "a", "b"],
    "id": ["007", "7", "9007199254740993"],
    "day": ["2024-01-31", "2024-02-01", "2023-12-01"],
    "y": [0.5, 1.0, 2.0],
}
