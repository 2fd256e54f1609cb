import numpy as np
import pytest

from specc import SpecError
from specc.api.options import as_flag, check_size, resolve
from specc.executor.settings import Settings
from specc.spec import parse_spec
from tests.fits import GROUPS, lowered


def options(section="{}", **flags):
    return resolve(parse_spec(f"{GROUPS}inference: {section}").inference, flags)


def test_a_flag_beats_the_spec_which_beats_the_default():
    assert options().settings == Settings()
    chosen = options("{chains: 2, tune: 50, no_plots: true}", chains=np.int64(3), tune=None, no_optimize=True)
    assert chosen.settings == Settings(chains=3, tune=50, optimize=False)
    assert not chosen.plots


def test_text_and_python_values_read_alike():
    assert options(draws="2e3", target_accept="0.9", keep="mu") == options(
        draws=2000, target_accept=0.9, keep=["mu"]
    )


def test_the_specs_defaults_for_other_methods_and_backends_are_set_aside():
    section = "{backend: pyro, device: cuda, tune: 50, steps: 10}"
    assert options(section, method="svi", backend="pymc").settings == Settings(method="svi", steps=10)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"chains": 0}, "`chains`: expected a whole number.*, but found `0`"),
        ({"draws": True}, "found `True`"),
        ({"seed": -1}, "found `-1`"),
        ({"target_accept": 95}, "between 0 and 1"),
        ({"learning_rate": float("nan")}, "a positive number"),
        ({"backend": "pymc3"}, "did you mean `pymc`"),
        ({"chain": 2}, "did you mean `chains`"),
        ({"out": "here"}, "fit.save"),
        ({"steps": 10}, "`steps` does not apply to the method `nuts`"),
        ({"method": "map", "draws": 10}, "`draws` does not apply"),
        ({"device": "cuda"}, "needs the Pyro backend"),
        ({"method": "svi", "guide": "lowrank"}, "needs the Pyro backend"),
    ],
)
def test_wrong_flags_are_refused(flags, words):
    with pytest.raises(SpecError, match=words):
        options(**flags)


def test_errors_spell_flags_as_they_were_given():
    with pytest.raises(SpecError, match=r"(?s)`--learning-rate` does not.*`--method svi`"):
        resolve(parse_spec(GROUPS).inference, {"learning_rate": "0.1"}, as_flag)


def test_draws_past_the_memory_limit_are_refused(monkeypatch):
    with pytest.raises(SpecError, match="over the limit of 8 GB"):
        check_size(lowered(), options(draws=10**7))
    monkeypatch.setenv("SPECC_MAX_MEMORY_GB", "100")
    monkeypatch.setattr("specc.storage.check_room", lambda *_: None)
    check_size(lowered(), options(draws=10**7))
    with pytest.raises(SpecError, match="limit of 1,000"):
        check_size(lowered(), options(chains=10**5, draws=1))


@pytest.mark.parametrize(
    ("entry", "flags", "cause"),
    [
        ("constants: {k: 1}", ["run", "--set", "k=2024-01-01"], "a date"),
        ("inference: {draws: 2 * 500}", ["check"], "an expression"),
        ("constants: {k: 1}", ["run", "--set", "k=1/3"], "an expression"),
        ("constants: {k: 1}", ["run", "--sweep", "k=1,2**4"], "an expression"),
        ("", ["run", "--draws", "2*500"], "an expression"),
        ("", ["simulate", "--at", "a=log(2)"], "an expression"),
    ],
)
def test_what_stands_in_place_of_a_number_is_named(cli, tmp_path, entry, flags, cause):
    (tmp_path / "m.yaml").write_text(f"priors:\n  a: Normal(0, 1)\n{entry}")
    assert f"help: that is {cause}" in cli(flags[0], "m.yaml", *flags[1:]).err
