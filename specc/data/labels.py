"""Labels: their order, and when two spellings are the same label."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specc.data.times import as_times, parse_stamp
from specc.errors import DataError

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
# Not `007`, `+7` or `7E2`, which are more likely codes than other spellings of a number.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,3})?")
_DIGITS = re.compile(r"([0-9]+)")
# No-break spaces become spaces. Zero-width spaces, byte-order marks and soft hyphens go.
_INVISIBLE = str.maketrans("\u00a0\u2007\u202f", "   ", "\u200b\u2060\ufeff\u00ad")
_WIDTH_FORMS = re.compile("[\uff00-\uffef]+")  # Unicode's block of half-width and full-width forms
_CHUNK = 2**16  # rows that stay in cache
_FEW = 10_000  # values, among which a binary search is quicker than sorting the rows
EXACT_BELOW = 2**53  # from here on, one float stands for several whole numbers
TRUTHS = {"true": 1, "false": 0}

LabelList = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Labels:
    """A dictionary-encoded column: row `i` holds `distinct[codes[i]]`, or is missing where its code is -1.

    `distinct` lists the labels that occur, as typed, in order of first appearance.
    """

    codes: NDArray[np.intp]
    distinct: tuple[str, ...]
    ranks: NDArray[np.intp] | None = None  # of `distinct`, if a categorical declares their order
    is_factor: bool = False  # whether the source's type says that they are labels, even if they are digits

    @classmethod
    def of(cls, cells: Iterable[str]) -> Labels:
        """From one string a row; an empty string is missing."""
        seen = {"": -1}
        codes = [seen.setdefault(cell, len(seen) - 1) for cell in cells]
        return cls(np.array(codes, dtype=np.intp), tuple(seen)[1:])

    @classmethod
    def of_numbers(cls, numbers: NDArray[Any]) -> Labels:
        """From one stored number a row; NaN is missing."""
        distinct, codes = ranked(numbers.ravel())
        # As Python's floats, those of float32 would show digits that they never had.
        spellings = tuple(map(spell_number, distinct if distinct.dtype == np.float32 else distinct.tolist()))
        return cls(codes, spellings).respell(spellings).take(slice(None))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def times(self) -> NDArray[Any] | None:
        """`as_times` of the distinct labels; do not write to it."""
        return as_times(self.distinct)

    def take(self, rows: NDArray[Any] | slice) -> Labels:
        """Those rows, with only the labels that they hold."""
        codes = self.codes[rows]
        first = np.full(len(self.distinct) + 1, len(codes))
        for start in range(0, len(codes), _CHUNK):
            chunk = codes[start : start + _CHUNK]
            np.minimum.at(first, chunk, np.arange(start, start + len(chunk)))
        held = np.flatnonzero(first[:-1] < len(codes))
        held = held[np.argsort(first[held])]
        if np.array_equal(held, np.arange(len(self.distinct))):
            return replace(self, codes=codes)
        recode = np.full(len(first), -1, dtype=np.intp)
        recode[held] = np.arange(len(held))
        distinct = tuple(self.distinct[code] for code in held.tolist())
        return Labels(
            recode[codes], distinct, None if self.ranks is None else self.ranks[held], self.is_factor
        )

    def at(self, places: NDArray[np.intp]) -> Labels:
        """As `take`, in row-major order, with no label where a place is -1."""
        return replace(self, codes=np.append(self.codes, -1)).take(places.ravel())

    def concat(self, other: Labels) -> Labels:
        """These rows, then those of `other`, whose new labels come last in a declared order."""
        later = np.where(other.codes < 0, -1, other.codes + len(self.distinct))
        both = self.distinct + other.distinct
        ranks = self.ranks
        if ranks is not None:
            ranks = np.append(ranks, np.full(len(other.distinct), ranks.max(initial=0) + 1))
        return Labels(np.concatenate([self.codes, later]), both, ranks, self.is_factor).respell(both)

    def respell(self, spellings: Iterable[str]) -> Labels:
        """With a new spelling for each distinct label: equal ones merge, and an empty one is missing."""
        merged, ranks = Labels.of(spellings), self.ranks
        if ranks is not None:
            codes, first = np.unique(merged.codes, return_index=True)
            ranks = ranks[first[codes >= 0]]
        return Labels(self.spread(merged.codes, -1), merged.distinct, ranks, self.is_factor)

    def spread(self, values: LabelList, missing: Any) -> NDArray[Any]:
        """For each row, the entry of `values` that goes with its label."""
        return np.append(values, missing)[self.codes]

    def cells(self) -> NDArray[np.object_]:
        """One string a row; empty where missing."""
        return np.array([*self.distinct, ""], dtype=object)[self.codes]


def ranked(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """`np.unique` with its inverse, but quicker where the values are few."""
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        is_held = np.bincount(values) > 0
        return np.flatnonzero(is_held), (np.cumsum(is_held) - 1)[values]
    if len(distinct := np.unique(values)) < _FEW:
        return distinct, np.searchsorted(distinct, values)
    return np.unique(values, return_inverse=True)


def label_array(labels: LabelList) -> NDArray[Any]:
    """A dim's labels, in the given order: int64 if all are plain whole numbers, or else str objects."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "i":
        return labels.astype(np.int64)
    texts = _texts(labels)
    if all(map(_WHOLE.fullmatch, texts)):
        numbers = list(map(int, texts))
        if max(map(abs, numbers), default=0) < 2**63:
            return np.array(numbers, dtype=np.int64)
    return np.array(texts, dtype=object)


