import json

import numpy as np
import pytest

import specc
from specc.jobs import refine
from specc.jobs.values import read_values
from specc.spec import parse_spec
from tests.fits import made_up
from tests.jobs.toys import MEAN, Y, mean_posterior

QUICK = ("--no-plots", "--cores", 1)


def runs(folder):
    return sorted(path.parent.name for path in folder.glob("*/run.json"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1..3", "1 2 3"), ("0.1, 1e3,10", "0.1 1e3 10"), ("-1 .. 1,5", "-1 0 1 5"), ("7", "7")],
)
def test_values_are_ranges_and_lists(text, expected):
    assert read_values(f"spread={text}", parse_spec(MEAN)).texts == tuple(expected.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sweep", "spred=1..3"], "did you mean `spread`"),
        (["--sweep", "spread"], "a constant and its values"),
        (["--sweep", "spread=3..1"], "write 1..3"),
        (["--sweep", "spread=0.5..2"], "range of whole numbers"),
        (["--sweep", "spread=1,,2"], "an empty value"),
        (["--sweep", "spread=1,../x"], "takes numbers"),
        (["--sweep", "spread=1,1.0"], "twice"),
        (["--sweep", "spread=1..999999999999"], "limit of 1,000"),
        (["--sweep", "spread=-2,-1"], "must be"),
        (["--sweep", "spread=1,2", "--set", "spread=3"], "both give `spread`"),
        (["--scheduler", "tcp://127.0.0.1:0"], "needs `--sweep`"),
    ],
)
def test_a_wrong_sweep_is_refused_and_writes_nothing(cli, mean_spec, tmp_path, arguments, words):
    done = cli("run", mean_spec, *arguments)
    assert (done.status, words in done.err) == (2, True)
    assert list(tmp_path.iterdir()) == [mean_spec]


def test_each_member_is_the_run_that_set_would_give(mean_spec, tmp_path):
    sweep = specc.load(mean_spec).fit(sweep={"spread": np.array([0.1, 5])}, seed=3)
    assert list(sweep) == list(sweep.summary().index) == ["spread=0.1", "spread=5.0"]
    for spread in (0.1, 5):
        draws, (mean, sd) = sweep[spread].posterior["m"].values, mean_posterior(Y, spread)
        assert (draws.mean(), draws.std()) == pytest.approx((mean, sd), abs=0.1 * sd)
    alone = specc.load(mean_spec, constants={"spread": 5}).fit(seed=3)
    assert alone.posterior.equals(sweep["spread=5.0"].posterior)
    assert runs(sweep.save(tmp_path / "saved", plots=False)) == list(sweep)
    assert set(specc.compare(sweep).index) == set(sweep)


def test_it_goes_on_past_a_member_that_fails(cli, mean_spec, tmp_path):
    done = cli("run", mean_spec, "--sweep", "spread=1,-1,2", "--json", *QUICK)
    result = json.loads(done.out)
    assert (done.status, [run["ok"] for run in result["runs"]]) == (2, [True, False, True])
    assert "at spread=-1, " in done.err
    assert runs(tmp_path / "runs" / "mean-001") == ["spread=1", "spread=2"]
    assert specc.load_fit(result["runs"][2]["folder"]).settings.seed == result["seed"]
    short = cli("run", mean_spec, "--sweep", "spread=1,2", "--draws", 20, "--tune", 200, *QUICK)
    assert (short.status, short.out.splitlines()[-1]) == (3, "2 of 2 FAILED.")


def test_a_member_that_failed_is_named_until_the_sweep_is_replaced(cli, mean_spec, tmp_path):
    def run(values):
        return cli("run", mean_spec, "--sweep", f"spread={values}", "-o", "out", "--force", *QUICK)

    def told(*command):
        done = cli(*command)
        return done.out + done.err

    with pytest.warns(specc.DiagnosticsWarning):
        sweep = specc.load(mean_spec).fit(sweep="spread=1,-1,2", seed=1, cores=1)
    sweep.save("out", plots=False)
    assert f"`spread=-1` is left out: {sweep.failures['spread=-1']}" in told("compare", "out")
    run("1,-2,2")
    for text in (told("compare", "out"), told("predict", "out", "--average", "loo")):
        assert "`spread=-2` is left out" in text and "spread=-1" not in text
    run("1,2")
    assert "left out" not in told("compare", "out")
    (mine := tmp_path / "out" / "failed-members.json").write_text("mine")
    assert "is in the way" in run("1,2").err and mine.read_text() == "mine"


