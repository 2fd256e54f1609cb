"""What the text of a cell means, as a number or as a label."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specc.data.dates import iso_readings, stamp_readings
from specc.data.labels import EXACT_BELOW, TRUTHS, Labels, are_canonical, canonical, label_numbers, visible
from specc.data.times import as_times, has_several_offsets, parse_stamp
from specc.errors import listing, shorten

NOT_A_NUMBER = ("", "NA", "NaN", "N/A", "#N/A", "#NA", "<NA>", "NULL", "None", "NaT", ".")
_LIKE_NA = {word.lower() for word in NOT_A_NUMBER} - {"none"}
_FORMULA_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!)")
UNCALCULATED = "#UNCALCULATED!"  # followed by a cell's reference, it stands for a formula without a result
_NAMED = {**TRUTHS, **{word.lower(): math.nan for word in NOT_A_NUMBER}}
_NAMED |= {sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")}
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[%s '’]\d{3})+)(?:[%s]\d*)?|[%s]\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = {mark: re.compile(_NUMBER % (group, mark, mark), re.ASCII) for mark, group in (".,", ",.")}
_ACCOUNTING = re.compile(r"\([\d.,]+\)|[\d.,]+-")
_WITH_UNIT = re.compile(r"[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?[^\d\s+-]+")
_ARITHMETIC = re.compile(r"^=|\w ?[*^] ?\w|\w [-+/] [\d.]+$|\w[+/][\d.]+$")
# A line as a large float is written. The exponent has a sign, which that of a code such as `7E20` lacks.
_LARGE_FLOAT = re.compile(r"\n(-?\d(?:(?:\.\d+)?[eE]\+\d+|\d{15,}\.0+))(?=\n)", re.ASCII)
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


@dataclass(frozen=True)
class Conventions:
    """The keys of a table that say how to read its cells; None where the user has not said."""

    decimal: str | None = None
    na: tuple[str, ...] | None = None
    case: str | None = None
    dates: str | None = None
    semicolons: bool = False  # in such a file 1.234 may mean 1234
    # Whether cells are read as they look: no-break spaces, widths, time stamps, and the digits of float32.
    # Tables saved by release 0.1 were not, and must keep their meaning.
    normalise: bool = True

    @classmethod
    def literal(cls) -> Conventions:
        """For values made by a program, which need no interpretation."""
        return cls(decimal=".", na=(), case="keep", dates="text", normalise=False)


class BadCells(Exception):
    """Cells that cannot be read; the table adds the place."""

    def __init__(self, message: str, help: str, rows: NDArray[np.intp] | None = None) -> None:
        super().__init__(message, help, rows)
        self.message, self.help, self.rows = message, help, rows

    @classmethod
    def among(cls, text: Labels, bad: Iterable[str], message: str, help: str) -> BadCells:
        chosen = set(bad)
        is_bad = text.spread([cell in chosen for cell in text.distinct], False)
        return cls(message, help, np.flatnonzero(is_bad))

    @classmethod
    def nested(cls) -> BadCells:
        return cls("the cells hold lists, not single values", "give each value a column of its own")


def normalise(cell: str) -> str:
    """Strips white space, and composes accents (Unicode NFC)."""
    return unicodedata.normalize("NFC", cell.strip())


def to_numbers(text: Labels, conventions: Conventions) -> NDArray[np.float64]:
    text = _without(text, conventions.na or ())
    return text.spread(_parse(text, conventions)[1], np.nan).astype(np.float64, copy=False)


def starts_with_date(text: Labels, conventions: Conventions) -> bool:
    """Then `to_numbers` would fail, but only after reading every cell for its message."""
    return any(parse_stamp(cell) and cell not in (conventions.na or ()) for cell in text.distinct[:1])


def decimal_mark(text: Labels, conventions: Conventions) -> str | None:
    """The decimal mark, if just one makes numbers of all the cells."""
    try:
        return _parse(_without(text, conventions.na or ()), conventions)[0]
    except BadCells:
        return None


def mask_na_codes(numbers: NDArray[np.float64], conventions: Conventions) -> NDArray[np.float64]:
    """With NaN for the numeric codes under `na`, such as -999, however the file spells them."""
    listed = (code for code in conventions.na or () if code.lower() not in _NAMED)
    codes = [value for code in listed if (value := _number(code, conventions.decimal or ".")) is not None]
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers


def to_labels(text: Labels, conventions: Conventions) -> Labels:
    if UNCALCULATED in "".join(text.distinct):
        raise _uncalculated(text)
    if conventions.normalise:
        text = _merge_spellings(text)
    if conventions.na is None:
        _check_na(text)
    text = _without(text, conventions.na or ())
    if conventions.normalise or conventions == Conventions.literal():  # Runs of release 0.1 must open.
        refuse_rounded(text)
    if (conventions.decimal == "," or conventions.semicolons) and decimal_mark(text, conventions) == ",":
        text = text.respell(label.replace(",", ".") if "." not in label else label for label in text.distinct)
    return _resolve_case(_standardise_dates(text, conventions), conventions)


def refuse_rounded(text: Labels) -> None:
    """A long id that has been a float may have turned into another."""
    floats = _LARGE_FLOAT.findall("\n".join(("", *text.distinct, "")))
    if rounded := [label for label in floats if abs(float(label)) >= EXACT_BELOW]:
        message = f"`{rounded[0]}` cannot be a label: a float of 2^53 or more may have lost its last digits"
        help = "read the ids again as text or integers; in pandas, `Int64` keeps them beside missing values"
        raise BadCells.among(text, rounded, message, help)


def _merge_spellings(text: Labels) -> Labels:
    """Merges labels that look the same or are the same instant. Others keep their width and spacing."""
    if not are_canonical(text.distinct):
        text = text.respell(map(visible, text.distinct))
        forms = list(map(canonical, text.distinct))
        counts = Counter(forms)
        text = text.respell(
            form if counts[form] > 1 else own for own, form in zip(text.distinct, forms, strict=True)
        )
    if has_several_offsets(text.distinct) and (text.times is None or _has_repeats(text.times)):
        first: dict[object, str] = {}
        text = text.respell(first.setdefault(parse_stamp(label) or label, label) for label in text.distinct)
    return text


def _has_repeats(values: NDArray[Any]) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())


def _uncalculated(text: Labels) -> BadCells:
    cells = [cell for cell in text.distinct if cell.startswith(UNCALCULATED)]
    found = listing(cell.removeprefix(UNCALCULATED) for cell in cells)
    message = (
        f"the formula{'s' * (len(cells) > 1)} in {found} {'were' if cells[1:] else 'was'} never calculated"
    )
    help = "open the workbook in a spreadsheet, recalculate it and save it; or write values, not formulas"
    return BadCells.among(text, cells, message, help)


def _without(text: Labels, missing: Sequence[str]) -> Labels:
    return text.respell("" if cell in missing else cell for cell in text.distinct) if missing else text


def _number(cell: str, mark: str) -> float | None:
    if not cell.isascii() and _has_no_superscript(cell):
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if _NUMBERS[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return _NAMED.get(cell.lower())


def _has_no_superscript(cell: str) -> bool:
    """NFKC makes full-width digits and narrow spaces ordinary, but would also turn 10² into 102."""
    return all(unicodedata.category(character) != "No" for character in cell)


def _parse(text: Labels, conventions: Conventions) -> tuple[str, Any]:
    """The decimal mark, and the number that each distinct cell spells."""
    cells, joined = text.distinct, "".join(text.distinct)
    is_ambiguous = "," in joined or ("." in joined and (conventions.semicolons or conventions.decimal == ","))
    if not is_ambiguous and joined.isascii() and "_" not in joined:
        with suppress(ValueError):
            return conventions.decimal or ".", np.array(list(map(float, cells)))
    marks = conventions.decimal or (".," if is_ambiguous else ".")
    readings = {mark: [_number(cell, mark) for cell in cells] for mark in marks}
    mark = min(readings, key=lambda mark: readings[mark].count(None))
    if bad := [cell for cell, number in zip(cells, readings[mark], strict=True) if number is None]:
        raise _not_numbers(text, bad, mark)
    if len(readings) > 1 and not any(None in reading for reading in readings.values()):
        ambiguous = [cell for cell in cells if re.search(r"\d[.,]\d", cell)]
        if ambiguous:
            point, comma = (_number(ambiguous[0], mark) for mark in ".,")
            message = f"`{ambiguous[0]}` could be {point:g} or {comma:g}"
            raise BadCells.among(
                text, ambiguous, message, 'add `decimal: "."` or `decimal: ","` to the table'
            )
    return mark, np.array(readings[mark], dtype=np.float64)


def _not_numbers(text: Labels, bad: list[str], mark: str) -> BadCells:
    if any(cell.startswith(UNCALCULATED) for cell in bad):
        return _uncalculated(text)
    found = listing((f"`{shorten(cell, 30)}`" for cell in bad), most=4)
    message = f"{found} {'are not numbers' if bad[1:] else 'is not a number'}"
    other, first = "," if mark == "." else ".", bad[:1]
    has_numbers = len(bad) < sum(cell not in NOT_A_NUMBER for cell in text.distinct)
    if _number(bad[0], other) is not None:
        help = f'use one decimal mark throughout; if it is `{other}`, give the table `decimal: "{other}"`'
    elif as_times(first) is not None or stamp_readings(first, None) or iso_readings(first, None):
        message = f"{found} {'are dates, not numbers' if bad[1:] else 'is a date, not a number'}"
        help = 'add a column that counts days, or compare with a date in quotes: `day >= "2024-03-01"`'
        help = "correct the file: a spreadsheet may have taken a number for a date" if has_numbers else help
    elif _ACCOUNTING.fullmatch(bad[0]):
        help = "write a negative number with a minus sign in front"
    elif _ARITHMETIC.search(bad[0]):
        help = "a cell holds a value, not an expression: compute it under the table's `columns`"
    elif has_numbers or _FORMULA_ERROR.fullmatch(bad[0]):
        help = f'correct the file or, if it means missing, give the table `na: ["{shorten(bad[0], 30)}"]`'
    elif _WITH_UNIT.fullmatch(bad[0]):
        help = "write the numbers alone, without units or signs such as `%`"
    else:
        help = "this column holds labels: compare it with one, look a prior up by it, or `map` it to numbers"
    return BadCells.among(text, bad, message, help)


def _check_na(text: Labels) -> None:
    if errors := [label for label in text.distinct if label[:1] == "#" and _FORMULA_ERROR.fullmatch(label)]:
        help = f'correct the formula or, if it means missing, give the table `na: ["{errors[0]}"]`'
        raise BadCells.among(text, errors, f"`{errors[0]}` is a spreadsheet's error, not a label", help)
    ambiguous = [label for label in text.distinct if label.lower() in _LIKE_NA]
    if ambiguous and "NA" not in ambiguous:
        others = [label for label in text.distinct if label not in ambiguous]
        ambiguous = ambiguous if others and label_numbers(others) is not None else []
    if ambiguous:
        word = "NA" if "NA" in ambiguous else ambiguous[0]
        help = f"give the table `na: [{word}]` if it means missing, or `na: []` if it is a label"
        raise BadCells.among(text, [word], f"`{word}` could be a missing value or a label", help)


def _standardise_dates(text: Labels, conventions: Conventions) -> Labels:
    readings = iso_readings(text.distinct, conventions.dates)
    if conventions.normalise and not readings:
        readings = stamp_readings(text.distinct, conventions.dates)
    if len(readings) > 1:
        conflicts = [(cell, a, b) for cell, a, b in zip(text.distinct, *readings, strict=True) if a != b]
        message = "the date `{}` could be {} or {}".format(*conflicts[0])
        help = "give the table `dates: dmy` or `dates: mdy`, or `dates: text` to keep the labels as typed"
        raise BadCells.among(text, [conflicts[0][0]], message, help)
    return text.respell(readings[0]) if readings else text


def _resolve_case(text: Labels, conventions: Conventions) -> Labels:
    if conventions.case == "keep":
        return text
    lowered = [label.lower() for label in text.distinct]
    if conventions.case == "ignore":
        return text.respell(lowered)
    if len(set(lowered)) == len(lowered):
        return text
    if set(lowered) <= TRUTHS.keys():
        return text.respell(label.upper() for label in lowered)
    clash = Counter(lowered).most_common(1)[0][0]
    spellings = [label for label in text.distinct if label.lower() == clash]
    message = f"the labels {listing(f'`{shorten(s, 30)}`' for s in spellings)} differ only by case"
    help = "give the table `case: ignore` to read all labels in lower case, or `case: keep` if they differ"
    raise BadCells.among(text, spellings[1:], message, help)
