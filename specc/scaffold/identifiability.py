"""Notes on the fixed effects that the data cannot identify: empty cells and collinear columns."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from specc.errors import listing, quoted
from specc.scaffold.design import Block, Design

_MOST_ROWS = 10_000  # of a longer table, a systematic sample is checked
_MOST_COLUMNS = 1_500  # a wider matrix takes too long to factorise
_RANK_TOLERANCE = 1e-9  # of a column's residual, relative to its norm
_HIGH_VIF = 100


def identifiability_notes(design: Design, blocks: Sequence[Block]) -> list[str]:
    empty = {block: cells for block in blocks if (cells := _empty_cells(design, block))}
    notes = [
        f"`{block.label}` has no rows for {listing(cells, 4)}, so a prediction there is as wide as the prior"
        for block, cells in empty.items()
    ]
    # A constant column, and an interaction with empty cells, have notes of their own.
    checked = [
        b for b in blocks if b not in empty and (b.factors or not b.numbers or np.ptp(design.values(b)))
    ]
    if aliased := _aliased(design, checked):
        found = quoted(block.label for block in aliased)
        verb = "are" if aliased[1:] else "is"
        return [*notes, f"{found} {verb} collinear with earlier terms, so only the priors tell them apart"]
    plain = [b for b in checked if len(b.atoms) == 1 and b.numbers and b.atoms[0].column]
    vifs = (root**2 for root in design.inflation(tuple(plain)))
    if high := [block.label for block, vif in zip(plain, vifs, strict=True) if vif > _HIGH_VIF]:
        notes.append(f"{quoted(high)} are nearly collinear: their variance inflation is over {_HIGH_VIF}")
    return notes


def _cell_of_rows(design: Design, block: Block) -> tuple[np.ndarray, list[int]]:
    """Each row's flat index in the table that crosses the block's factors, and that table's shape."""
    factors = [design.factor(atom.columns[0]) for atom in block.factors]
    shape = [len(factor.labels) for factor in factors]
    return np.ravel_multi_index([factor.codes for factor in factors], shape), shape


def _empty_cells(design: Design, block: Block) -> list[str]:
    if len(block.factors) < 2:
        return []
    cells, shape = _cell_of_rows(design, block)
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    labels = [design.factor(atom.columns[0]).labels for atom in block.factors]
    return [
        ":".join(
            f"{atom.column}={own[at]}" for atom, own, at in zip(block.factors, labels, cell, strict=True)
        )
        for cell in np.argwhere(counts == 0)
    ]


def _aliased(design: Design, blocks: Sequence[Block]) -> list[Block]:
    """The blocks with a column that earlier columns span, for which R's `lm` would report NA."""
    cells = {block: list(design.cells(block)) for block in blocks}
    owners = [block for block in blocks for _ in range(len(cells[block]) * design.basis(block).shape[1])]
    if not 1 < len(owners) <= _MOST_COLUMNS:
        return []
    rows, columns = _rows_to_check(design, blocks), []
    for block in blocks:
        values = design.values(block)[rows, None] * design.basis(block)[rows]
        codes = np.array([design.factor(atom.columns[0]).codes[rows] for atom in block.factors]).T
        columns += [
            values * (codes == cell).all(axis=1)[:, None] if cell else values for cell in cells[block]
        ]
    matrix = np.column_stack(columns)
    matrix /= np.where(matrix.any(axis=0), abs(matrix).max(axis=0), 1)
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))  # has the same dependencies, in fewer rows
    return list(dict.fromkeys(owners[at] for at in _dependent_columns(triangle)))


def _rows_to_check(design: Design, blocks: Sequence[Block]) -> np.ndarray:
    """The sample, with the extremes of each number and two rows of each cell, however rare those are."""
    size = design.sample.table.size
    rows = [np.arange(0, size, 1 + size // _MOST_ROWS)]
    for block in blocks if size >= _MOST_ROWS else ():
        values = design.values(block)
        rows.append(np.array([values.argmin(), values.argmax()]))
        if block.factors:
            cells, _ = _cell_of_rows(design, block)
            first, last = (np.unique(each, return_index=True)[1] for each in (cells, cells[::-1]))
            rows += [first, size - 1 - last]
    return np.unique(np.concatenate(rows))


def _dependent_columns(matrix: np.ndarray) -> list[int]:
    """By Gram-Schmidt, with a second pass against rounding error."""
    basis, rank, dependent = np.empty(matrix.T.shape), 0, []
    for at, column in enumerate(matrix.T):
        residual = column
        for _ in range(2):
            residual = residual - (basis[:rank] @ residual) @ basis[:rank]
        if (norm := np.linalg.norm(residual)) <= _RANK_TOLERANCE * np.linalg.norm(column):
            dependent.append(at)
        else:
            basis[rank], rank = residual / norm, rank + 1
    return dependent
