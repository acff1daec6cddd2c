"""One module for each format. A new reader needs `AGENT`, `recognises` and `read`, and a place in `READERS`."""

from typing import Protocol

from memory_pipeline.sources.content import Content
from memory_pipeline.sources.readers import claude_code, codex
from memory_pipeline.sources.recording import Recording

VERSION = 1
"""Raise it with any change to what is read: transcripts that still exist are then read again."""


class Reader(Protocol):
    AGENT: str

    def recognises(self, content: Content) -> bool: ...

    def read(self, content: Content) -> list[Recording]: ...


READERS: tuple[Reader, ...] = (codex, claude_code)
