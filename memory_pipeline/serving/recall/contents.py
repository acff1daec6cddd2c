"""Decides what agents may be served, from the ledger and the warehouse."""

import posixpath
from collections import defaultdict
from datetime import UTC, datetime

import msgspec

from memory_pipeline.memories.catalogue import Catalogue
from memory_pipeline.memories.ledger import Entry
from memory_pipeline.serving.recall.snapshot import FIXES, MEMORIES, TASKS
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Memory
from memory_pipeline.store.tables.work_log import WorkLog
from memory_pipeline.text.words import cut_middle, one_line, shortened

_CUES = 5
_ENDINGS = {
    "committed": "Committed",
    "uncommitted": "Left uncommitted",
    "failing": "Ended with checks failing",
    "interrupted": "Interrupted",
    "no_changes": "Changed nothing",
}


class Content(msgspec.Struct, frozen=True, kw_only=True):
    shelf: str
    id: str
    kind: str
    text: str
    reasoning: str = ""
    region: str = ""
    paths: tuple[str, ...] = ()
    branch: str = ""
    evidence: int = 0
    at: float = 0.0
    flagged: bool = False
    needs: tuple[str, ...] = ()
    """The files that it names and that were there when it was approved."""
    cues: str = ""
    """Other words by which it can be found: those of the moments in which it arose. Never shown."""
    signatures: tuple[str, ...] = ()


def contents(catalogue: Catalogue, db: Database | None) -> list[Content]:
    """`catalogue` must lie under the served ledger. `db` is None before the first run."""
    quotes, signatures = (_quotes(db), _signatures(db)) if db else ({}, {})
    found = []
    for memory in catalogue.memories:
        decision = catalogue.decision(memory.memory_id)
        keys = tuple(signatures.get(memory.memory_id, ()))
        if memory.status == "approved" and decision and decision.action == "approve":
            flagged = catalogue.flag(memory.memory_id) is not None
            found.append(_approved(memory, decision, flagged, quotes.get(memory.memory_id, ""), keys))
        elif memory.status == "proposed" and keys and memory.memory_id not in catalogue.attached:
            found.append(_fix(memory, keys))
    return found + [_task(row) for row in (db.select(WorkLog, "ORDER BY session_id") if db else ())]


def _approved(memory: Memory, decision: Entry, flagged: bool, quotes: str, signatures: tuple[str, ...]) -> Content:
    return Content(
        shelf=MEMORIES,
        id=memory.memory_id,
        kind=decision.kind,
        text=one_line(decision.text),
        # Without a model, the mined reasoning only tells when it was said, and may quote the transcript.
        reasoning=one_line(decision.reason or (memory.reasoning if memory.call_id else "")),
        region=decision.region,
        paths=tuple(memory.paths or decision.paths),
        evidence=max(memory.sessions, decision.sessions),
        at=_seconds(memory.last_seen or decision.naive_time),
        flagged=flagged,
        needs=tuple(path for path in decision.paths if posixpath.basename(path) in decision.text),
        cues=f"{memory.reasoning} {quotes}",
        signatures=signatures,
    )


def _fix(memory: Memory, signatures: tuple[str, ...]) -> Content:
    return Content(
        shelf=FIXES,
        id=memory.memory_id,
        kind=memory.kind,
        text=one_line(memory.text),
        evidence=memory.sessions,
        at=_seconds(memory.last_seen),
        signatures=signatures,
    )


def _task(row: WorkLog) -> Content:
    parts = [
        _ENDINGS[row.outcome],
        _listed("Last asked", [row.last_request] if row.last_request else [], 1),
        _listed("Left open", row.left_open, 3),
        _listed("Tried", row.tried, 3),
        _listed("Commits", row.commits[::-1], 2),
        _listed("Files", row.files_changed, 4),
    ]
    return Content(
        shelf=TASKS,
        id=row.session_id,
        kind=row.outcome,
        text=shortened(row.task, 300),
        reasoning=". ".join(filter(None, parts)) + ".",
        paths=tuple(row.files_changed),
        branch=row.branch or "",
        at=_seconds(row.ended_at or row.started_at),
        cues=" ".join([cut_middle(row.last_request, 300), *row.commits[:_CUES], *row.files_changed[:_CUES]]),
    )


def _listed(label: str, values: list[str], most: int) -> str:
    shown = "; ".join(shortened(value, 140).rstrip(".") for value in values[:most])
    return f"{label}: {shown}" + (f" and {len(values) - most} more" if len(values) > most else "") if values else ""


def _quotes(db: Database) -> dict[str, str]:
    sql = "SELECT memory_id, string_agg(left(quote, 300), ' ' ORDER BY position) FROM citations WHERE position <= ?"
    return dict(db.tuples(f"{sql} GROUP BY memory_id", [_CUES]))


def _signatures(db: Database) -> dict[str, list[str]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for memory_id, signature in db.tuples(
        """SELECT DISTINCT g.memory_id, unnest(p.signatures) FROM pitfalls p
           JOIN shards s USING (topic) JOIN grouped_memories g USING (shard_id) ORDER BY ALL"""
    ):
        found[memory_id].append(signature)
    return found


def _seconds(time: datetime | None) -> float:
    return time.replace(tzinfo=UTC).timestamp() if time else 0.0
