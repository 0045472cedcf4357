"""`UPDATE=1` rewrites the table."""

import os

import click

from snapctl.cli.run import run
from tests.docs.markdown import ROOT

PAGE = ROOT / "docs" / "flags.md"
HEAD = "| Flag | Default | Meaning |\n|---|---|---|\n"


def test_the_page_lists_each_flag_as_the_code_has_it():
    options = [each for each in run.make_context("run", []).command.params if isinstance(each, click.Option)]
    rows = ""
    for option in options:
        if not option.hidden:
            default = option.default if isinstance(option.default, str | int | float) and not option.is_flag else ""
            shown = f"`{str(default).lower() if isinstance(default, bool) else default}`" if default != "" else ""
            rows += f"| `{option.opts[0]}` | {shown} | {option.help} |\n"
    text = PAGE.read_text().partition(HEAD)[0]
    if os.environ.get("UPDATE"):
        PAGE.write_text(text + HEAD + rows)
    assert PAGE.read_text() == text + HEAD + rows
    assert [option.opts[0] for option in options if option.hidden and f"`{option.opts[0]}`" not in text] == []
