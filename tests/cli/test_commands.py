import json
import re

import click
import pytest

from specc.cli import COMMANDS
from specc.cli import cli as group
from specc.spec import Inference
from specc.spec.validate import written_keys
from tests.fits import GROUPS


@pytest.fixture(autouse=True)
def spec(tmp_path):
    (tmp_path / "m.yaml").write_text(GROUPS)


def test_check_lists_variables_and_sends_messages_to_stderr(cli):
    done = cli("check", "m.yaml")
    assert done.status == 0
    assert re.search(r"b +prior +g \(3\) × term \(2\)", done.out)
    assert "left out" in done.err
    assert json.loads(cli("check", "m.yaml", "--json").out)["variables"][1]["shape"] == [3, 2]


def test_data_is_found_from_the_working_folder(cli, tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "m.yaml").rename(tmp_path / "specs" / "m.yaml")
    (tmp_path / "a=b.csv").write_text("g,x,y\nu,1,1\nv,2,2\n")
    assert "g (2)" in cli("check", "specs/m.yaml", "--data", "rows=a=b.csv").out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("chek m.yaml", "did you mean `check`"),
        ("m.yaml", "specc run m.yaml"),
        ("check", "SPEC"),
        ("check absent.yaml", "cannot read the spec"),
        ("check m.yaml --data rows", "TABLE=FILE"),
        ("check m.yaml --data row=x.csv", "did you mean `rows`"),
        ("check m.yaml --set spread=1 --set spread=2", "twice"),
        ("check m.yaml --set spread=-1", "positive"),
        ("graph m.yaml -o m.gif", ".svg"),
        ("compile m.yaml --backend stan", "`--backend`"),
        ("run m.yaml --chians 2", "--chains"),
        ("run m.yaml --draws many", "`--draws`: expected a whole number"),
        ("run m.yaml --keep mue", "did you mean `mu`"),
        ("run m.yaml --draws 1e9", "GB"),
        ("run m.yaml --out m.yaml/run", "cannot write"),
        ("run m.yaml --out . --force", "not empty"),
    ],
)
def test_a_mistake_exits_2_with_help_and_writes_nothing(cli, tmp_path, line, words):
    done = cli(*line.split())
    assert (done.status, done.out) == (2, "")
    assert words in done.err
    assert re.search("^error: .*^help: ", done.err, re.MULTILINE | re.DOTALL)
    assert [path.name for path in tmp_path.iterdir()] == ["m.yaml"]


def test_errors_come_as_json_too(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(GROUPS.replace("(mu, sigma)", "(mu, sigam)"))
    done = cli("check", "m.yaml", "--json")
    (error,) = json.loads(done.out)["errors"]
    assert (done.status, error["line"], error["column"]) == (2, 19, 17)


@pytest.mark.parametrize(
    ("error", "words"), [(KeyError("x"), "fault in specc"), (KeyboardInterrupt, "interr")]
)
def test_anything_else_exits_1_without_a_traceback(cli, monkeypatch, error, words):
    def fail(*arguments, **options):
        raise error

    monkeypatch.delenv("SPECC_DEBUG", raising=False)
    monkeypatch.setattr("specc.api.model.load", fail)
    done = cli("check", "m.yaml")
    assert done.status == 1
    assert words in done.err


def test_graph_draws_again_but_never_over_an_input(cli, tmp_path):
    assert [cli("graph", "m.yaml").status for _ in "12"] == [0, 0]
    assert (tmp_path / "model.png").read_bytes().startswith(b"\x89PNG")
    assert cli("graph", "m.yaml", "-o", "-").out.startswith("digraph")
    (tmp_path / "m.dot").write_text(GROUPS)
    assert cli("graph", "m.dot", "-o", "m.dot", "--force").status == 2


def test_compile_prints_or_writes_the_module(cli, tmp_path):
    source = cli("compile", "m.yaml", "--backend", "pyro").out
    write = ("compile", "m.yaml", "--backend", "pyro", "-o", "out")
    assert [cli(*write).status, cli(*write).status, cli(*write, "--force").status] == [0, 2, 0]
    assert (tmp_path / "out" / "model.py").read_text(encoding="utf-8") == source
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["data.npz", "model.py"]


def test_schema(cli):
    assert "priors" in json.loads(cli("schema").out)["properties"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_examples(cli, name):
    assert re.search(f"Examples?:\n +specc {name}", cli(name, "--help").out)


def test_run_has_a_flag_for_each_key_of_inference():
    flags = {parameter.name for parameter in group.get_command(click.Context(group), "run").params}
    assert written_keys(Inference).keys() - {"sweep"} <= flags


def test_completion(cli_process):
    words = {"COMP_WORDS": "specc run m.yaml --backend pyr", "COMP_CWORD": "4"}
    assert cli_process(_SPECC_COMPLETE="bash_complete", **words).out.split() == ["plain,pyro"]


@pytest.mark.parametrize("line", ["--help", "check m.yaml", "graph m.yaml"])
def test_light_commands_import_nothing_heavy(cli_process, line):
    done = cli_process(*line.split(), PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)", done.err))
    assert done.status == 0
    assert "click" in imported
    assert not imported & {"arviz", "matplotlib", "numba", "pandas", "pymc", "rich", "torch", "xarray"}
