"""`ranks.png`: how far the ranks of a calibration stray from uniform."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from specc.render.style import BLUE, GREY, PALE_BLUE, RED, picture, styled_figure
from specc.render.text import printable

_COLUMNS = 4


def rank_plot(
    curves: Sequence[tuple[str, np.ndarray]],
    band: tuple[np.ndarray, np.ndarray],
    title: str,
    format: str = "png",
) -> bytes:
    """Each named ECDF, less the uniform one, within a band. All are at the inner points of an even grid."""
    x = np.linspace(0, 1, len(band[0]) + 2)
    columns = min(_COLUMNS, len(curves))
    rows = math.ceil(len(curves) / columns)

    def centred(ecdf: np.ndarray) -> np.ndarray:
        return np.pad(ecdf - x[1:-1], 1)

    with styled_figure(max(6.5, 2.5 * columns), 0.9 + 1.7 * rows, "constrained") as figure:
        grid = figure.subplots(rows, columns, squeeze=False).ravel()
        for axes, (name, ecdf) in zip(grid, curves, strict=False):
            strays = ((ecdf < band[0]) | (ecdf > band[1])).any()
            axes.fill_between(x, *map(centred, band), color=PALE_BLUE, alpha=0.45, linewidth=0)
            axes.axhline(0, color=GREY, linewidth=0.6)
            axes.plot(x, centred(ecdf), color=RED if strays else BLUE, linewidth=1.3)
            axes.set(title=printable(name, 20) + " (fails)" * bool(strays), xlim=(0, 1), xticks=(0, 0.5, 1))
        for axes in grid[len(curves) :]:
            axes.remove()
        figure.suptitle(title, x=0.01, horizontalalignment="left")
        figure.supxlabel("rank of the true value, as a share of the draws", fontsize="medium")
        figure.supylabel("ECDF less uniform", fontsize="medium")
        return picture(figure, format)
