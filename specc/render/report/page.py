"""The blocks that make up a report, and its HTML. The template escapes every text but `Markup`."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import jinja2
from markupsafe import Markup

from specc.errors import SpeccError
from specc.render.text import printable
from specc.resources import TEMPLATES

Status = Literal["ok", "caution", "failed", "skipped"]


@dataclass(frozen=True)
class Text:
    text: str
    role: Literal["plain", "aside", "heading", "caution", "code"] = "plain"


@dataclass(frozen=True)
class Picture:
    content: bytes
    description: str
    type: str = "image/png"

    @property
    def address(self) -> str:
        return f"data:{self.type};base64,{b64encode(self.content).decode()}"

    @property
    def width(self) -> int | None:
        """In CSS pixels, which are 96 to the inch, where a plot has 120."""
        return int.from_bytes(self.content[16:20]) * 96 // 120 if self.type == "image/png" else None


@dataclass(frozen=True)
class Table:
    """A row of one cell runs across. The first `left` columns hold words, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1
    marked: frozenset[int] = frozenset()

    @property
    def width(self) -> int:
        """The least that it needs, in ems of a wide font: words wrap, and numbers do not."""
        columns = list(zip(self.header, *(row for row in self.rows if len(row) > 1), strict=True))
        return round(8 * self.left + sum(1.4 + 0.68 * max(map(len, cells)) for cells in columns[self.left :]))


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence[Block]


Block = Text | Picture | Table | Markup | Folded


@dataclass(frozen=True)
class Finding:
    status: Status
    text: str


@dataclass(frozen=True)
class Content:
    """`guide` says how to read the blocks. A finding is repeated under the verdict."""

    guide: str = ""
    blocks: Sequence[Block] = ()
    finding: Finding | None = None

    @classmethod
    def left_out(cls, error: SpeccError) -> Content:
        return cls(finding=Finding("skipped", f"Left out, because {error.problems[0].message}."))


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    content: Content
    member: str = ""  # of a sweep, where the section is about just one

    @classmethod
    def of(cls, key: str, title: str, build: Callable[[], Content]) -> Section:
        """Where an analysis refuses the fit, the section gives its reason."""
        try:
            return cls(key, title, build())
        except SpeccError as error:
            return cls(key, title, Content.left_out(error))


@dataclass(frozen=True)
class Page:
    title: str
    description: str
    facts: str
    verdict: Finding
    details: Sequence[str]
    sections: Sequence[Section] = field(repr=False)

    @property
    def findings(self) -> dict[str, Finding]:
        return {each.key: each.content.finding for each in self.sections if each.content.finding}

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES / "report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(prose=_prose, line=printable, kind=lambda block: type(block).__name__)
        return environment.get_template("page.html.j2").render(page=self)


def sentence(text: str) -> str:
    """A message of the command line, as a sentence of the report."""
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def _prose(text: str) -> Markup:
    """Escaped, with each name between backticks set as code."""
    parts = re.split("`([^`]+)`", printable(text, 5_000))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )
