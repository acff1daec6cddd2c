"""Reduces a text to what it is compared by: its terms, its identifiers, its topics and a vector.

Hooks run this, so the arithmetic is plain Python over a few hundred numbers.
"""

from itertools import pairwise

from memory_pipeline.repo.names import code_like
from memory_pipeline.serving.recall.snapshot import Snapshot, marks
from memory_pipeline.text.words import STOP_WORDS, is_unspaced, stem, words

DIMENSIONS = 192
RARE_WORD_LENGTH = 250
"""The length of a rare word's vector. A word with no vector counts as this long, along an axis of its own."""

Lexicon = dict[str, tuple[bytes | None, str]]

_CHINESE_PARTICLES = frozenset("的了是在要我你妳怎麼么嗎吗呢吧什請请這这那個个們们也都就和與与或該该把幫帮")


class Features:
    def __init__(self, text: str, lexicon: Lexicon) -> None:
        """`lexicon` must hold what is known of `phrases(text)`."""
        self.names = code_like(text)
        self.terms = terms_of(text)
        self.unknown = {term for term in self.terms if term not in lexicon or not lexicon[term][0]}
        self.topics: dict[str, int] = {}
        for phrase in sorted(phrases(text) & lexicon.keys()):
            for topic in lexicon[phrase][1].split():
                self.topics[topic] = self.topics.get(topic, 0) + 1
        rows = [memoryview(lexicon[term][0] or b"").cast("b") for term in self.terms - self.unknown]
        self.vector = list(map(sum, zip(*rows, strict=True))) or [0] * DIMENSIONS


def features_of(db: Snapshot, text: str) -> Features:
    wanted = list(phrases(text))
    rows = db.execute(f"SELECT phrase, vector, topics FROM lexicon WHERE phrase IN ({marks(wanted)})", wanted)
    return Features(text, {phrase: (vector, topics) for phrase, vector, topics in rows})


def terms_of(text: str) -> set[str]:
    return {stem(word) for word in words(text) if _carries_meaning(word)}


def phrases(text: str) -> set[str]:
    """Each stem, and each pair of neighbours, with and without the small words between them."""
    found = words(text)
    stems = list(map(stem, found))
    content = [term for term, word in zip(stems, found, strict=True) if word not in STOP_WORDS]
    return {*stems, *map(" ".join, pairwise(stems)), *map(" ".join, pairwise(content))}


def signs(vector: list[int]) -> bytes:
    """One bit for each number. Two vectors that point the same way differ in few."""
    return int("".join(["1" if value > 0 else "0" for value in vector]), 2).to_bytes(DIMENSIONS // 8)


def _carries_meaning(word: str) -> bool:
    return _CHINESE_PARTICLES.isdisjoint(word) if is_unspaced(word) else word not in STOP_WORDS
