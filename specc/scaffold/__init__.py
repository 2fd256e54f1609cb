"""From a table and a formula to the text of a spec."""

from specc.scaffold.draft import Draft
from specc.scaffold.driver import scaffold

__all__ = ["Draft", "scaffold"]
