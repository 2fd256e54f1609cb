import json
from functools import partial

from benchmarks.bench import RESULTS, Bench


def test_results_of_an_older_format_are_measured_again(tmp_path):
    old = {"section": "", "workload": "ark", "program": "specc", "seed": 1, "scale": 1, "ess": 9000}
    (tmp_path / RESULTS).write_text(json.dumps(old) + "\n")
    bench = Bench(tmp_path)
    assert bench.lacks("ark", "specc", 1)
    bench.add("ark", "specc", 1, {"ess": 2500})
    assert not Bench(tmp_path).lacks("ark", "specc", 1)


def test_the_baseline_and_the_units_are_measured_again_with_specc(tmp_path):
    programs = ["specc", "baseline", "python", "stanli dense"]
    for program in programs:
        Bench(tmp_path).add("ark", program, 1, {})
    again = Bench(tmp_path, redo=["specc"], programs=["specc", "stanli"])
    assert [again.lacks("ark", program, 1) for program in programs] == [True, True, True, False]


def test_the_baseline_imports_its_own_specc(tmp_path):
    (tmp_path / "earlier" / "specc").mkdir(parents=True)
    (tmp_path / "earlier" / "specc" / "__init__.py").write_text("print('the earlier one')")
    baseline = Bench(tmp_path, baseline=tmp_path / "earlier").checkouts["baseline"]
    assert baseline.python("-c", "import specc").output == "the earlier one\n"


def test_a_process_that_outlasts_its_limit_is_stopped_and_the_next_is_measured(tmp_path):
    bench = Bench(tmp_path)
    for name, code, limit in (("slow", "import time; time.sleep(600)", 0.2), ("wrong", "1 / 0", 60)):
        bench.measure(name, "specc", 1, partial(bench.ours.within(limit).python, "-c", code))
    assert [(row["status"], row.get("whole")) for row in bench.rows.values()] == [
        ("stopped", 0.2),
        ("failed", None),
    ]
