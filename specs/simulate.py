"""Makes the tables of the example specs: `python specs/simulate.py [FOLDER]`.

Each function is named after a spec. It takes the true values of that spec's priors, and returns its tables.
`poly.csv` is not made here.
"""

import csv
import sys
import zlib
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

TRUTH = {
    "attendance": {"b1": 0.5, "b2": -0.7, "b3": 1.8, "b4": -0.5, "s_P": 0.4, "s_C": 1.0},
}


def attendance(rng, b1, b2, b3, b4, s_P, s_C):
    likes_work, score = rng.binomial(1, 0.45, 50), rng.normal(125, 30, 50).clip(30, 200).round()
    # Everyone takes four of the ten courses, and each course meets twelve times.
    enrolled = [(person, course) for person in range(50) for course in rng.choice(10, 4, replace=False)]
    person, course = np.repeat(enrolled, 12, axis=0).T
    weather = rng.choice(3, len(person), p=[0.5, 0.3, 0.2])
    x_P = b2 * likes_work + b3 * score / 200 + rng.normal(0, s_P, 50)
    x = b1 + x_P[person] + rng.normal(0, s_C, 10)[course] + b4 * np.array([0, 0.2, 1])[weather]
    return {
        "people": {"PersonID": np.arange(1, 51), "A": likes_work, "Score": score},
        "records": {
            "PersonID": person + 1,
            "CourseID": course + 1,
            "Weather": np.array(list("ABC"))[weather],
            "Y": rng.binomial(1, expit(x)),
        },
    }


def cell(value):
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.4g}"
    return value


def write_all(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, truth in TRUTH.items():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        for table, columns in globals()[name](rng, **truth).items():
            with (folder / f"{table}.csv").open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(columns)
                writer.writerows(map(cell, row) for row in zip(*columns.values(), strict=True))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "data")
