"""Prints listings as a table or as JSON. Transcript text is shown as text: it cannot restyle the terminal."""

import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON array of objects.")]

_WIDTH_IN_A_PIPE = 200
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub("", text)


def say(text: str = "") -> None:
    print(printable(text))


def tell(*lines: str) -> None:
    """On standard error, which leaves the listing alone on standard output."""
    sys.stdout.flush()
    for line in lines:
        print(printable(line), file=sys.stderr)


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
    import shutil

    from memory_pipeline.cli.table import table_lines

    cells = [[printable(_cell(row[column])).expandtabs() for column in columns] for row in rows]
    numeric = [type(rows[0][column]) in (int, float) for column in columns]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_IN_A_PIPE
    print("\n".join(table_lines([printable(column) for column in columns], cells, numeric, width)))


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
