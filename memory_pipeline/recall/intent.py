"""Tells a request for work from a plain question. Memories say how to act, so a question needs a closer match."""

import re

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_WORD = re.compile("[a-z]+")
_OPENINGS = frozenset(
    _WORD.findall(
        """what whats which how who when where is are was does did explain describe tell list summarise summarize
        suggest give difference compare define"""
    )
)
_WORK = frozenset(
    _WORD.findall(
        """should must why could let need want safe allowed okay fail fails failing failed failure error errors bug
        broke broken wrong fix add implement"""
    )
)
_WORK_PHRASES = ("can you", "can i ", "can we ", "how do i ", "how do we ", "how to ", "where do ", "we use")


def sentences_of(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def only_asks(text: str) -> bool:
    """Whether every sentence asks for information, and none speaks of trouble or of something to do."""
    lower = text.lower()
    if any(phrase in lower for phrase in _WORK_PHRASES) or not _WORK.isdisjoint(_WORD.findall(lower)):
        return False
    return all(part.endswith("?") or not _OPENINGS.isdisjoint(_WORD.findall(part)[:1]) for part in sentences_of(lower))
