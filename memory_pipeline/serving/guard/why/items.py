"""What `why` is asked about, and one piece of its answer."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Section = Literal["decided", "shipped", "tried"]


@dataclass(frozen=True)
class Target:
    path: str
    """A file or a folder; empty for the whole repository."""
    line: int | None = None
    line_text: str = ""
    near: list[str] = field(default_factory=list)
    """The line and those around it."""


@dataclass
class Item:
    section: Section
    status: str
    """How far it got, in a few words: an intention must never read as done."""
    text: str
    """The decision, the commit's subject, or what the session set out to do."""
    time: datetime | None = None
    who: str = ""
    commit: str | None = None
    session_id: str | None = None
    memory_id: str | None = None
    request: str = ""
    """The person's words that led to it."""
    reasoning: str = ""
    """The agent's words on it, or a decision's reason."""
    details: list[str] = field(default_factory=list)
