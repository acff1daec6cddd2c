"""A transcript that was found, and how to get at its bytes. It can be sent to another process."""

import io
from dataclasses import dataclass
from typing import IO, Protocol

CHECKPOINTS = "entire"


class Opener(Protocol):
    def open(self) -> IO[bytes]:
        """Raises OSError when the bytes cannot be had."""
        ...


@dataclass(frozen=True, slots=True)
class LocalFile:
    path: str

    def open(self) -> IO[bytes]:
        return open(self.path, "rb", buffering=0)


@dataclass(frozen=True, slots=True)
class InMemory:
    data: bytes

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data)


@dataclass(frozen=True, slots=True)
class Source:
    location: str
    stamp: str
    """Changes whenever the bytes do."""
    size: int
    opener: Opener
    origin: str
    """What led to it: an agent's name, `entire`, or the path that the user gave."""
    may_be_elsewhere: bool = False
    """It lies among other repositories' sessions, so it must show that it is ours."""
    is_own: bool = False
    """It lies where this user's agents write, so it is this user's session."""
    cwd: str | None = None
    """The working folder, for formats that do not record it."""
    author: tuple[str, str] | None = None
    """A name and an address."""
    session_id: str | None = None
    """For formats that keep it only in the file's name."""
