"""Running one checkout of specc, with one compile cache."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.processes import LONGEST, Timing, timed

ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}


def caches_in(folder: Path) -> dict[str, str]:
    return {
        "PYTENSOR_FLAGS": f"base_compiledir={(folder / 'pytensor').as_posix()}",
        "NUMBA_CACHE_DIR": str(folder / "numba"),
        "JAX_COMPILATION_CACHE_DIR": str(folder / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


@dataclass(frozen=True)
class Checkout:
    root: Path  # holds the package
    cache: Path  # specc's, PyTensor's and numba's
    limit: float = LONGEST  # seconds, for one process

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self.root), os.environ.get("PYTHONPATH")])),
            "SPECC_CACHE_DIR": str(self.cache),
            **caches_in(self.cache),
        }

    def specc(self, *arguments: object, memory: bool = False) -> Timing:
        """The installed command. Status 3 is a fit that failed its diagnostics, which its row records."""
        command = shutil.which("specc", path=sysconfig.get_path("scripts")) or "specc"
        return timed([command, *arguments], self.environment, self.limit, memory=memory, statuses=(0, 3))

    def warm_specc(self, *arguments: object, memory: bool = False) -> Timing:
        """A run that added to the cache was not warm, so it is repeated."""
        before = self.cached_files()
        timing = self.specc(*arguments, memory=memory)
        return self.specc(*arguments, memory=memory) if self.cached_files() - before else timing

    def python(self, *arguments: object, memory: bool = False, one_blas_thread: bool = False) -> Timing:
        environment = self.environment | (ONE_BLAS_THREAD if one_blas_thread else {})
        # Without -P, the specc in the working folder would be imported in place of this one.
        return timed([sys.executable, "-P", *arguments], environment, self.limit, memory=memory)

    def within(self, limit: float) -> Checkout:
        return replace(self, limit=limit)

    def with_cache(self, name: str) -> Checkout:
        return replace(self, cache=self.cache.with_name(name))

    def emptied(self) -> Checkout:
        if self.cache.exists():
            shutil.rmtree(self.cache)
        return self

    def with_empty_cache(self) -> Checkout:
        return self.with_cache("empty").emptied()

    def cached_files(self) -> set[Path]:
        return {path for path in self.cache.rglob("*") if path.is_file() and path.suffix != ".lock"}
