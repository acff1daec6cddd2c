"""Ids derived from content, so that a rebuild gives the same ones."""

import hashlib
import zlib


def content_id(*parts: str, length: int = 16) -> str:
    return hashlib.sha256("\x1f".join(parts).encode(errors="replace")).hexdigest()[:length]


def line_hash(line: str) -> int:
    """Identifies a line of code whatever its indentation, without keeping its text."""
    return zlib.crc32(line.strip().encode(errors="replace"))
