"""Holds the numbers that a page shows to those that its command prints, within their Monte Carlo error."""

import math
import re

# Both the page and the command have Monte Carlo error, and over a hundred numbers are compared.
STANDARD_ERRORS = 4 * math.sqrt(2)

# The end of a shortest interval has an error of this many sds over the cube root of the ESS. Simulation
# gives 1.1 to 1.2, for a normal and for the upper end of a Gamma(8).
HDI_ERROR = 1.2

# These describe one run of the sampler, and not the posterior.
UNCHECKED = {"mcse_mean", "ess_bulk", "ess_tail", "r_hat", "max_k", "refits"}
EXACT = {"recorded", "rows"}
ESTIMATES = {"mean", "sd", "median", "hdi_2.5%", "hdi_97.5%"}

# Scores come without an MCSE. These are their sds over 12 seeds of the tutorial's fits, rounded up.
SCORE_ERRORS = {
    "score": 0.5,
    "se": 0.1,
    "difference": 0.7,
    "difference_se": 0.1,
    "weight": 0.001,
    "p_loo": 0.5,
    "elpd": 0.5,
    "elpd_se": 0.1,
    "crps": 0.003,
    "rmse": 0.006,
    "coverage_50%": 0.007,
    "coverage_95%": 0.004,
    "r2": 0.0003,
}
COLUMNS = UNCHECKED | EXACT | ESTIMATES | SCORE_ERRORS.keys()


def disagreements(shown, output):
    """What is wrong among the `shown` lines. Outside tables and the verdict, numbers must be equal."""
    printed, lines = dict(filter(None, rows(output.splitlines()))), " ".join(output.split())
    found = []
    for line, row in zip(shown, rows(shown), strict=True):
        if row is None:
            parts = [] if line.startswith("The fit passed") else line.split("…")
            found += [part for part in parts if " ".join(part.split()) not in lines]
        elif row[0] not in printed:
            found.append(line)
        else:
            found += differing(*row, printed[row[0]], output)
    return found


def rows(lines):
    """For each line, its label and its cells by column, or None if it is no row of a table of numbers."""
    columns = []
    for line in lines:
        words = line.replace("max k", "max_k").split()
        label, cells = words[: -len(columns)], words[-len(columns) :]
        if columns and label and all(re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", cell) for cell in cells):
            yield " ".join(label), dict(zip(columns, cells, strict=True))
        else:
            if len(words) > 1 and set(words[-2:]) <= COLUMNS:
                columns = [word for word in words if word in COLUMNS]
            yield None


def differing(label, shown, printed, output):
    for column in shown.keys() - UNCHECKED:
        rounding = last_digit(shown[column]) / 2 + last_digit(printed[column]) / 2
        tolerance = STANDARD_ERRORS * standard_error(column, shown, output) + rounding
        if abs(float(shown[column]) - float(printed[column])) > tolerance:
            yield f"{column} of {label} is {printed[column]}, not {shown[column]} ± {tolerance:.2g}"


def last_digit(cell):
    return 10.0 ** -len(cell.partition(".")[2])


def standard_error(column, row, output):
    if column not in ESTIMATES:
        return 0 if column in EXACT else SCORE_ERRORS[column]
    sd = float(row["sd"])
    # Only a summary gives the ESS. Other tables give the number of draws, most of which are effective.
    size = float(row.get("ess_tail") or re.search(r"([\d,]+) draws", output)[1].replace(",", ""))
    if column.startswith("hdi"):
        return HDI_ERROR * sd / size ** (1 / 3)
    return sd / math.sqrt(size) * (math.sqrt(math.pi / 2) if column == "median" else 1)
