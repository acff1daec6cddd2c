"""What `why` is asked about, its answer, and how that is written out for a person or an agent."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Section = Literal["decided", "shipped", "tried"]

_HEADINGS = {
    "decided": "Decided (what was settled; it may not have been carried out)",
    "shipped": "Shipped (in this checkout's git history)",
    "tried": "Tried or under way (not in this checkout's git history)",
}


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


@dataclass
class Account:
    target: Target
    items: list[Item] = field(default_factory=list)
    is_mined: bool = False


def as_text(account: Account) -> str:
    target = account.target
    told = [f"{target.path}:{target.line}  {target.line_text.strip()[:160]}" if target.line else target.path or "."]
    for section, heading in _HEADINGS.items():
        described = [line for item in account.items if item.section == section for line in _described(item)]
        told += ["", heading, *(described or ["  Nothing on record."])]
    if not account.is_mined:
        told += ["", "No sessions have been mined yet. `memory-pipeline run` adds their requests and reasoning."]
    return "\n".join(told)


def _described(item: Item) -> list[str]:
    label = item.commit[:10] if item.commit else f"[{item.status}]"
    origin = [
        item.who,
        f"{item.time:%Y-%m-%d}" if item.time else "",
        f"session {item.session_id}" if item.session_id else "",
        f"memory {item.memory_id}" if item.memory_id else "",
    ]
    below = [
        ", ".join(filter(None, origin)),
        f'Asked: "{item.request}"' if item.request else "",
        f'{"Why" if item.section == "decided" else "Agent"}: "{item.reasoning}"' if item.reasoning else "",
        *item.details,
    ]
    return [f"  {label} {item.text}".rstrip(), *(f"      {line}" for line in below if line)]
