import pytest

from specc import threads


@pytest.mark.parametrize("size", [0, 2, 3, 100])
def test_runs_cover_every_place_in_order(size):
    runs = threads.in_runs(lambda run: range(run.start, run.stop), size, 3)
    assert [place for run in runs for place in run] == list(range(size))


def test_work_stays_close_to_its_reader(monkeypatch):
    monkeypatch.setattr(threads, "analysis_threads", lambda: 2)
    begun = []
    runs = threads.in_runs(begun.append, 1_000, 1)
    next(runs)
    runs.close()
    assert len(begun) == 5
