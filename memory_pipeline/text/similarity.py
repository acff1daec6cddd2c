"""How alike two statements are, by meaning and by the terms that they share."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from memory_pipeline.store.database import Database
from memory_pipeline.text.encoder import DIMENSIONS, Vectors, embed
from memory_pipeline.text.words import terms

_TERM_SLOTS = 1024
# Keeps a handful of texts from giving extreme weights.
_ASSUMED_TEXTS = 30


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
