"""The manual, as blocks and links. A fence's language says what is done with the block:

- `sh`: each `specc` line is run. It must exit with 0, or with N after the comment `# exits with N`.
  The only other lines allowed are those of `SET_UP`, which install and build, and are not run.
- `console`: the same after `$ `. The lines below a command must be in its output, but for their numbers;
  `…` stands for anything. In the README and the tutorial, `monte_carlo.py` checks the numbers too.
- `python`: run, with the names of the page's earlier blocks.
- `yaml`: parsed as sections of a spec, and loaded if it has `data` and `likelihoods`. A first line such as
  `# model.yaml` saves it there; if that file exists, the block must say the same.
- `text`: only shown, so it may hold no `specc` command.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LANGUAGES = {"sh", "console", "python", "yaml", "text"}
SET_UP = re.compile(r"(pip|python3? -m (pip|venv)|make|git|cd|source|\.|\.ci/run)( |$)")


@dataclass
class Block:
    place: str
    language: str
    text: str

    @property
    def file(self):
        named = re.match(r"# (\S+\.yaml)\n", self.text)
        return named and Path(named[1])


@dataclass
class Command:
    arguments: list[str]
    status: int
    shown: list[str]


def name(page):
    return page.stem


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found = (token for token in tokens(page) if token.type in ("fence", "code_block"))
    return [Block(f"{page.name}:{token.map[0] + 1}", token.info, token.content) for token in found]


def inline(page, *types):
    return [child for token in tokens(page) for child in token.children or () if child.type in types]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(block):
    text = block.text.replace("\\\n", " ")
    parts = (
        re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if block.language == "console" else text.split("\n")
    )
    assert parts, f"{block.place}: output without its command belongs in a `text` block"
    found = []
    for line, *shown in (part.split("\n") for part in parts):
        words = shlex.split(line, comments=True)
        if words[:1] == ["specc"]:
            status = re.search(r"# exits with (\d)", line)
            found.append(Command(words[1:], int(status[1]) if status else 0, shown))
        elif words:
            assert SET_UP.match(line), f"{block.place}: `{line}` is neither specc nor part of setting up"
    return found
