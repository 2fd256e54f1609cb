"""What can be checked in the manual without fitting anything. `pages.py` gives the rules."""

import re
import shutil
from urllib.parse import unquote, urlsplit

import click
import pytest
import yaml

import specc
from specc.cli import cli
from specc.spec import parse_spec
from tests.docs import pages

MOST_WORDS = 26_000  # as `wc -w` counts them; a new feature must make room for itself

every_page = pytest.mark.parametrize("page", pages.PAGES, ids=pages.name)


@every_page
def test_no_example_escapes_being_run(page):
    for block in pages.blocks(page):
        assert block.language in pages.LANGUAGES, f"{block.place}: name the block's language"
        if block.language in ("sh", "console"):
            pages.commands(block)
        if block.language == "text":
            assert not re.search(r"^(\$ )?specc ", block.text, re.MULTILINE), f"{block.place}: use `sh`"


@every_page
def test_specs_load(page, tmp_path):
    # A page may stand in a checkout, or where `specc init --example` has copied the data out.
    shutil.copytree(pages.ROOT / "specs", tmp_path / "specs")
    shutil.copytree(pages.ROOT / "specs" / "data", tmp_path / "data")
    for block in pages.blocks(page):
        if block.language == "yaml":
            assert parse_spec(block.text, block.place)
            if {"data", "likelihoods"} <= yaml.safe_load(block.text).keys():
                path = tmp_path / (block.file or "model.yaml")
                path.write_text(block.text, encoding="utf-8")
                assert specc.load(path).source("pymc")


@every_page
def test_commands_in_the_prose_have_real_flags(page):
    for code in pages.inline(page, "code_inline"):
        if named := re.match(r"specc ([a-z]+)", code.content):
            context = click.Context(cli)
            command = cli.get_command(context, named[1])
            assert command, code.content
            flags = {flag for each in command.get_params(context) for flag in each.opts + each.secondary_opts}
            assert set(re.findall(r" (--?[a-z][a-z-]*)", code.content)) <= flags, code.content


@every_page
def test_links_and_images_resolve(page):
    for token in pages.inline(page, "link_open", "image"):
        link = urlsplit(token.attrGet("href") or token.attrGet("src"))
        if not link.scheme:
            target = page.parent / unquote(link.path) if link.path else page
            assert target.exists(), link.path
            assert not link.fragment or unquote(link.fragment) in pages.anchors(target), link.geturl()


def test_the_manual_stays_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages.PAGES) <= MOST_WORDS
