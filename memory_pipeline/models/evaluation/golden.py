"""A golden set: a folder of label files, or the user's own approvals and dismissals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Protocol, TypeVar

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.store.database import Database

MessageKey = tuple[str, str]

Standing = Literal["current", "already_in_instructions", "superseded", "stale", "dismissed"]


class Mention(msgspec.Struct, kw_only=True):
    """Names a message: by id, or by time where its record has none."""

    session_id: str
    message_id: str | None = None
    timestamp: datetime | None = None

    @property
    def key(self) -> MessageKey:
        return self.session_id, self.message_id or str(self.timestamp)


class Turn(Mention, kw_only=True):
    machine: bool = False
    correction: bool = False
    durable: int = 0


class AgentMessage(Mention, kw_only=True):
    grade: int = 0


class Delegation(Mention, kw_only=True):
    research: bool = False


class Wanted(msgspec.Struct, kw_only=True):
    """A memory, pitfall or question that should be found."""

    evidence: list[Mention]
    memory: str = ""
    question: str = ""
    grade: int = 2
    status: Standing = "current"

    @property
    def text(self) -> str:
        return self.memory or self.question


class StaleLine(msgspec.Struct, kw_only=True):
    line: int
    names: str = ""


class Reading(msgspec.Struct, kw_only=True):
    """A blind reader's verdict on one line."""

    origin: Literal["reference", "model", "no model"]
    text: str = ""
    """Absent where the line quotes a person or is personal."""
    text_hash: str
    personal: bool = False
    verdict: Literal["commit", "reword", "personal", "no"]
    reason: Literal["false", "one_off", "generic", "unclear", "known", "duplicate", "unsupported", ""] = ""
    evidence: list[Mention] = []

    @property
    def name(self) -> str:
        return self.text or self.text_hash

    def is_right(self, marked_personal: bool) -> bool:
        return self.verdict == "commit" or (self.verdict == "personal" and marked_personal)


@dataclass
class Golden:
    turns: list[Turn] = field(default_factory=list)
    agent_messages: list[AgentMessage] = field(default_factory=list)
    delegations: list[Delegation] = field(default_factory=list)
    memories: list[Wanted] = field(default_factory=list)
    pitfalls: list[Wanted] = field(default_factory=list)
    questions: list[Wanted] = field(default_factory=list)
    stale_lines: list[StaleLine] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)

    def worthwhile(self) -> set[MessageKey]:
        """The messages that are labelled as worth keeping."""
        return {
            *(turn.key for turn in self.turns if turn.durable and not turn.machine),
            *(message.key for message in self.agent_messages if message.grade),
            *(delegation.key for delegation in self.delegations if delegation.research),
            *(mention.key for pitfall in self.pitfalls for mention in pitfall.evidence),
        }

    def resolve(self, db: Database) -> None:
        """Gives each mention the warehouse's own key for its message."""
        rows = db.tuples("SELECT session_id, message_id, timestamp FROM messages ORDER BY author = 'human', session_id")
        keys = {(session_id, message_id) for session_id, message_id, _ in rows}
        at_time = {(session_id, time): message_id for session_id, message_id, time in rows}
        # A record that forks share is stored once, maybe under another of their sessions.
        session_of = {message_id: session_id for session_id, message_id, _ in rows}
        evidence = [m for wanted in (*self.memories, *self.pitfalls, *self.questions) for m in wanted.evidence]
        evidence += [mention for reading in self.readings for mention in reading.evidence]
        for mention in (*self.turns, *self.agent_messages, *self.delegations, *evidence):
            if mention.key in keys:
                continue
            if mention.message_id in session_of:
                mention.session_id = session_of[mention.message_id]
            elif mention.timestamp:
                time = mention.timestamp.astimezone(UTC).replace(tzinfo=None)
                mention.message_id = at_time.get((mention.session_id, time), mention.message_id)


def read_golden(folder: Path) -> Golden:
    golden = Golden(
        _read(folder / "human_turns.jsonl", Turn),
        _read(folder / "agent_messages.jsonl", AgentMessage),
        _read(folder / "delegations.jsonl", Delegation),
        _read(folder / "memories.jsonl", Wanted),
        _read(folder / "pitfalls.jsonl", Wanted),
        _read(folder / "questions.jsonl", Wanted),
        _read(folder / "stale_lines.jsonl", StaleLine),
        _read(folder / "readings.jsonl", Reading),
    )
    if golden == Golden():
        raise UserError(f"{folder} holds no labels. Name one team's folder, with files such as human_turns.jsonl.")
    return golden


class Decision(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def evidence(self) -> Sequence[str]:
        """Each as `session_id/message_id`."""


def golden_from_decisions(approved: Sequence[Decision], dismissed: Sequence[Decision]) -> Golden:
    """Approved memories should be found, and dismissed ones should not. What was never mined says nothing."""
    by_standing: dict[Standing, Sequence[Decision]] = {"current": approved, "dismissed": dismissed}
    decided = [
        Wanted(memory=decision.text, evidence=[_mention(name) for name in decision.evidence], status=status)
        for status, decisions in by_standing.items()
        for decision in decisions
        if decision.evidence
    ]
    if not decided:
        raise UserError("There is nothing to score against. Approve or dismiss some proposals, or pass --golden DIR.")
    return Golden(memories=decided)


def _mention(name: str) -> Mention:
    session_id, _, message_id = name.rpartition("/")
    return Mention(session_id=session_id, message_id=message_id)


LabelT = TypeVar("LabelT")


def _read(path: Path, label_type: type[LabelT]) -> list[LabelT]:
    labels = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n") if path.exists() else []
    for number, line in enumerate(lines, start=1):
        try:
            labels += [msgspec.json.decode(line, type=label_type)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise UserError(f"{path}:{number} is not a label: {error}. Mend or delete that line.") from error
    return labels
