"""The `guard_log` stage: the shared log and the silent reverts of recent history, loaded into the warehouse."""

import json
from datetime import UTC, datetime

from memory_pipeline.guard import log as shared_log
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.guard import GuardEntry, Injection


def load_guard_log(context: StageContext) -> Outcome:
    counts: dict[str, int | float] = {"entries": 0, "injections": 0}
    if shared_log.exists(context.project.state):
        log = shared_log.connect(context.project.state)
        entries, injections = _entries(log), _injections(log)
        context.db.replace(GuardEntry, entries)
        context.db.replace(Injection, injections)
        counts |= {"entries": len(entries), "injections": len(injections)}
    return Outcome(counts)


def _entries(log: shared_log.Log) -> list[GuardEntry]:
    names = ("kind", "session_id", "agent", "worktree", "branch", "commit_id", "path", "request", "note")
    return [
        GuardEntry(
            entry_id=entry_id,
            timestamp=_moment(at),
            lines=[line[0] for line in json.loads(added)],
            lines_removed=removed,
            **dict(zip(names, texts, strict=True)),
        )
        for entry_id, at, added, removed, *texts in log.execute(
            f"SELECT id, at, added, json_array_length(removed), {', '.join(names)} FROM entries ORDER BY id"
        )
    ]


def _injections(log: shared_log.Log) -> list[Injection]:
    rows = log.execute("SELECT id, at, session_id, agent, memory_id, trigger FROM injections ORDER BY id")
    return [
        Injection(
            injection_id=number, timestamp=_moment(at), session_id=session, agent=agent, memory_id=memory, trigger=cause
        )
        for number, at, session, agent, memory, cause in rows
    ]


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
