"""Follows each page from top to bottom, in a folder that holds a copy of `specs/`."""

import re
import shutil

import pytest
import yaml

from tests.docs import monte_carlo, pages

USES_PYRO = re.compile(r"(from|import|--backend) pyro|--backends|to_pyro\(|\"pyro\"")
NUMBERS_ARE_CHECKED = {"README", "tutorial"}


def runnable():
    for page in pages.PAGES:
        if blocks := [block for block in pages.blocks(page) if block.language != "text"]:
            uses_pyro = any(USES_PYRO.search(block.text) for block in blocks)
            yield pytest.param(page, id=pages.name(page), marks=[pytest.mark.pyro] * uses_pyro)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
@pytest.mark.parametrize("page", list(runnable()))
def test_the_examples_run(page, cli, tmp_path):
    shutil.copytree(pages.ROOT / "specs", tmp_path / "specs")
    names = {}
    for block in pages.blocks(page):
        if block.language == "yaml" and block.file:
            save(block)
        elif block.language == "python":
            exec(compile(block.text, block.place, "exec"), names)
        elif block.language in ("sh", "console"):
            for command in pages.commands(block):
                run(command, block, cli, pages.name(page) in NUMBERS_ARE_CHECKED)


def save(block):
    if block.file.exists():
        written = block.file.read_text(encoding="utf-8")
        assert yaml.safe_load(block.text) == yaml.safe_load(written), f"{block.place} is not {block.file}"
    else:
        block.file.write_text(block.text, encoding="utf-8")


def run(command, block, cli, check_numbers):
    done = cli(*command.arguments)
    output = f"{done.out}\n{done.err}"
    context = f"{block.place}: specc {' '.join(command.arguments)}\n{output}"
    assert done.status == command.status, context
    assert not_printed(command.shown, output) == [], context
    if check_numbers:
        assert monte_carlo.disagreements(command.shown, output) == [], context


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
