"""The wheel, installed apart from the checkout. Its dependencies are those of the running Python."""

import os
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PIP = (sys.executable, "-m", "pip")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True, timeout=300)
    (path,) = folder.glob("specc-*-py3-none-any.whl")
    return path


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run(
        [*PIP, "install", "--no-deps", "--no-index", "--target", folder, wheel], check=True, timeout=300
    )
    return folder


@pytest.fixture
def outside(site, tmp_path):
    """Runs a program in an empty folder, with the installed copy first on Python's path."""

    def call(*arguments):
        return subprocess.run(
            arguments,
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    return call


def files(folder, inside):
    found = (
        path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )
    return {f"{inside}/{path.relative_to(ROOT / folder).as_posix()}" for path in found}


def test_it_holds_the_package_the_templates_and_the_examples_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    expected = files("specc", "specc") | files("templates", "specc/templates") | files("specs", "specc/specs")
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert {"specc/py.typed", "specc/specs/attendance.yaml", "specc/specs/data/records.csv"} <= names
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


def test_the_installed_copy_is_the_one_in_use(outside, site):
    code = "import specc.resources as r; print(r.__file__, r.TEMPLATES, r.EXAMPLES, sep='\\n')"
    paths = outside(sys.executable, "-c", code).stdout.splitlines()
    assert [Path(path).parent for path in paths] == [site / "specc"] * 3


def test_the_installed_command_fits_an_example_with_its_pictures(outside, site, tmp_path):
    (program,) = (site / "bin").glob("specc*")
    assert outside(program, "init", "--example", "attendance").returncode == 0
    done = outside(program, "run", "attendance.yaml", "--seed", "1")
    assert done.returncode == 0, done.stderr
    assert "passed its diagnostics" in done.stdout
    run = tmp_path / "runs" / "attendance-001"
    assert "\nb_P[1]," in (run / "summary.csv").read_text(encoding="utf-8")
    for picture in ("model.png", "forest.png"):
        assert (run / picture).read_bytes().startswith(b"\x89PNG")


def test_without_the_extra_pyro_names_the_install_line(outside):
    # `None` in `sys.modules` makes a package look absent, also where the tests have it.
    code = "import sys; sys.modules.update(pyro=None, torch=None); from specc.cli import main; main()"
    assert outside(sys.executable, "-c", code, "init", "--example", "attendance").returncode == 0
    done = outside(sys.executable, "-c", code, "run", "attendance.yaml", "--backend", "pyro")
    assert done.returncode == 2
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    named = shlex.split(done.stderr.partition("pip install")[2])
    assert set(map(Requirement, named)) == set(map(Requirement, project["optional-dependencies"]["pyro"]))
    assert "Traceback" not in done.stderr
