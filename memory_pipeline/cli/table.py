"""Lays rows out in columns. A library's table took half a second for a large team's listing."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

_GAP = "  "
_NEVER_FOLDED = 16


def table_lines(
    header: Sequence[str], rows: Sequence[Sequence[str]], right_aligned: Sequence[bool], width: int
) -> Iterator[str]:
    """The widest columns fold until the table fits `width`, or none is wider than an id."""
    natural = [max(_length(line) for row in (header, *rows) for line in row[i].split("\n")) for i in range(len(header))]
    room = width - len(_GAP) * (len(header) - 1)
    limits = range(min(width, max(natural)), _NEVER_FOLDED, -1)
    limit = next((limit for limit in limits if sum(min(size, limit) for size in natural) <= room), _NEVER_FOLDED)
    sizes = [min(size, limit) for size in natural]
    for row in (header, ["-" * size for size in sizes], *rows):
        for line in zip_longest(*map(_folded, row, sizes), fillvalue=""):
            yield _GAP.join(map(_padded, line, sizes, right_aligned)).rstrip()


def _folded(text: str, size: int) -> list[str]:
    lines = []
    for line in text.split("\n"):
        if _length(line) <= size:
            lines.append(line)
        elif _length(line) == len(line):
            lines += textwrap.wrap(line, size, break_on_hyphens=False)
        else:
            from rich.cells import chop_cells

            lines += chop_cells(line, size)
    return lines


def _padded(text: str, size: int, right_aligned: bool) -> str:
    padding = " " * (size - _length(text))
    return padding + text if right_aligned else text + padding


def _length(text: str) -> int:
    """In terminal cells, of which a Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
