"""Draws in files. The limits are lowered, so that small arrays count as large."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas
import pytest

import specc
from specc import storage
from specc.api.options import as_flag, check_size, resolve

SPEC = {
    "data": {"rows": {}},
    "coords": {"term": ["intercept", "slope"]},
    "priors": {"a": "Normal(0, 1)", "s": "HalfNormal(1)", "u[g, term]": "Normal(0, s)"},
    "deterministics": {"level": 'a + u[:, "intercept"]'},
    "likelihoods": {"y": 'Poisson(exp(level[g] + u[g, "slope"] * x))'},
}
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def lower_limits(monkeypatch):
    monkeypatch.setattr(storage, "MOST_IN_MEMORY", 1_000)
    monkeypatch.setattr(storage, "PIECE", 20_000)
    monkeypatch.setattr(storage, "_DIRECT_TAKES", 1)
    monkeypatch.setattr("specc.analysis.pointwise._SMALL", 5)
    monkeypatch.setattr("specc.analysis.predictive.narrowing.SMALL", 1_000)


def model():
    rng = np.random.default_rng(0)
    rows = {"g": np.arange(90) % 15, "x": rng.normal(size=90), "y": rng.poisson(2, 90)}
    return specc.load(SPEC, data={"rows": rows})


@pytest.mark.parametrize("axis", [1, 2])
def test_every_way_of_reading_gives_numpys_values(monkeypatch, axis):
    lower_limits(monkeypatch)
    expected = np.random.default_rng(0).normal(size=(5, 700, 6))
    values = storage.allocate(expected.shape)
    for piece in storage.pieces(values):
        values[piece] = expected[piece]
    assert storage.is_mapped(values[1:].T) and not storage.is_mapped(storage.read(values))
    np.testing.assert_array_equal(storage.read(values[:, ::3, 2]), expected[:, ::3, 2])
    np.testing.assert_array_equal(storage.pick(values, np.array([4, 1, 1])), expected[[4, 1, 1]])
    slabs = [slab for _, slab in storage.slabs(values, axis)]
    np.testing.assert_array_equal(np.concatenate(slabs, axis), expected)
    for at in ([4, 0], [5, 5, 1], [-1], []):
        for view in (slice(None), slice(2)):
            found = storage.take(values[view], np.array(at, int), axis)
            np.testing.assert_array_equal(found, expected[view].take(at, axis))


@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
def test_a_fit_in_files_is_the_fit_in_memory(monkeypatch, tmp_path):
    def answers(fit):
        new = {"rows": {"g": [3, 99, 0], "x": [1.0, 0.0, -1.0]}}
        tables = (fit.summary(), fit.predict(seed=1), fit.predict(new, seed=1))
        return [*(each.select_dtypes("number") for each in tables), fit.loo(no_refit=True).pointwise]

    options = {"seed": 1, "draws": 150, "retries": 0}
    plain = model().fit(**options)
    expected = answers(plain)
    lower_limits(monkeypatch)
    fit = model().fit(**options)
    reloaded = specc.load_fit(fit.save(tmp_path / "run", plots=False))
    for each in (fit, reloaded):
        assert storage.is_mapped(each.fitted.result.draws["u"])
        assert each.diagnostics == plain.diagnostics and each.posterior.identical(plain.posterior)
        for found, wanted in zip(answers(each), expected, strict=True):
            np.testing.assert_allclose(pandas.DataFrame(found), pandas.DataFrame(wanted), rtol=1e-9)
        with pytest.raises(ValueError, match="read-only"):
            each.posterior["u"].values[0] = 0


@pytest.mark.parametrize(
    ("prior", "likelihood", "options"),
    [
        ("Gamma(2, 1)", "Poisson(u[g])", {}),
        ("Normal(0, 1)", "Normal(u[g], 1)", {}),
        ("StudentT(3, 2, 30)", "Normal(u[g], 1)", {}),
        ("Normal(0, 1)", "Normal(u[g], 1)", {"method": "laplace", "draws": 1_100}),
    ],
)
def test_other_methods_give_the_same_draws_in_files(monkeypatch, prior, likelihood, options):
    spec = {"data": {"rows": {}}, "priors": {"u[g]": prior}, "likelihoods": {"y": likelihood}}
    other = specc.load(spec, data={"rows": {"g": np.arange(12) % 4, "y": np.arange(12) % 5}})
    expected = other.fit(seed=1, **options).fitted.draws["u"]
    lower_limits(monkeypatch)
    found = other.fit(seed=1, **options).fitted.draws["u"]
    assert storage.is_mapped(found)
    np.testing.assert_allclose(found, expected)


def test_too_little_disk_is_refused_before_sampling(monkeypatch, tmp_path):
    """Points and draws take 2.5 GB each, and a saved run as much again."""
    large, usage = model(), shutil.disk_usage(tmp_path)
    options = resolve(large.lowered.spec.inference, {"draws": 2_500_000}, as_flag)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4 * 10**9))
    with pytest.raises(specc.SpecError, match=r"(?s)need 6\.3 GB of disk space.*4\.0 GB free.*TMPDIR"):
        large.fit(draws=2_500_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=9 * 10**9))
    check_size(large.lowered, options)
    with pytest.raises(specc.SpecError, match="--out"):
        check_size(large.lowered, options, Path(storage.folder_with_room(0)))


@linux
def test_a_folder_in_memory_is_passed_over(monkeypatch):
    if " /dev/shm tmpfs " not in Path("/proc/mounts").read_text():
        pytest.skip("no such folder")
    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    assert storage.folder_with_room(0) != "/dev/shm"


PASS = """
import os, sys
from specc import storage
def resident():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
storage.PIECE, before = 2**21, resident()
values = storage.allocate((2, 500, 20_000))
for piece in storage.pieces(values):
    values[piece] = 1
total = sum(slab.sum() for _, slab in storage.slabs(values[..., :1000], 2))
print(total, (resident() - before) // 1000, len(os.listdir(storage.folder_with_room(0))))
"""


@linux
def test_a_pass_over_160_megabytes_holds_few_and_leaves_no_file(tmp_path):
    if not storage._is_on_disk(str(tmp_path)):
        pytest.skip("the tests' folder is in memory")
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PASS], env=environment, capture_output=True, check=True)
    total, megabytes, files = map(float, done.stdout.split())
    assert total == 10**6 and megabytes < 40 and not files
