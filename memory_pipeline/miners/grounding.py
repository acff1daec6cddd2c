"""Checks a model's words against the evidence: a quote must stand in its message, and no name may be invented."""

import re
from collections.abc import Iterable
from functools import cached_property

from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.repo.names import names_in, tokens
from memory_pipeline.repo.tree import Tree
from memory_pipeline.store.database import Database
from memory_pipeline.text.sentences import sentences

_LONGEST_QUOTE = 300
_FEWEST_QUOTED_LETTERS = 4
_GAP = re.compile(r"\[…\]|…|\.\.\.")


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


class Grounds:
    """What a statement may name: whatever its evidence shows, and the repository's files and folders."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def unfounded(self, text: str, evidence: Iterable[str]) -> list[str]:
        shown = "\n".join(evidence).lower()
        return [name for name in names_in(text) if name.lower() not in shown and not self._tree.ending_in(name)]

    def paths_named(self, text: str) -> list[str]:
        """The tracked files that `text` names beyond doubt."""
        endings = (self._tree.files_ending_in(token) for token in tokens(text) if "." in token)
        return list(dict.fromkeys(paths[0] for paths in endings if len(paths) == 1))

    @cached_property
    def _tree(self) -> Tree:
        return listed_tree(self._db)


def _letters(text: str) -> str:
    # One character for each, since a few grow when lowered and the places must still line up.
    return "".join(character.lower()[0] for character in text if character.isalnum())
