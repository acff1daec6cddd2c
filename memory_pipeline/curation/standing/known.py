"""Matches mined memories with the instruction lines and approved memories that say the same, or the opposite."""

import re
from collections import defaultdict
from collections.abc import Sequence

from memory_pipeline.curation.standing.space import Space
from memory_pipeline.store.tables.curation import KnownMatch, KnownMemory
from memory_pipeline.store.tables.memories import Memory
from memory_pipeline.text.polarity import may_differ, opposed
from memory_pipeline.text.sentences import sentences
from memory_pipeline.text.words import terms

_CANDIDATE = 0.4
_SAME = 0.6
_OPPOSITE = 0.55
_LEAST_TERMS = 2
_NAME = re.compile(r"`([^`]+)`")
_WARNING = re.compile(r"\b(?:no|not|never|\w+n['’]t|instead|rather|avoid|fails?|gone|removed|renamed)\b", re.IGNORECASE)


def known_sentences(known: Sequence[KnownMemory]) -> dict[str, list[KnownMemory]]:
    """Each distinct sentence, with the rows that hold it. A paragraph's vector would blur what each one says."""
    found = defaultdict(list)
    for row in known:
        pieces = [row.text] if row.memory_id else [sentence.text for sentence in sentences(row.text)]
        for piece in pieces if row.source != "dismissed" else ():
            if len(terms(piece)) >= _LEAST_TERMS:
                found[piece].append(row)
    return found


def match_known(
    memories: Sequence[Memory], said: dict[str, list[KnownMemory]], space: Space, home: dict[str, str]
) -> list[KnownMatch]:
    """For each memory, the rows that hold the closest sentence that agrees with it or contradicts it.

    `home` gives the memory that each approval is attached to, which does not match itself.
    """
    texts = list(said)
    matches: list[KnownMatch] = []
    for memory, close in zip(memories, space.nearest([m.text for m in memories], texts, _CANDIDATE), strict=True):
        for index, similarity in close:
            text = texts[index]
            rows = [row for row in said[text] if home.get(row.known_id) != memory.memory_id]
            if not rows:
                continue
            is_same = _says_the_same(memory, text, similarity)
            if is_same or (
                similarity >= _OPPOSITE and memory.kind in ("rule", "decision") and opposed(memory.text, text)
            ):
                matches += [
                    KnownMatch(
                        memory_id=memory.memory_id,
                        known_id=known_id,
                        relation="same" if is_same else "opposite",
                        similarity=similarity,
                    )
                    for known_id in dict.fromkeys(row.known_id for row in rows)
                ]
                break
    return matches


def _says_the_same(memory: Memory, text: str, similarity: float) -> bool:
    names = _NAME.findall(memory.text)
    if memory.kind == "pointer":
        return bool(memory.paths) and memory.paths[0] in text and memory.paths[0] in memory.text
    if memory.kind == "pitfall":
        # A line that names the missing path, with no word of warning, is the cause of the pitfall.
        return similarity >= _SAME and all(name in text for name in names[:2]) and bool(_WARNING.search(text))
    return similarity >= _SAME and not may_differ(memory.text, text)
