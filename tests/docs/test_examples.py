"""Follows each page from top to bottom, in a folder that holds a copy of `specs/`."""

import re
import shutil
from importlib.util import find_spec

import pytest
import yaml

from tests.docs import pages

HAS_PYRO = bool(find_spec("torch") and find_spec("pyro"))
RUNNABLE = [page for page in pages.PAGES if any(block.language != "text" for block in pages.blocks(page))]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
@pytest.mark.parametrize("page", RUNNABLE, ids=pages.name)
def test_the_examples_run(page, cli, tmp_path):
    shutil.copytree(pages.ROOT / "specs", tmp_path / "specs")
    names, left_out = {}, []
    for block in pages.blocks(page):
        if block.language == "yaml" and block.file:
            save(block)
        elif block.language == "python":
            if HAS_PYRO or not re.search(r"(from|import) pyro|to_pyro\(|\"pyro\"", block.text):
                exec(compile(block.text, block.place, "exec"), names)
            else:
                left_out.append(block.place)
        elif block.language in ("sh", "console"):
            left_out += [block.place for command in pages.commands(block) if not run(command, block, cli)]
    if left_out:
        pytest.skip(f"the rest ran, but these need the `pyro` extra: {', '.join(left_out)}")


def save(block):
    if block.file.exists():
        written = block.file.read_text(encoding="utf-8")
        assert yaml.safe_load(block.text) == yaml.safe_load(written), f"{block.place} is not {block.file}"
    else:
        block.file.write_text(block.text, encoding="utf-8")


def run(command, block, cli):
    """Whether it could be run as shown. Without Pyro, PyMC makes the fits that later commands need."""
    arguments = command.arguments
    if not HAS_PYRO:
        if "--backends" in arguments:
            return False
        arguments = ["pymc" if word == "pyro" else word for word in arguments]
    done = cli(*arguments)
    output = f"{done.out}\n{done.err}"
    context = f"{block.place}: specc {' '.join(arguments)}\n{output}"
    assert done.status == command.status, context
    assert not_printed(command.shown, output) == [], context
    return arguments == command.arguments


def not_printed(shown, output):
    printed = wording(output)
    return [part for line in shown for part in line.split("…") if wording(part) not in printed]


def wording(text):
    """The text without what a seed, a version or the width of a column may change."""
    return " ".join(re.sub(r"-?\d+([.,]\d+)*(e[+-]\d+)?", "0", text).split())


def test_shown_output_may_differ_only_in_numbers_and_spacing():
    output = "b[1]   -1.5e-03  4,000\nThe fit passed (R-hat 1.002)."
    assert not_printed(["b[1] 2.25 3,418", "…", "The fit … (R-hat 1.01)."], output) == []
    assert not_printed(["b[1] 2.25 3,418 7", "The fit FAILED"], output) == [
        "b[1] 2.25 3,418 7",
        "The fit FAILED",
    ]
