import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec

import pytest


def pytest_configure(config):
    """One compile cache for all tests and their subprocesses, apart from the user's own."""
    if not os.environ.get("SPECC_CACHE_DIR"):
        folder = os.environ["SPECC_CACHE_DIR"] = tempfile.mkdtemp(prefix="specc-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_collection_modifyitems(items):
    if not (find_spec("torch") and find_spec("pyro")):
        for item in items:
            if item.get_closest_marker("pyro"):
                item.add_marker(pytest.mark.skip(reason="needs the `pyro` extra"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `specc ...` in this process, with `tmp_path` as the working folder."""
    from specc.cli import invoke

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = invoke(list(map(str, arguments)))
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def cli_process(tmp_path):
    """Runs `specc ...` as a process of its own, in `tmp_path`. Keywords are environment variables."""

    def call(*arguments, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "specc", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    return call
