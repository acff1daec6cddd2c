"""Prints listings as a table or as JSON. Transcript text is shown as text: it cannot restyle the terminal."""

import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON array of objects.")]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub("", text)


def say(text: str = "") -> None:
    print(printable(text))


def print_json(rows: Sequence[Any]) -> None:
    import msgspec

    encoded = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(rows)
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(encoded) + b"\n")


def print_rows(
    rows: Sequence[Mapping[str, Any]], *, as_json: bool, columns: Sequence[str] = (), when_empty: str = "No rows."
) -> None:
    """JSON holds every field; the table shows `columns`, by default all."""
    if as_json:
        print_json(rows)
    elif rows:
        _print_table(rows, columns or list(rows[0]))
    else:
        say(when_empty)


def _print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[printable(_cell(row[column])) for column in columns] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(columns):
        numeric = type(rows[0][column]) in (int, float)
        short = all(len(row[index]) <= 16 for row in cells)
        table.add_column(Text(column), justify="right" if numeric else "left", overflow="fold", no_wrap=short)
    for row in cells:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.4f}".rstrip("0").rstrip(".")
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list() | tuple():
            return ", ".join(map(_cell, value))
    return str(value)
