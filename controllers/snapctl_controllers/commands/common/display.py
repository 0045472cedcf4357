"""Printing lines, tables, JSON and YAML. Any text may come from the cluster, so none reaches the terminal unescaped."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import click
import msgspec
import yaml
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from snapctl import printable

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


class Report(msgspec.Struct, rename="camel"):
    """The base class of what -o prints. Scripts rely on it, so every field is always there and none is ever renamed."""


def plain(text: str, style: str = "") -> Text:
    """Text that is safe to print: escaped, on one line, and within the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable(" ".join(text.split())).encode(encoding, "backslashreplace").decode(encoding), style)


def say(*parts: Text | str, indent: int = 0, err: bool = False) -> None:
    """Print the parts on one line, to standard error if `err` is set."""
    line = Text(" ").join(part if isinstance(part, Text) else plain(part) for part in parts)
    Console(stderr=err, soft_wrap=True).print(Text(" " * indent) + line)


def show_command(command: str, indent: int = 2) -> None:
    """Print a shell command to be pasted. Unlike `say`, it keeps each space, which may be inside quotes."""
    click.echo(" " * indent + printable(command))


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(plain("Warning:", "yellow"), warning, err=True)


def show_data(report: Report, output: str) -> None:
    """Print a report as JSON or YAML."""
    data = msgspec.to_builtins(report)
    click.echo(json.dumps(data, indent=2) if output == "json" else yaml.safe_dump(data, sort_keys=False).rstrip())


def show_table(header: Sequence[str], rows: Iterable[Sequence[Text | str]], *, err: bool = False) -> None:
    """Print a table as kubectl does: each row is one line however narrow the terminal is, so grep works."""
    lines = [[plain(title, "bold") for title in header]]
    lines += [[cell if isinstance(cell, Text) else plain(cell) for cell in row] for row in rows]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*lines, strict=True)]
    console = Console(stderr=err, soft_wrap=True)
    for cells in lines:
        line = Text()
        for cell, width in zip(cells, widths, strict=True):
            line.append_text(cell).append(" " * (width + 3 - cell_len(cell.plain)))
        line.rstrip()
        console.print(line)


def span(length: timedelta) -> str:
    """Format a duration in its two largest units, such as 3d4h."""
    left, parts = int(abs(length.total_seconds())), list[str]()
    for unit, seconds in _UNITS:
        count, left = divmod(left, seconds)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def local_time(moment: datetime) -> str:
    """Format a moment in this machine's time zone, as RFC 3339, so that it can be pasted into a command."""
    return moment.astimezone().isoformat(timespec="seconds")


def relative(moment: datetime, now: datetime) -> str:
    """Format a moment relative to now, such as "in 5m" or "2h ago"."""
    return "now" if moment == now else f"in {span(moment - now)}" if moment > now else f"{span(now - moment)} ago"
