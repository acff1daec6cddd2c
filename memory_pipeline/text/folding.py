"""Views of a text that are the same however it was wrapped, quoted, escaped or normalised."""

import html
import re
import unicodedata
from collections.abc import Callable
from urllib.parse import unquote

_BREAK = r"(?:[\r\n]|\\+[nr]|%0[AD])"
_SPACE = rf"(?:{_BREAK}[ \t]*(?:[>#*+|]|//)+|\s|\\+[nrt])+"
_ESCAPE = (
    r"\\+u[dD][89abAB][0-9a-fA-F]{2}\\+u[0-9a-fA-F]{4}|\\+u[0-9a-fA-F]{4}|\\+[\"'/]|&#?\w{2,8};|<br ?/?>"
    r"|%[02-7][0-9A-F]|(?:%[89A-F][0-9A-F])+"
)
_SPACES, _ESCAPES = re.compile(_SPACE), re.compile(rf"\\+[nrt]|{_ESCAPE}|\\+")
_UNITS = re.compile(rf"{_SPACE}|{_ESCAPE}|\\+|.", re.S)
_NOT_LETTERS = re.compile(r"[\W_]+")
_BREAKS = re.compile(_BREAK)


def unwrapped(text: str) -> str:
    """With one space for each run of spaces, line breaks and the marks that start a quoted line."""
    return _unescaped(_SPACES.sub(" ", text))


def letters(text: str) -> str:
    """Its letters and digits alone, without case or accents."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", _unescaped(text)).casefold())


def origins(text: str, view: Callable[[str], str]) -> list[tuple[int, int]]:
    """For each character of `view(text)`, the span of `text` that it came from."""
    return [unit.span() for unit in _UNITS.finditer(text) for _ in view(unit[0])]


def words_on_a_line(text: str) -> int:
    """How many words it has, if a line break may fall inside one."""
    lines = [sum(bool(letters(word)) for word in unwrapped(line).split()) for line in _BREAKS.split(text)]
    return 1 + sum(words - 1 for words in lines if words)


def _unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda escape: _meaning(escape[0]), text)


def _meaning(escape: str) -> str:
    if escape[0] != "\\":
        return " " if escape[0] == "<" else html.unescape(unquote(escape))
    bare = escape.replace("\\", "")
    if bare.startswith("u"):
        return bytes.fromhex(bare.replace("u", "")).decode("utf-16-be", errors="replace")
    return " " if bare.isalpha() else bare or escape
