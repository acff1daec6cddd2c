"""Distils the sentence encoder into the word vectors that hooks use, where no model could be loaded in time.

    python scripts/train_word_vectors.py PROSE.txt...

Each file is one source of prose about software, a sentence to a line. The vectors are fitted so that the sum of a
sentence's words comes close to the encoder's vector for that sentence. No labels are involved.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from tokenizers import Tokenizer

from memory_pipeline.serving.recall import lexicon
from memory_pipeline.serving.recall.text_features import DIMENSIONS, RARE_WORD_LENGTH
from memory_pipeline.text import encoder
from memory_pipeline.text.words import STOP_WORDS, stem, terms, words

COMMON_WORDS = 16_000  # The encoder's vocabulary is in order of frequency.
RIDGE = 0.5
STEPS = 12


def vocabulary(sources: list[list[str]]) -> Counter[str]:
    """Common English words, and those that several sources use: no one project's own names."""
    per_source = [Counter(word for sentence in source for word in words(sentence)) for source in sources]
    counts = sum(per_source, Counter())
    spread = Counter(word for source in per_source for word in source)
    known = Tokenizer.from_file(str(encoder.encoder_folder() / "tokenizer.json")).get_vocab()
    chosen = {word for word, place in known.items() if word.isalpha() and (place < COMMON_WORDS or counts[word])}
    chosen |= {word for word, count in counts.items() if count >= 3 and spread[word] >= 2 and not word.isdigit()}
    return Counter({word: counts[word] + 1 for word in sorted(chosen - STOP_WORDS) if word.isascii() and len(word) > 1})


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def ridge(inputs, targets, prior):
    """Least squares pulled towards `prior`, by preconditioned conjugate gradients."""

    def apply(vectors):
        return inputs.T @ (inputs @ vectors) + RIDGE * vectors

    diagonal = np.asarray(inputs.multiply(inputs).sum(axis=0)).T + RIDGE
    solution = prior.copy()
    residual = inputs.T @ targets + RIDGE * prior - apply(solution)
    direction = residual / diagonal
    for _ in range(STEPS):
        size = (residual**2 / diagonal).sum()
        applied = apply(direction)
        step = size / (direction * applied).sum()
        solution += step * direction
        residual -= step * applied
        direction = residual / diagonal + direction * (residual**2 / diagonal).sum() / size
    return solution


def train(sources: list[list[str]]):
    counts = vocabulary(sources)
    stems = sorted({stem(word) for word in counts})
    column = {term: index for index, term in enumerate(stems)}
    alone = encoder.embed(list(counts))
    prior = np.zeros((len(stems), encoder.DIMENSIONS), np.float32)
    for (word, count), vector in zip(counts.items(), alone - alone.mean(axis=0), strict=True):
        prior[column[stem(word)]] += count * vector

    sentences = [sentence for source in sources for sentence in source]
    rows = [sorted({column[term] for term in terms(sentence) if term in column}) for sentence in sentences]
    values = [len(row) ** -0.5 for row in rows for _ in row]
    starts = np.cumsum([0, *map(len, rows)])
    inputs = sparse.csr_matrix((values, np.concatenate(rows), starts), (len(rows), len(stems)), np.float32)
    targets = encoder.embed(sentences)
    vectors = ridge(inputs, targets - targets.mean(axis=0), 0.9 * unit(prior))

    frequency = inputs.getnnz(axis=0)[:, None]
    axes = np.linalg.svd(vectors * np.minimum(frequency + 1, 30) ** 0.5, full_matrices=False)[2]
    vectors = vectors @ axes[:DIMENSIONS].T * np.log(len(rows) / (frequency + 5))
    rare = (frequency[:, 0] >= 3) & (frequency[:, 0] < 30)
    vectors *= RARE_WORD_LENGTH / np.median(np.linalg.norm(vectors[rare], axis=1))
    return stems, vectors.round().clip(-127, 127).astype(np.int8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prose", nargs="+", type=Path)
    stems, vectors = train([path.read_text(encoding="utf-8").splitlines() for path in parser.parse_args().prose])
    lexicon.WORD_VECTORS.write_bytes(" ".join(stems).encode() + b"\n" + vectors.tobytes())
    print(f"Wrote {len(stems)} words to {lexicon.WORD_VECTORS}")
