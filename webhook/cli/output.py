"""Prints for people: aligned tables, colour only on a terminal, and a progress bar for long work."""

import json
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click

from webhook.kube import selectors, tolerations
from webhook.kube.fields import PREFERRED, REQUIRED, TOLERATIONS, VOLUMES, Field
from webhook.kube.objects import Json, Object, as_text, dig
from webhook.text import for_terminal, one_line

T = TypeVar("T")

_COLOURS = {"ok": "green", "pass": "green", "fault": "red", "FAIL": "red", "warning": "yellow", "unknown": "cyan"}
_PATIENCE_SECONDS = 0.5
_WIDEST_TERM = 72


def say(text: object = "", *, err: bool = False, lead: str = "", **style: Any) -> None:
    """Print text with its control characters escaped. `lead` is raypolicy's own text, and may have colours."""
    safe = for_terminal(str(text))
    click.echo(lead + (click.style(safe, **style) if style else safe), err=err)


def write_document(text: str) -> None:
    """Print YAML. A pipe gets the bytes unaltered, so that the locale cannot change what kubectl reads."""
    click.echo((for_terminal(text) if sys.stdout.isatty() else text).encode(), nl=False)


def print_json(value: Json) -> None:
    say(json.dumps(value, indent=2, ensure_ascii=False))


def heading(text: str) -> None:
    say(one_line(text), bold=True)


def status(word: str) -> str:
    """Return a word such as `ok` or `fault` in its colour."""
    return click.style(word, fg=_COLOURS.get(word))


def warn(message: object) -> None:
    say(one_line(str(message)), lead=f"{status('warning')}: ", err=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, indent: int = 0) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(header.upper(), overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(for_terminal(cell), style=_COLOURS.get(cell, "")) for cell in row))
    # In a pipe, a row stays on one line for grep.
    console = Console(width=None if sys.stdout.isatty() else 100_000, highlight=False)
    with console.capture() as captured:
        console.print(Padding(grid, (0, 0, 0, indent), expand=False))
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items, and show a bar on a terminal once the work has proved slow."""
    started = time.monotonic()
    for done, item in enumerate(items):
        if sys.stderr.isatty() and time.monotonic() - started > _PATIENCE_SECONDS:
            from rich.console import Console
            from rich.progress import track as with_bar

            console = Console(stderr=True)
            yield from with_bar(items[done:], description, len(items), done, console=console, transient=True)
            return
        yield item


def cell(field: str, value: Json) -> str:
    """Spell a field's value in the fewest words."""
    if value is None:
        return "-"
    if field == REQUIRED:
        return "\nor ".join(map(_term, value))
    if field == PREFERRED and isinstance(value, dict):
        return _term(value.get("preference") or {})
    if field == TOLERATIONS and isinstance(value, dict):
        return tolerations.describe(value)
    if field in (PREFERRED, TOLERATIONS):
        return "\n".join(cell(field, member) for member in value)
    if isinstance(field, Field) and field.kind is VOLUMES and dig(value, ("emptyDir", "medium")) == "Memory":
        return f"memory, {value['emptyDir'].get('sizeLimit') or 'no limit'}"
    if isinstance(value, dict) and len(value) == 1:
        return cell("", *value.values())
    return json.dumps(value, separators=(",", ":")) if isinstance(value, dict | list) else as_text(value)


def _term(term: Json) -> str:
    lines = [str(requirement) for requirement in selectors.term_of(term)]
    if not sys.stdout.isatty():  # On a terminal the table wraps by itself.
        lines = [textwrap.fill(line, _WIDEST_TERM, break_long_words=False, break_on_hyphens=False) for line in lines]
    return "\nand ".join(lines) or "{}"


def spell_models(by_model: dict[str, int]) -> str:
    return ", ".join(f"{number} x {model}" for model, number in sorted(by_model.items())) or "-"


def change_row(change: Object) -> tuple[str, ...]:
    """Return the pod, the field, and the old and the new value of a difference, as a table's cells."""
    return change["pod"], change["field"], cell(change["field"], change["old"]), cell(change["field"], change["new"])
