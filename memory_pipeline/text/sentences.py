"""Splits prose, as people and agents write it in Markdown, into sentences that know their place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LINE = re.compile(r"[^\r\n]+")
_FENCE = re.compile(r"\s*(?:```|~~~)(?!.*```)")
_MARKER = re.compile(r"\s*(?:(?:[-*+•>]|#{1,6}|\d{1,3}[.)])\s+)*")
# Inline code and abbreviations are matched only so that a full stop inside them is passed over.
_END = re.compile(
    r"`[^`]{1,200}`|\b(?:e\.g|i\.e|vs|cf|approx|incl)\.|"
    r"""(?P<end>(?<![.!?])[.!?]+["'”’)*_]{0,3}(?=\s)|[。！？；]+[」』”）*]{0,3})""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sentence:
    text: str
    """Exactly `source[start:end]`, without any list or heading marker."""
    start: int
    end: int
    line: int
    """Sentences on one line share this number."""
    marker: str
    """The list, quotation or heading marker that starts its line, such as `-`, `>` or `##`."""


def sentences(source: str) -> list[Sentence]:
    """The sentences outside code fences, in order. A line break always ends one."""
    found = []
    fenced = False
    for number, line in enumerate(_LINE.finditer(source)):
        if _FENCE.match(line[0]):
            fenced = not fenced
        elif not fenced and (marker := _MARKER.match(source, line.start(), line.end())):
            for start, end in _spans(source, marker.end(), line.end()):
                found.append(Sentence(source[start:end], start, end, number, marker[0].strip()))
    return found


def _spans(source: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    ends = [match.end() for match in _END.finditer(source, start, stop) if match["end"]]
    for end in [*ends, stop]:
        piece = source[start:end]
        if any(map(str.isalnum, piece)):
            yield end - len(piece.lstrip()), start + len(piece.rstrip())
        start = end
