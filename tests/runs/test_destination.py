import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from specc import SpecError
from specc.runs import Destination, load_run, save_run
from tests.fits import made_up

ROOT = Path(__file__).parents[2]


def save(folder, seed=0, plots=False, **options):
    return save_run(made_up(seed=seed), Destination(folder, **options), plots=plots)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_runs_that_end_together_take_the_next_numbers(tmp_path):
    (tmp_path / "m-007").mkdir()
    together = threading.Barrier(6)

    def fill(folder):
        (folder / "run.json").touch()
        together.wait(30)

    with ThreadPoolExecutor(6) as pool:
        folders = list(pool.map(Destination(tmp_path / "m", numbered=True).write, [fill] * 6))
    assert sorted(folder.name for folder in folders) == [f"m-{number:03}" for number in range(8, 14)]


def test_an_empty_folder_is_filled_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path())
    assert load_run(".").ok


def test_force_replaces_only_what_specc_wrote(tmp_path):
    run = save(tmp_path / "run", plots=True)
    (run / "notes.txt").write_text("mine")
    (run / "data" / "extra.parquet").write_text("mine")
    with pytest.raises(SpecError, match="--force"):
        save(run, seed=1)
    save(run, seed=1, force=True)
    assert load_run(run).result.settings.seed == 1
    assert (run / "notes.txt").read_text() == (run / "data" / "extra.parquet").read_text() == "mine"
    assert not (run / "forest.png").exists()
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "summary.csv"])
def test_another_folder_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(SpecError, match="not empty"):
        Destination(tmp_path, force=True).check()


def test_a_run_that_holds_an_input_is_not_replaced(tmp_path):
    run = save(tmp_path / "run")
    with pytest.raises(SpecError, match="is an input"):
        Destination(run, force=True, inputs=[run / "spec.yaml"]).check()


def test_force_does_not_follow_a_link_out_of_the_folder(tmp_path):
    run = save(tmp_path / "run")
    (run / "data").rename(tmp_path / "elsewhere")
    (run / "data").symlink_to(tmp_path / "elsewhere", target_is_directory=True)
    with pytest.raises(SpecError, match="in the way"):
        save(run, force=True)
    assert (tmp_path / "elsewhere" / "rows.parquet").exists()


@pytest.mark.parametrize("step", [1, 2, 7, 8, 14])
def test_an_interruption_while_replacing_keeps_the_earlier_run(tmp_path, monkeypatch, step):
    run = save(tmp_path / "run")
    before, rename, calls = contents(tmp_path), Path.rename, []

    def interrupted(source, target):
        calls.append(source)
        if len(calls) == step:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(run, seed=1, force=True)
    assert contents(tmp_path) == before


FULL_DISK = """
import pathlib, resource, sys
from specc.runs import Destination, save_run
from tests.fits import made_up
for room in (100, 1_000, 5_000, 20_000, 100_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        save_run(made_up(draws=2000), Destination(pathlib.Path(sys.argv[1]), force=True), plots=False)
    except OSError as error:
        print(error.errno)
"""


def test_a_full_disk_keeps_the_earlier_run(tmp_path):
    pytest.importorskip("resource")
    run = save(tmp_path / "run")
    before = contents(tmp_path)
    done = subprocess.run([sys.executable, "-c", FULL_DISK, run], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["27"] * 5, "")
    assert contents(tmp_path) == before
