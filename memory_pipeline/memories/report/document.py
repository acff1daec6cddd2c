"""What a report is made of, whichever form it is written in. Every string is plain text that may hold `code spans`."""

import re
from dataclasses import dataclass, field

from memory_pipeline.memories.cleaning import visible

_CODE_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")


@dataclass(frozen=True)
class Quote:
    text: str
    source: str


@dataclass(frozen=True)
class Entry:
    label: str
    """One word, such as the kind of memory or finding."""
    text: str
    about: str
    detail: str = ""
    quotes: list[Quote] = field(default_factory=list)
    draft: str = ""
    """Text of several lines, shown as it is."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[str | int, ...]]


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    entries: list[Entry] = field(default_factory=list)
    table: Table | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    title: str
    lead: str
    figures: list[tuple[str, int]]
    sections: list[Section]


def spans(text: str) -> list[tuple[str, bool]]:
    """The visible text on one line, in pieces, each with whether it is code."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(_CODE_SPAN.split(visible(text))) if piece]


def headcount(people: int) -> str:
    return "1 person" if people == 1 else f"{people} people"
