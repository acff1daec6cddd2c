"""How alike two statements are, by meaning and by the terms that they share."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from memory_pipeline.errors import UserError
from memory_pipeline.store.database import Database
from memory_pipeline.text.encoder import DIMENSIONS, Vectors, embed
from memory_pipeline.text.words import terms

_TERM_SLOTS = 1024
# Keeps a handful of texts from giving extreme weights.
_ASSUMED_TEXTS = 30
_ROWS_AT_ONCE = 512
_NEIGHBOURS = 5
# The cosine between a vector of normally distributed parts and its own signs.
_OWN_COSINE = (2 / np.pi) ** 0.5


def statement_vectors(texts: Sequence[str], db: Database | None = None, by_meaning: float = 0.7) -> Vectors:
    """A unit vector for each text, whose dot products are similarities.

    Terms are weighed by their rarity among `texts`, so only vectors from one call compare. `by_meaning` is the
    encoder's share of the score. By default rewordings score about 0.55 and up. So do opposites: see `text.polarity`.
    """
    terms_of = {text: terms(text) for text in set(texts)}
    term_lists = [terms_of[text] for text in texts]
    frequency = Counter(term for found in term_lists for term in set(found))
    weights = {term: math.log((len(texts) + _ASSUMED_TEXTS) / count) for term, count in frequency.items()}
    hashes = {term: zlib.crc32(term.encode()) for term in frequency}
    signed = {term: weight if hashes[term] >> 31 else -weight for term, weight in weights.items()}
    vectors = np.zeros((len(texts), DIMENSIONS + _TERM_SLOTS), dtype=np.float32)
    by_terms = vectors[:, DIMENSIONS:]
    distinct = [dict.fromkeys(found) for found in term_lists]
    rows = np.repeat(np.arange(len(texts)), np.array([len(found) for found in distinct], dtype=np.intp))
    slots = np.array([hashes[term] % _TERM_SLOTS for found in distinct for term in found], dtype=np.intp)
    np.add.at(by_terms, (rows, slots), np.array([signed[t] for found in distinct for t in found], dtype=np.float32))
    meaning_share = np.array([by_meaning * _readable(found) for found in term_lists], dtype=np.float32)[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->i", by_terms, by_terms))[:, None]
    by_terms *= np.sqrt(1 - meaning_share) / np.maximum(lengths, 1e-6)
    vectors[:, :DIMENSIONS] = embed(texts, db) * np.sqrt(meaning_share)
    return vectors


def similarities(left: Sequence[str], right: Sequence[str], db: Database | None = None) -> Vectors:
    """A row for each of `left`, a column for each of `right`."""
    vectors = statement_vectors([*left, *right], db)
    return vectors[: len(left)] @ vectors[len(left) :].T


def _readable(found: list[str]) -> float:
    """How far the English encoder can be trusted with these terms: to it, all text in another script is alike."""
    if max(found, default="") < "\u0250":
        return 1.0
    latin_share = sum(term[0] < "\u0250" for term in found) / len(found)
    return 1.0 if latin_share > 0.8 else 0.3 * latin_share


class Space:
    """Texts as vectors that compare with each other."""

    def __init__(self, texts: Iterable[str], db: Database | None) -> None:
        self._row = {text: row for row, text in enumerate(sorted(set(texts)))}
        self._vectors = statement_vectors(list(self._row), db)

    def of(self, texts: Iterable[str]) -> Vectors:
        return self._vectors[[self._row[text] for text in texts]]

    def nearest(self, left: Sequence[str], right: Sequence[str], least: float) -> Iterator[list[tuple[int, float]]]:
        """For each of `left`, the few of `right` that are at least this alike, closest first, by index."""
        others = self.of(right).T
        for start in range(0, len(left), _ROWS_AT_ONCE):
            for row in self.of(left[start : start + _ROWS_AT_ONCE]) @ others:
                close = np.flatnonzero(row >= least)
                best = close[np.argsort(-row[close], kind="stable")[:_NEIGHBOURS]]
                yield [(int(index), round(float(row[index]), 3)) for index in best]


def fingerprint(text: str) -> str:
    """One bit for each part of the text's vector, by which a rewording is recognised although the text is not shared.

    Empty without the encoder.
    """
    try:
        return np.packbits(embed([text])[0] > 0).tobytes().hex()
    except UserError:
        return ""


def likeness(printed: str, vectors: Vectors) -> Vectors:
    """Each vector's cosine with the text behind a fingerprint, give or take 0.04."""
    signs = np.unpackbits(np.frombuffer(bytes.fromhex(printed), dtype=np.uint8)).astype(np.float32) * 2 - 1
    return np.asarray(vectors @ signs / (DIMENSIONS**0.5 * _OWN_COSINE), dtype=np.float32)
