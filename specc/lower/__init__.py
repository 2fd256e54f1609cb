"""From a spec and its tables to a checked model. Every check happens here, once.

`driver.py` lists the stages. Each folder imports only those before it: `scope`, `expressions`, `tables`,
`priors`, `recurrences.py`, and after the driver `new_rows`.
"""

from specc.lower.assembly import Lowered
from specc.lower.driver import load, lower, read_tables
from specc.lower.expressions.dispatch import BUILTINS
from specc.lower.expressions.signatures import EXPANDED, KERNELS, signature
from specc.lower.new_rows import Extended, Query, columns_read, extend, predictor_columns, target_groups
from specc.lower.new_rows.columns import find_column
from specc.lower.scope.approximations import Approximation
from specc.lower.scope.frozen import Frozen
from specc.lower.scope.names import FILE, Key, Names, simulated_name
from specc.lower.scope.plan import DIM_ARGUMENT
from specc.lower.scope.state import Lag
from specc.lower.variants import leave_out, share_rows, with_outcomes

__all__ = [
    "BUILTINS",
    "DIM_ARGUMENT",
    "EXPANDED",
    "FILE",
    "KERNELS",
    "Approximation",
    "Extended",
    "Frozen",
    "Key",
    "Lag",
    "Lowered",
    "Names",
    "Query",
    "columns_read",
    "extend",
    "find_column",
    "leave_out",
    "load",
    "lower",
    "predictor_columns",
    "read_tables",
    "share_rows",
    "signature",
    "simulated_name",
    "target_groups",
    "with_outcomes",
]
