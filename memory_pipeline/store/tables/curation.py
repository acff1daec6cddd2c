from datetime import datetime
from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table
from memory_pipeline.store.tables.memories import Kind, Status

FindingKind = Literal["stale", "contradicted", "ignored", "duplicate", "unused"]


@table("known_memories", "known_id", public=True)
class KnownMemory(Row, kw_only=True):
    """Something that is settled already: a statement in an instruction file, or a decision in the ledger."""

    known_id: Annotated[str, "Derived from the file and line, or the ledger entry's id"]
    source: Annotated[Literal["instructions", "approved", "dismissed"], "instructions, approved or dismissed"]
    text: Annotated[str, "What it says; empty for a quotation that a teammate dismissed"]
    region: Annotated[str, "The folder that it applies to"] = ""
    file: Annotated[str | None, "The instruction file"] = None
    line: Annotated[int | None, "The line that it starts on"] = None
    heading: Annotated[str, "The heading that it stands under"] = ""
    memory_id: Annotated[str | None, "The memory, by the id that the ledger uses"] = None
    reason: Annotated[str, "The reason given for the decision"] = ""
    written_at: Annotated[datetime | None, "When the line was last committed, or the decision made"] = None


@table("memory_decisions", "memory_id")
class MemoryDecision(Row, kw_only=True):
    """A memory that a ledger entry is attached to, and what the memory is without it."""

    memory_id: Annotated[str, "The memory"]
    entry_id: Annotated[str, "The ledger entry"]
    ledger_id: Annotated[str, "The id by which the ledger knows the memory"]
    is_rewording: Annotated[bool, "Whether the entry dismissed another memory, which this one says in other words"] = (
        False
    )
    mined_status: Annotated[Status | None, "Its status without the entry; null when only the ledger has it"] = None
    mined_reason: Annotated[str, "The reason for that status"] = ""
    mined_kind: Annotated[Kind, "Its kind as mined"]
    mined_text: Annotated[str, "Its wording as mined"] = ""
    mined_region: Annotated[str, "Its region as mined"] = ""
    mined_personal: Annotated[bool, "Whether it was mined as one person's preference"] = False


@table("known_matches", "memory_id", "known_id")
class KnownMatch(Row, kw_only=True):
    """A memory that says the same as an instruction line or an approved memory, or the opposite."""

    memory_id: Annotated[str, "The memory"]
    known_id: Annotated[str, "The row of known_memories"]
    relation: Annotated[Literal["same", "opposite"], "same or opposite"]
    similarity: Annotated[float, "How alike the two are, from 0 to 1"]


@table("memory_health", "finding_id", "file", "line", "memory_id", public=True)
class HealthFinding(Row, kw_only=True):
    """A finding on an instruction line or an approved memory."""

    finding_id: Annotated[str, "Derived from the finding and what it is about; `check --silence` takes it"]
    file: Annotated[str | None, "The instruction file; null for an approved memory that is in none"] = None
    line: Annotated[int | None, "The line in that file"] = None
    memory_id: Annotated[str | None, "The approved memory, where it is one"] = None
    finding: Annotated[FindingKind, "stale, contradicted, ignored, duplicate or unused"]
    detail: Annotated[str, "What is wrong and what to do about it"]
    text: Annotated[str, "The line or memory itself"]
    name: Annotated[str | None, "For stale: the path, command or identifier that is gone"] = None
    replacement: Annotated[str | None, "For stale: what probably took its place"] = None
    sessions: Annotated[int, "Sessions that tripped on it, contradicted it or ignored it"] = 0
    other_memory_id: Annotated[str | None, "The mined memory whose citations show it"] = None


@table("drafts", "path", public=True)
class Draft(Row, kw_only=True):
    """A drafted instruction file."""

    path: Annotated[str, "Relative to the drafts folder, and to the repository"]
    region: Annotated[str, "The folder that it is for; empty for the root"]
    content: Annotated[str, "Its text"]
    memory_ids: Annotated[list[str], "The memories in it, in order"]


@table("reversals", "memory_id", "newer_id")
class Reversal(Row, kw_only=True):
    """Two memories that say opposite things, and how that was settled."""

    memory_id: Annotated[str, "The one stated earlier"]
    newer_id: Annotated[str, "The one stated last"]
    supersedes: Annotated[bool, "Whether the newer takes its place; if not, two people disagree"]
    detail: Annotated[str, "Who said each, and when"]
