"""A model as text and bytes, so that a worker needs none of the user's files."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from specc.data import Table, load_table, save_table
from specc.errors import Source
from specc.lower import Lowered
from specc.spec import Spec, parse_spec


@dataclass(frozen=True, eq=False)
class Recipe:
    source: Source
    name: str
    constants: Mapping[str, int | float]
    files: Mapping[str, bytes]  # each table, as a run folder keeps it

    @classmethod
    def of(cls, lowered: Lowered, used: Mapping[str, Collection[str]] | None = None) -> Recipe:
        """Only the columns in `used` travel; by default those that the model uses."""
        spec, files = lowered.spec, {}
        with TemporaryDirectory(prefix="specc-") as folder:
            for name, table in lowered.tables.items():
                save_table(table, path := Path(folder, "table"), (used or lowered.used).get(name, ()))
                files[name] = path.read_bytes()
        constants = {name: constant.value for name, constant in spec.constants.items()}
        return cls(spec.source, spec.name, constants, files)

    @cached_property
    def spec(self) -> Spec:
        spec = parse_spec(self.source.text, self.source.path)
        return spec.model_copy(update={"name": self.name}).with_constants(self.constants)

    @cached_property
    def tables(self) -> dict[str, Table]:
        tables = {}
        with TemporaryDirectory(prefix="specc-") as folder:
            for number, (name, content) in enumerate(self.files.items()):
                (path := Path(folder, str(number))).write_bytes(content)
                tables[name] = load_table(path)
        return tables

    def __reduce__(self) -> tuple[Any, ...]:
        """What has been read from it stays behind."""
        return type(self), (self.source, self.name, self.constants, self.files)
