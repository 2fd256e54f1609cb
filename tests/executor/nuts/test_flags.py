"""`retries` and `diagnose`."""

import numpy as np
import pytest
from scipy import stats

import specc
from tests.executor.nuts.test_several_modes import model, moments, passed

pytestmark = pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")

Y = [4.1, 3.9, 4.3]


def ring(**sections):
    """Only the squared length of `m` matters."""
    derived = {"r": "sum(m ** 2, k)", "two": "2 * y"}
    return model(
        {"m[k]": "Normal(0, 5)"}, "Normal(r, 0.5)", Y, coords={"k": 2}, deterministics=derived, **sections
    )


@pytest.mark.parametrize("retries", [0, 1, 2])
def test_retries_are_limited(retries):
    edge = model({"top": "HalfNormal(10)"}, "Uniform(0, top)", Y)
    fit = edge.fit(seed=1, cores=1, draws=150, retries=retries)
    assert not fit.diagnostics.ok and len(fit.fitted.result.retries) == retries


def test_what_a_rotation_leaves_unchanged_is_right_and_stays_the_verdict_of_a_saved_run(tmp_path):
    fit = ring(inference={"diagnose": ["r"]}).fit(seed=1, cores=1, retries=3, no_plots=True)
    grid = np.linspace(0, 10, 1000)
    exact = moments(grid, stats.expon.logpdf(grid, 0, 50) + stats.norm.logpdf(Y, grid[:, None], 0.5).sum(1))
    r = fit.fitted.values("r")
    assert (r.mean(), r.std()) == pytest.approx(exact, abs=0.025)
    assert fit.fitted.verdict.startswith("The fit passed its diagnostics for `r` alone (")

    opened = specc.load_fit(fit.save(tmp_path / "run")).fitted
    assert opened.verdict == fit.fitted.verdict and opened.result.settings.retries == 3


def test_swapped_labels_pass_on_what_the_swap_leaves_unchanged():
    y = np.random.default_rng(0).normal(np.repeat([-3, 3], [60, 40]))
    priors, derived = {"m[k]": "Normal(0, 5)", "w[k]": "Dirichlet(2)"}, {"mean": "sum(w * m, k)"}
    mixture = model(priors, "Mixture(w, Normal(m, 1))", y, coords={"k": 2}, deterministics=derived)
    assert passed(mixture, 1, diagnose="mean").values("mean").mean() == pytest.approx(y.mean(), abs=0.05)
    assert "labels" in mixture.fit(seed=1, cores=1, diagnose=["mean", "m"]).diagnostics.failures[0]


def test_modes_that_differ_in_a_named_variable_are_still_weighed():
    root = model({"a": "Normal(0, 10)"}, "Normal(a ** 2, 0.1)", Y, deterministics={"b": "a + 1"})
    assert (passed(root, 1, diagnose="b").values("b") > 0).mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.slow
def test_a_factor_model_passes_on_its_fitted_values():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 5))
    person, item = np.indices(truth.shape).reshape(2, -1)
    spec = {
        "data": {"d": {"dim": "row"}},
        "coords": {"k": 2},
        "priors": {"W[item, k]": "Normal(0, 1)", "z[person, k]": "Normal(0, 1)", "sigma": "HalfNormal(1)"},
        "deterministics": {"mu": "sum(W[item] * z[person], k)"},
        "likelihoods": {"y": "Normal(mu, sigma)"},
    }
    rows = {"person": person, "item": item, "y": rng.normal(truth.ravel(), 0.5)}
    fitted = passed(specc.load(spec, data={"d": rows}), 1, diagnose=["mu", "sigma"])
    assert fitted.values("sigma").mean() == pytest.approx(0.5, abs=0.1)
    assert np.std(fitted.values("mu").mean(axis=(0, 1)) - truth.ravel()) < 0.4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"diagnose": "rr"}, "no prior or deterministic `rr`"),
        ({"diagnose": "two"}, "`two` depends on no prior"),
        ({"diagnose": "r", "method": "map"}, "`diagnose` does not apply to the method `map`"),
        ({"retries": -1}, "`retries`"),
    ],
)
def test_bad_values_are_refused(flags, words):
    with pytest.raises(specc.SpecError, match=words):
        ring().fit(**flags)


def test_tuning_steps_count_towards_the_memory_limit():
    model = specc.load({"priors": {"z": "Normal(0, 1)"}})
    with pytest.raises(specc.SpecError, match="40,000,000 tuning steps of 1 values need"):
        model.fit(tune=10_000_000)


def test_the_command_line_takes_both(cli, tmp_path):
    text = "{coords: {k: 2}, priors: {'m[k]': 'Normal(0, 1)'}, deterministics: {r: 'sum(m, k)'}}"
    (tmp_path / "m.yaml").write_text(text)
    done = cli("run", "m.yaml", "--seed", 1, "--no-plots", "--retries", 0, "--diagnose", "r", "-o", "run")
    assert done.status == 0 and "for `r` alone" in done.out.splitlines()[-1]
    assert cli("report", "run").status == 0
    assert "--retries 0 --diagnose r" in next(tmp_path.rglob("*.html")).read_text(encoding="utf-8")
