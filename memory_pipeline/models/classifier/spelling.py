"""Mends the obvious typos in a quoted line. The quotation itself stays as it was typed."""

import re
from collections.abc import Container, Iterator, Sequence
from string import ascii_lowercase

from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.memories import Memory
from memory_pipeline.text.encoder import vocabulary

# Code, quoted strings, names, paths and flags are matched only to be passed over.
_WORD = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\S)(?P<word>(?:^[A-Z]|[a-z])[a-z]{4,19})(?=[,.;:!?]?(?:\s|$))""")
_ENDINGS = ("s", "es", "d", "ed", "ing", "er", "ly")
_MOST_UNKNOWN = 0.34


def mend_typos(context: StageContext, memories: Sequence[Memory]) -> None:
    """A typo is in no dictionary, tracked file or agent's message, and one slip away from just one word that is."""
    quoted = [
        memory
        for memory in memories
        if memory.tier == "builtin" and memory.status == "proposed" and memory.kind in ("rule", "decision")
    ]
    if not quoted:
        return
    english = vocabulary()
    suspects = {word for memory in quoted for word in _unknown_words(memory.text, english)}
    meant = {word: found for word in suspects if (found := {near for near in _slips(word) if near in english})}
    if not meant:
        return
    used = _in_use(context, sorted({*meant, *(near for found in meant.values() for near in found)}))
    repairs = {word: min(found & used) for word, found in meant.items() if word not in used and len(found & used) == 1}

    def mended(match: re.Match[str]) -> str:
        repair = repairs.get((match["word"] or "").lower())
        return match[0][0] + repair[1:] if repair else match[0]

    for memory in quoted:
        memory.text = _WORD.sub(mended, memory.text)


def _unknown_words(text: str, english: Container[str]) -> list[str]:
    """None where many are unknown, since the line is then in another language."""
    words = [word.lower() for word in _WORD.findall(text) if word]
    unknown = [word for word in words if not any(word.removesuffix(ending) in english for ending in ("", *_ENDINGS))]
    return unknown if len(unknown) <= max(1, _MOST_UNKNOWN * len(words)) else []


def _slips(word: str) -> Iterator[str]:
    """Two letters swapped, one missed or one too many. A wrong letter too often makes another real word."""
    for place in range(1, len(word)):
        head, tail = word[:place], word[place:]
        yield from (head + letter + tail for letter in ascii_lowercase)
        if len(tail) > 1:
            yield head + tail[1] + tail[0] + tail[2:]
            yield head + tail[1:]


def _in_use(context: StageContext, words: list[str]) -> set[str]:
    """Those of `words` that an agent wrote or a tracked file holds."""
    any_of = "|".join(words)
    written = context.db.column(
        """SELECT DISTINCT unnest(regexp_extract_all(lower(text), ?)) FROM messages WHERE author = 'agent'""",
        [rf"\b(?:{any_of})\b"],
    )
    return {*written, *Checkout(context.project.root, listed_tree(context.db)).matches(any_of)}
