"""What recall knows about words: a vector for each, and the subjects that it points to. Both ship with the package."""

import zlib
from collections import defaultdict
from pathlib import Path

from memory_pipeline.serving.recall.text_features import DIMENSIONS
from memory_pipeline.text.words import stem, words

WORD_VECTORS = Path(__file__).parent / "data" / "word_vectors.bin"
"""A line of stems, then a row of signed bytes for each. `scripts/train_word_vectors.py` writes it."""
TOPICS = Path(__file__).parent / "data" / "topics.txt"


def version() -> str:
    return f"{zlib.crc32(WORD_VECTORS.read_bytes() + TOPICS.read_bytes()):x}"


def entries() -> list[tuple[str, bytes | None, str]]:
    """Each stem or pair of stems, with its vector and its topics."""
    heading, _, rows = WORD_VECTORS.read_bytes().partition(b"\n")
    stems = heading.decode().split()
    vectors = {term: rows[index * DIMENSIONS : (index + 1) * DIMENSIONS] for index, term in enumerate(stems)}
    topics: defaultdict[str, set[str]] = defaultdict(set)
    for line in TOPICS.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            topic, _, phrases = line.partition(":")
            for phrase in phrases.split():
                topics[" ".join(map(stem, words(phrase)))].add(f"#{topic}")
    return [(term, vectors.get(term), " ".join(sorted(topics[term]))) for term in sorted(vectors.keys() | topics)]
