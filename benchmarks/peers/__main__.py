"""A peer's process: `python -m benchmarks.peers JOB`. It answers each line of JSON with one."""

import json
import sys
import time
import timeit

import numpy as np

from benchmarks.peers import tables
from benchmarks.peers.engines import ENGINES, Job


def sample(engine, variant, seed, path):
    started = time.perf_counter()
    draws = engine.sample(variant, seed)
    seconds = time.perf_counter() - started
    np.savez(path, **{name: draws[name] for name in engine.job.priors})
    return seconds


def gradient(engine):
    return min(timeit.repeat(engine.gradient(), number=1, repeat=15))


def main():
    # Whatever the libraries print must not be taken for an answer.
    answers, sys.stdout = sys.stdout, sys.stderr
    job = Job(**json.loads(sys.argv[1]))
    engine = ENGINES[job.family](job, tables.read(job.name, job.tables))
    print(json.dumps("ready"), file=answers, flush=True)
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        seconds = {"sample": sample, "gradient": gradient}[action](engine, *arguments)
        print(json.dumps(seconds), file=answers, flush=True)


if __name__ == "__main__":
    main()
