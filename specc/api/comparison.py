"""`specc.compare`, for fits in memory and for run folders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from specc.api.criterion import Criterion
from specc.api.entrants import Entrant, Entrants
from specc.api.fit import warn_of
from specc.api.options import checked_seed
from specc.api.progress import note, shown_progress

if TYPE_CHECKING:
    import pandas


def compare(
    fits: Entrant | Iterable[Entrant] | Mapping[str, Entrant],
    by: str = "loo",
    *,
    seed: int | None = None,
    folds: int | None = None,
    group: str | None = None,
    scheduler: str | None = None,
) -> pandas.DataFrame:
    """Ranks fits of the same data by `loo`, `waic`, `kfold`, `evidence`, `aic` or `bic`, the best first.

    `fits` is a list of fits or run folders, a dict that names them, or a sweep. The frame is indexed by
    `model`. Each reason to doubt it is raised as a `DiagnosticsWarning`.
    `kfold` takes the number of `folds`, a column to `group` the rows by, and a Dask `scheduler`.
    """
    import pandas

    criterion = Criterion(by, folds, group, scheduler).checked()
    entrants = Entrants.of(fits)
    with shown_progress() as progress:
        result = criterion.rank(entrants.fitted, checked_seed(seed), progress)
    for text in result.notes:
        note(text)
    warn_of([*entrants.missing, *result.warnings])
    return pandas.DataFrame(result.records()).set_index("model")
