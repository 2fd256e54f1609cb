"""The one way to run many fits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from specc.errors import Problem
from specc.executor.progress import SILENT, Progress
from specc.jobs.cluster import on_cluster
from specc.jobs.local import on_this_machine
from specc.jobs.store import Store, open_store
from specc.jobs.work import Failure, Outcome, Work


@dataclass(frozen=True, kw_only=True)
class Job:
    """How work is run. Only the seed has a bearing on the results."""

    seed: int | None = None
    cores: int | None = None  # of this machine
    scheduler: str | None = None  # the address of a Dask scheduler
    progress: Progress = SILENT


@dataclass(frozen=True)
class Finished:
    """Pieces are read from disk one at a time, so that many large fits need the memory of one."""

    store: Store
    failures: dict[int, Failure]

    @property
    def seed(self) -> int:
        return self.store.seed

    def __getitem__(self, number: int) -> Outcome:
        lost = Failure((Problem("its result was removed from the cache"),))
        return self.failures.get(number) or self.store.get(number) or lost


@contextmanager
def run_job(work: Work, job: Job, stage: str) -> Iterator[Finished]:
    """Does the pieces that no interrupted job has left. They are kept until the block ends well."""
    with open_store(work, job.seed) as store:
        waiting = [number for number in range(len(work)) if store.get(number) is None]
        done, failures = len(work) - len(waiting), {}
        if done:
            job.progress.say(f"resuming: {done:,} of {len(work):,} fits were already done")
        job.progress.stage(stage, len(work))
        job.progress.advance(done)
        if job.scheduler is None:
            outcomes = on_this_machine(work, waiting, store.seed, job.cores)
        else:
            outcomes = on_cluster(work, waiting, store.seed, job.scheduler, job.progress)
        with closing(outcomes):
            for count, (number, outcome) in enumerate(outcomes, done + 1):
                if isinstance(outcome, Failure):
                    failures[number] = outcome
                else:
                    store.put(number, outcome)
                job.progress.advance(count)
        yield Finished(store, failures)
