"""A spec given as a dict, as YAML text: so it has lines for errors to point at, and can be saved."""

from __future__ import annotations

import os
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import yaml

from specc.errors import SpecError
from specc.spec.compose import MAX_NESTING, MAX_SPEC_CHARACTERS, too_long

_PLACE = "the spec's dict"


def dump(spec: Mapping[str, Any]) -> str:
    return yaml.emit(
        [
            yaml.StreamStartEvent(),
            yaml.DocumentStartEvent(),
            *_events(spec, 0, []),
            yaml.DocumentEndEvent(),
            yaml.StreamEndEvent(),
        ],
        Dumper=yaml.CSafeDumper,
        allow_unicode=True,
        width=10_000,
    )


def _events(value: Any, depth: int, events: list[yaml.Event]) -> list[yaml.Event]:
    if depth > MAX_NESTING:
        raise SpecError(
            f"the spec is nested deeper than {MAX_NESTING} levels", _PLACE, "does it hold itself?"
        )
    if len(events) > MAX_SPEC_CHARACTERS // 2:
        raise too_long(_PLACE)
    if hasattr(value, "tolist"):  # NumPy's and pandas' arrays and numbers
        value = value.tolist()
    if isinstance(value, Mapping):
        events.append(yaml.MappingStartEvent(None, None, True, flow_style=False))
        for key, item in value.items():
            events.append(_scalar(key))
            _events(item, depth + 1, events)
        events.append(yaml.MappingEndEvent())
    elif isinstance(value, list | tuple | range):
        events.append(yaml.SequenceStartEvent(None, None, True, flow_style=True))
        for item in value:
            _events(item, depth + 1, events)
        events.append(yaml.SequenceEndEvent())
    else:
        events.append(_scalar(value))
    return events


def _scalar(value: Any) -> yaml.ScalarEvent:
    if value is None or (isinstance(value, float) and value != value):
        return yaml.ScalarEvent(None, None, (True, False), "null")
    if not isinstance(value, str | int | float | Decimal | date | os.PathLike) and not hasattr(
        value, "dtype"
    ):
        help = "a spec holds text, numbers, lists and dicts; pass a data frame as `data={name: frame}`"
        raise SpecError(f"a `{type(value).__name__}` cannot be part of a spec", _PLACE, help)
    text = str(value).encode(errors="replace").decode()
    return yaml.ScalarEvent(None, None, (text not in ("null", "~", "<<"), True), text)
