"""The times that labels name: ISO dates and time stamps, periods, and the names of months and weekdays."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STAMP = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d[\d:.]+(?P<offset> ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?)?", re.ASCII
)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_DAY = np.timedelta64(1, "D")


def _numbered(names: str, **others: int) -> dict[str, int]:
    """The position of each name, and of its first three letters. `calendar`'s names follow the locale."""
    return {name[:size]: at for at, name in enumerate(names.split()) for size in (3, None)} | others


_MONTHS = _numbered(
    "january february march april may june july august september october november december", sept=8
)
_WEEKDAYS = _numbered("monday tuesday wednesday thursday friday saturday sunday", tues=1, thur=3, thurs=3)

_YEAR = r"(?P<year>\d{4})"
_PART = r"(?:(?P<name>[a-z]{3,9})\.?|(?P<kind>[hqmw])(?P<number>\d\d?))"
_PERIODS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR}[-/ _]?{_PART}",  # 2024 Jan, 2023Q1, 2024-W05
        rf"{_PART},?[-/ _]?{_YEAR}",  # Jan 2024, Q1 2023
        rf"{_YEAR}[-/年](?P<number>\d\d?)月?",  # 2024-03
        rf"(?P<number>\d\d?)[-/]{_YEAR}",  # 03/2024
        rf"{_PART}(?:-| ?')(?P<year>\d\d)",  # Jan-24, as spreadsheets write it
    )
]
_MONTHS_IN = {"h": 6, "q": 3, "m": 1}
_CENTURY_PIVOT = 69  # as in POSIX, 68 is 2068 and 69 is 1969


def as_times(labels: Sequence[str], *, local: bool = False) -> NDArray[Any] | None:
    """The time of each label, if all of them name one in the same way. Numbers are never times.

    | labels | dtype |
    |---|---|
    | dates; ISO weeks, as their Monday | datetime64[D] |
    | time stamps; with offsets they are in UTC, or as on the clock if `local` | datetime64[us] |
    | months, quarters and half-years, as their first month | datetime64[M] |
    | bare names of months, from January; of weekdays, from Monday | timedelta64[M]; timedelta64[D] |
    """
    if not len(labels) or not isinstance(labels[0], str):
        return None
    try:
        if _STAMP.fullmatch(labels[0]):
            return _stamps(labels, local)
        for names, unit in ((_MONTHS, "M"), (_WEEKDAYS, "D")):
            if labels[0].lower().rstrip(".") in names:
                return np.array(
                    [names[label.lower().rstrip(".")] for label in labels], f"timedelta64[{unit}]"
                )
        return _periods(labels)
    except (KeyError, ValueError, OverflowError):
        return None


def parse_stamp(label: str) -> datetime | None:
    """The value of an ISO date or time stamp. Those with offsets are equal if they are the same instant."""
    try:
        return datetime.fromisoformat(label.replace("UTC", "Z")) if _STAMP.fullmatch(label) else None
    except ValueError:
        return None


def days_between(first: str, last: str) -> NDArray[np.datetime64] | None:
    """Every day from one ISO date to another, with both ends. None unless both are such dates."""
    ends = as_times([first, last]) if parse_stamp(first) else None
    return np.arange(ends[0], ends[1] + _DAY) if ends is not None and ends.dtype == "datetime64[D]" else None


def has_several_offsets(labels: Sequence[str]) -> bool:
    found = _STAMP.fullmatch(labels[0]) if labels else None
    return bool(found and found["offset"] and not all(label.endswith(found["offset"]) for label in labels))


def _stamps(labels: Sequence[str], local: bool) -> NDArray[np.datetime64] | None:
    """Each step maps a built-in function, since every row may have a stamp of its own."""
    if not all(map(_STAMP.fullmatch, labels)):
        return None
    stamps = list(map(datetime.fromisoformat, map(str.replace, labels, repeat("UTC"), repeat("Z"))))
    epoch = _EPOCH.replace(tzinfo=UTC) if stamps[0].tzinfo else _EPOCH
    elapsed = map(operator.sub, stamps, repeat(epoch))
    if local and epoch.tzinfo:
        elapsed = map(operator.add, elapsed, map(datetime.utcoffset, stamps))
    try:
        counts = np.fromiter(map(operator.floordiv, elapsed, repeat(_MICROSECOND)), np.int64, len(stamps))
    except TypeError:  # Only some have offsets.
        return None
    times = counts.view("datetime64[us]")
    return times.astype("datetime64[D]") if max(map(len, labels)) == len("2024-01-31") else times


def _periods(labels: Sequence[str]) -> NDArray[np.datetime64] | None:
    pattern = next((each for each in _PERIODS if each.fullmatch(labels[0].lower())), None)
    if pattern is None:
        return None
    fields = [found.groupdict() for label in labels if (found := pattern.fullmatch(label.lower()))]
    if len(fields) < len(labels) or len({each.get("kind") for each in fields}) > 1:
        return None
    starts = np.array(list(map(_period_start, fields)))
    # `Jan-24` could also be a day of January, so it is a month only in a series with even steps.
    is_ambiguous = len(fields[0]["year"]) == 2 and len(set(np.diff(np.unique(starts)))) > 1
    return None if is_ambiguous else starts


def _period_start(fields: dict[str, str]) -> np.datetime64:
    year, kind = int(fields["year"]), fields.get("kind") or "m"
    if len(fields["year"]) == 2:
        year += 2000 if year < _CENTURY_PIVOT else 1900
    if kind == "w":
        return np.datetime64(date.fromisocalendar(year, int(fields["number"]), 1))
    months = _MONTHS[fields["name"]] if fields.get("name") else (int(fields["number"]) - 1) * _MONTHS_IN[kind]
    return np.datetime64(date(year, months + 1, 1), "M")
