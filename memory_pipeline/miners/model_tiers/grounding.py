"""Checks a model's words against the evidence: a quote must stand in its message, and no name may be invented."""

import re
from collections.abc import Iterable
from functools import cached_property

from memory_pipeline.store.database import Database
from memory_pipeline.text.sentences import sentences

_LONGEST_QUOTE = 300
_FEWEST_QUOTED_LETTERS = 4
_GAP = re.compile(r"\[…\]|…|\.\.\.")
_CODE = re.compile(r"`([^`]+)`")
_ADDRESS = re.compile(r"https?://[^\s`)>]*[\w/]")
_PLACEHOLDER = re.compile(r"<[^<>]*>|\{[^{}]*\}")
_TOKEN = re.compile(r"[\w./-]+", re.ASCII)
_FILE = re.compile(r"(?:[\w.-]+/)+[\w-]+\.[a-z]{1,5}", re.ASCII)
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]")


def locate_quote(quote: str, message: str) -> str | None:
    """The sentence of `message` that holds the quoted words, whatever their case, spacing and punctuation."""
    places = [place for place, character in enumerate(message) if character.isalnum()]
    wanted = _letters(max(_GAP.split(quote), key=len))
    if len(wanted) < min(_FEWEST_QUOTED_LETTERS, len(places)) or not wanted:
        return None
    if (found := _letters(message).find(wanted)) < 0:
        return None
    start, end = places[found], places[found + len(wanted) - 1] + 1
    around = [sentence for sentence in sentences(message) if sentence.end > start and sentence.start < end]
    whole = message[min(start, around[0].start) : max(end, around[-1].end)] if around else ""
    return whole if 0 < len(whole) <= _LONGEST_QUOTE else message[start:end]


def names_in(text: str) -> list[str]:
    """The addresses, paths and identifiers in `text`. Plain words in a command are not names."""
    names = _ADDRESS.findall(text)
    text = _PLACEHOLDER.sub(" ", _ADDRESS.sub(" ", text))
    names += [token for token in _tokens(text) if _FILE.fullmatch(token)]
    for token in _tokens(" ".join(_CODE.findall(text))):
        names += [token] if "/" in token else [part for part in token.split(".") if _IDENTIFIER.search(part)]
    return list(dict.fromkeys(names))


class Grounds:
    """What a statement may name: whatever its evidence shows, and the repository's files and folders."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def unfounded(self, text: str, evidence: Iterable[str]) -> list[str]:
        shown = "\n".join(evidence).lower()
        return [name for name in names_in(text) if name.lower() not in shown and name not in self._paths_ending_in]

    def paths_named(self, text: str) -> list[str]:
        """The tracked files that `text` names beyond doubt."""
        endings = (self._paths_ending_in.get(token, []) for token in _tokens(text) if "." in token)
        return list(dict.fromkeys(paths[0] for paths in endings if len(paths) == 1))

    @cached_property
    def _paths_ending_in(self) -> dict[str, list[str]]:
        """By each run of a path's parts. A run that stops short of the file's name stands for no file."""
        found: dict[str, list[str]] = {}
        for path in self._db.column("SELECT path FROM repository ORDER BY path"):
            parts = path.split("/")
            for start in range(len(parts)):
                found.setdefault("/".join(parts[start:]), []).append(path)
                for stop in range(start + 1, len(parts)):
                    found.setdefault("/".join(parts[start:stop]), [])
        return found


def _tokens(text: str) -> list[str]:
    return [bare for token in _TOKEN.findall(text) if (bare := token.removeprefix("./").rstrip("./").lstrip("/"))]


def _letters(text: str) -> str:
    # One character for each, since a few grow when lowered and the places must still line up.
    return "".join(character.lower()[0] for character in text if character.isalnum())
