"""Lets teammates recognise a dismissed quotation in other words, although its text is not shared."""

import numpy as np

from memory_pipeline.errors import UserError
from memory_pipeline.text.encoder import DIMENSIONS, Vectors, embed

# The cosine between a vector of normally distributed parts and its own signs.
_OWN_COSINE = (2 / np.pi) ** 0.5


def fingerprint(text: str) -> str:
    """One bit for each part of the text's vector. Empty without the encoder: the evidence ids must then do."""
    try:
        return np.packbits(embed([text])[0] > 0).tobytes().hex()
    except UserError:
        return ""


def likeness(printed: str, vectors: Vectors) -> Vectors:
    """Each vector's cosine with the text behind a fingerprint, give or take 0.04."""
    signs = np.unpackbits(np.frombuffer(bytes.fromhex(printed), dtype=np.uint8)).astype(np.float32) * 2 - 1
    return np.asarray(vectors @ signs / (DIMENSIONS**0.5 * _OWN_COSINE), dtype=np.float32)
