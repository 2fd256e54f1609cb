"""The limit on the memory that a fit holds."""

from __future__ import annotations

import os

from specc.spec.fields import to_number

MOST_GIGABYTES = 8  # for the draws; the environment variable below changes it
MEMORY_VARIABLE = "SPECC_MAX_MEMORY_GB"
SAMPLER_STATISTICS = 16  # numbers that the sampler holds for each step
WORKING_COPIES = 16  # of one element's draws, while its R-hat and ESS are computed


def most_gigabytes() -> float:
    return to_number(os.environ.get(MEMORY_VARIABLE, "")) or MOST_GIGABYTES
