"""From a spec and its tables to a checked model. Every check happens here, once."""

from specc.lower.driver import load, lower, read_tables
from specc.lower.result import FittedBlock, Frozen, Imputed, Lag, Lowered, Predicting, Rows
from specc.lower.variants import leave_out, share_rows, with_outcomes

__all__ = [
    "FittedBlock",
    "Frozen",
    "Imputed",
    "Lag",
    "Lowered",
    "Predicting",
    "Rows",
    "leave_out",
    "load",
    "lower",
    "read_tables",
    "share_rows",
    "with_outcomes",
]