def test_the_spec_may_ask_for_it(cli, mean_spec, tmp_path):
    mean_spec.write_text(MEAN + "inference: {sweep: {spread: [1, 2]}, seed: 1}")
    assert cli("run", mean_spec, "-o", "all", *QUICK).status == 0
    assert runs(tmp_path / "all") == ["spread=1", "spread=2"]
    cli("run", mean_spec, "--set", "spread=2", "-o", "one", *QUICK)
    summaries = (tmp_path / folder / "summary.csv" for folder in ("one", "all/spread=2"))
    assert len({path.read_text() for path in summaries}) == 1
    assert isinstance(specc.load(mean_spec).fit(sweep=False), specc.Fit)


def test_force_replaces_only_what_specc_wrote(cli, mean_spec, tmp_path):
    def run(values, *flags):
        return cli("run", mean_spec, "--sweep", f"spread={values}", "-o", "out", *QUICK, *flags)

    (out := tmp_path / "out").mkdir()
    (out / "notes.txt").write_text("mine")
    assert "is not empty" in run("1", "--force").err
    (out / "notes.txt").unlink()
    cli("run", mean_spec, "-o", "out", *QUICK)
    assert "holds an earlier run" in run("1..3").err
    run("1..3", "--force")
    assert sorted(path.name for path in out.iterdir()) == runs(out) == ["spread=1", "spread=2", "spread=3"]
    for mine in (out / "notes.txt", out / "spread=1" / "notes.txt", out / "spread=3" / "notes.txt"):
        mine.write_text("mine")
    assert "holds an earlier sweep" in run("3,4").err
    run("3,4", "--force", "--seed", 8)
    assert runs(out) == ["spread=3", "spread=4"]
    assert specc.load_fit(out / "spread=3").settings.seed == 8
    assert len(list(out.rglob("notes.txt"))) == 3
    assert not (out / "spread=2").exists()


def test_an_interrupted_sweep_resumes_unless_the_data_changed(cli, mean_spec, tmp_path, monkeypatch):
    fitted, real = [], refine.fit

    def fit(model, settings, progress):
        fitted.append(settings.seed)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return real(model, settings, progress)

    def run(file):
        return cli("run", mean_spec, "--sweep", "spread=1..3", "--data", f"rows={file}", *QUICK)

    monkeypatch.setattr(refine, "fit", fit)
    (table := tmp_path / "rows.csv").write_text("y\n1\n2\n4\n")
    assert run(table).status == 1
    assert not (tmp_path / "runs").exists()
    table.write_text("y\n1\n2\n5\n")
    assert "resuming" not in run(table).err
    table.write_text("y\n1\n2\n4\n")
    assert "resuming: 2 of 3" in run(table).err
    assert fitted == [fitted[0]] * 3 + [fitted[3]] * 3 + [fitted[0]]


def test_members_are_fitted_to_the_rows_that_they_share(mean_spec, monkeypatch):
    mean_spec.write_text(MEAN.replace("Normal(m, 1)", "Normal(m * lag(y, spread), 1)"))
    seen = []

    def fit(model, settings, progress):
        seen.append(model.likelihoods[0].rows.tolist())
        return made_up(specc.load(mean_spec).lowered).result

    monkeypatch.setattr(refine, "fit", fit)
    sweep = specc.load(mean_spec).fit(sweep="spread=1,3", cores=1)
    kept = [each.fitted.model.likelihoods[0].rows.tolist() for each in sweep.values()]
    assert seen == kept == [list(range(3, 12))] * 2
