"""The statements of a generated model, which each backend's template spells in its own way.

An `identifier` is a Python name, a `site` is the name that the backend knows, and `dims` are the dims' site names.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from specc.ir.nodes import Data


@dataclass(frozen=True)
class Input:
    """Data. An array comes from the data file under `identifier`; a scalar stands in the source."""

    identifier: str
    site: str
    dims: tuple[str, ...]
    node: Data

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.node.values).any())


@dataclass(frozen=True)
class Assign:
    kind: ClassVar[str] = "assign"
    identifier: str
    code: str
    comment: str | None = None


@dataclass(frozen=True)
class Deterministic:
    kind: ClassVar[str] = "deterministic"
    identifier: str
    site: str
    dims: tuple[str, ...]
    code: str
    comment: str | None = None


@dataclass(frozen=True)
class Sample:
    """A prior, or with `observed` a likelihood. The last `joint` dims are one event.

    With no `call` of the backend's own class, the variable is flat (and `positive` or not), and a `Term` follows.
    """

    kind: ClassVar[str] = "sample"
    identifier: str
    site: str
    dims: tuple[str, ...]
    call: str | None
    joint: int = 0
    positive: bool = False
    observed: str | None = None
    comment: str | None = None


@dataclass(frozen=True)
class Term:
    """Adds every element of `code` to the log density."""

    kind: ClassVar[str] = "term"
    site: str
    dims: tuple[str, ...]
    code: str
    comment: str | None = None


Statement = Assign | Deterministic | Sample | Term