def label_numbers(labels: LabelList) -> NDArray[np.float64] | None:
    """The labels' values, if all of them are numbers."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iuf":
        return labels.astype(np.float64)
    texts = _texts(labels)
    return np.array(list(map(float, texts))) if all(map(_NUMBER.fullmatch, texts)) else None


def sort_labels(labels: LabelList) -> list[str]:
    """By value if all are numbers, by time if all are times, or else by code point with digits as numbers."""
    texts = _texts(labels)
    if all(map(_NUMBER.fullmatch, texts)):
        return sorted(texts, key=lambda text: (Decimal(text), text))
    if (times := as_times(texts)) is not None:
        return [text for _, text in sorted(zip(times.astype(np.int64).tolist(), texts, strict=True))]
    return sorted(texts, key=_natural_sort_key)


def distinct_labels(*columns: Labels) -> NDArray[Any]:
    """The labels of the dim that the columns define, as a `label_array`: in any declared order, or sorted."""
    labels: list[str] = []
    ranks: dict[str, int] = {}
    for column in columns:
        found = positions(column.distinct, labels).tolist()
        spellings = [labels[at] if at >= 0 else own for own, at in zip(column.distinct, found, strict=True)]
        labels += [label for label, at in zip(spellings, found, strict=True) if at < 0]
        if column.ranks is not None:
            ranks = dict(zip(spellings, column.ranks.tolist(), strict=True)) | ranks
    labels = sort_labels(labels)
    return label_array(sorted(labels, key=lambda label: ranks.get(label, math.inf)) if ranks else labels)


def positions(labels: Labels | LabelList, dim_labels: LabelList) -> NDArray[np.intp]:
    """The index among a dim's labels of each row of a column, or of each of a list of labels; -1 if absent.

    The same spelling matches first. Failing that, labels of equal value match, such as `1.0` and `1`, unless
    either side spells that value in two ways.
    """
    if isinstance(labels, Labels):
        return labels.spread(positions(labels.distinct, dim_labels), -1)
    texts, known = _texts(labels), _texts(dim_labels)
    places = {label: place for place, label in enumerate(known)}
    if known and (unmatched := set(texts) - places.keys()):
        ours, theirs = _by_value(set(texts)), _by_value(known)
        places |= {
            t: places[theirs[value]] for value, t in ours.items() if t in unmatched and value in theirs
        }
    return np.array([places.get(text, -1) for text in texts], dtype=np.intp)


def fitted_positions(labels: LabelList, fitted: LabelList, *, keep_case: bool = False) -> NDArray[np.intp]:
    """`positions` for labels of new rows. Each is matched on its own, and -1 is a label that is really new.

    A label that matches no fitted one, yet differs from one only in case, spacing or the spelling of a
    number, is a `DataError`. With `keep_case`, a difference in case makes a new label.
    """
    texts, known = _texts(labels), _texts(fitted)
    places = {label: place for place, label in enumerate(known)}
    unmatched = {text: _skeleton(text, keep_case) for text in texts if text not in places}
    lookalikes: dict[Hashable, list[str]] = {skeleton: [] for skeleton in unmatched.values()}
    for label in known if unmatched else ():
        if (skeleton := _skeleton(label, keep_case)) in lookalikes:
            lookalikes[skeleton].append(label)
    for text, skeleton in unmatched.items():
        if similar := lookalikes[skeleton]:
            if (same := _by_value(similar).get(_value(text))) is None:
                message = f"`{text}` differs from the fitted label `{similar[0]}` only in how it is spelled"
                raise DataError(message, help=f"write `{similar[0]}`, or give a new label a distinct name")
            places[text] = places[same]
    return np.array([places.get(text, -1) for text in texts], dtype=np.intp)


def visible(label: str) -> str:
    """The label as it looks on a screen."""
    return label.translate(_INVISIBLE).strip()


def canonical(label: str) -> str:
    """With single spaces, and with full-width and half-width characters in their usual form."""
    if not label.isascii():
        # NFKC of the whole label would also turn 10² into 102.
        usual = _WIDTH_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), visible(label))
        label = unicodedata.normalize("NFC", usual)
    return " ".join(label.split())


def are_canonical(labels: Iterable[str]) -> bool:
    """A quick test, for stripped labels in NFC, that `canonical` would change none."""
    joined = "|".join(labels)
    return joined.isprintable() and "  " not in joined and not _WIDTH_FORMS.search(joined)


def spell_number(value: float) -> str:
    """The label of a stored number: `3` for 3.0, and nothing for NaN."""
    if value != value:
        return ""
    return str(int(value)) if abs(value) < EXACT_BELOW and value == int(value) else str(value)


def _texts(labels: LabelList) -> list[str]:
    items = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return [spell_number(label) if isinstance(label, float) else str(label) for label in items]


def _value(label: str) -> Hashable:
    """What a label stands for: a number, a time, or its canonical text."""
    text = canonical(label)
    if _PLAIN_NUMBER.fullmatch(text):
        return Decimal(text)
    return parse_stamp(text) or TRUTHS.get(text.lower(), text)


def _by_value(texts: Iterable[str]) -> dict[Hashable, str]:
    """The labels by value, except those whose value has several spellings."""
    values = {text: _value(text) for text in texts}
    spellings = Counter(values.values())
    return {value: text for text, value in values.items() if spellings[value] == 1}


def _skeleton(label: str, keep_case: bool) -> Hashable:
    """Equal for labels that are easily confused: `007` and `7`, or `New York` and `newyork`."""
    text = canonical(label).replace(" ", "")
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return parse_stamp(label) or TRUTHS.get(text.lower(), text if keep_case else text.casefold())


def _natural_sort_key(text: str) -> tuple[list[Any], str]:
    parts: list[Any] = _DIGITS.split(text)
    # A run of digits ranks among other characters where its first digit would.
    parts[:-1:2] = [letters + "0" for letters in parts[:-1:2]]
    parts[1::2] = map(Decimal, parts[1::2])
    return parts, text
