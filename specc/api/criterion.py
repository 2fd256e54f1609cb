"""What a comparison ranks by: a score of the fits as they are, or cross-validation, which fits them again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from specc.analysis.compare import CRITERIA, Comparison, check_criterion, compare
from specc.analysis.fitted import Fitted
from specc.api.options import Spelling, as_keyword, whole_number
from specc.errors import SpecError
from specc.executor.progress import Progress


@dataclass(frozen=True)
class Criterion:
    by: str
    folds: int | str | None = None
    group: str | None = None
    scheduler: str | None = None

    def checked(self, spell: Spelling = as_keyword) -> Criterion:
        check_criterion(self.by, (*CRITERIA, "kfold"))
        for name in ("folds", "group", "scheduler"):
            if self.by != "kfold" and getattr(self, name) is not None:
                help = f"leave it out, or pass {spell('by', 'kfold')}"
                raise SpecError(f"{spell(name, None)} does not apply to `{self.by}`", help=help)
        return self

    def rank(self, fits: Mapping[str, Fitted], seed: int | None, progress: Progress) -> Comparison:
        if self.by != "kfold":
            return compare(fits, self.by, seed, progress)
        from specc.jobs.job import Job
        from specc.jobs.kfold import cross_validate

        folds = None if self.folds is None else whole_number(self.folds, "folds")
        job = Job(seed=seed, scheduler=self.scheduler, progress=progress)
        return cross_validate(fits, job, folds, None if self.group is None else str(self.group))
