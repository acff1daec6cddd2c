"""The log, the leases and the lost lines as rows, for the command line and the warehouse."""

from dataclasses import dataclass
from typing import Any

import msgspec

from memory_pipeline.project import Project
from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving.guard import descriptions as wording
from memory_pipeline.serving.guard import entries, leases, lines, recovery
from memory_pipeline.serving.guard.log import Log
from memory_pipeline.serving.guard.tools import named_path, visit_of
from memory_pipeline.serving.guard.visit import moment
from memory_pipeline.store.tables.guard import GuardEntry

RESTORED = "put back"


@dataclass(frozen=True)
class LostLines:
    file: str
    line: int
    """Where they stood when they were written."""
    lines: list[str]
    session_id: str
    by: str
    status: str


def entry_rows(log: Log, path: str = "", most: int = -1) -> list[GuardEntry]:
    """The entries at or under `path`, newest first."""
    names = ("kind", "session_id", "subagent_id", "agent", "worktree", "branch", "commit_id", "path", "request", "note")
    query = f"""SELECT id, at, hunks, {", ".join(names)} FROM entries
                WHERE ?1 = '' OR path = ?1 OR instr(path, ?1 || '/') = 1 ORDER BY id DESC LIMIT ?2"""
    rows = []
    for entry_id, at, encoded, *texts in log.execute(query, (path, most)):
        hunks = entries.decode_hunks(encoded)
        written = [hunk.start + offset + 1 for hunk in hunks for offset in range(len(hunk.added))]
        removed = sum(len(hunk.removed) for hunk in hunks)
        named = dict(zip(names, texts, strict=True))
        rows.append(GuardEntry(entry_id=entry_id, timestamp=moment(at), lines=written, lines_removed=removed, **named))
    return rows


def newest_entries(project: Project, path: str, most: int) -> list[dict[str, Any]]:
    return [msgspec.structs.asdict(row) for row in entry_rows(visit_of(project).log, named_path(project, path), most)]


def live_leases(project: Project) -> list[dict[str, Any]]:
    return [vars(lease) | {"active_at": moment(lease.active_at)} for lease in leases.live(visit_of(project))]


def lost_lines(project: Project, under: str, session_id: str | None, *, restore: bool) -> list[LostLines]:
    visit, pattern = visit_of(project), named_path(project, under)
    rows = []
    for path in entries.changed_paths(visit, visit.root):
        text = checkout.read_text(visit.root, path) if checkout.covers(pattern, path) else None
        lost = [] if text is None else recovery.losses(visit, path, text)
        lost = [loss for loss in lost if session_id in (None, loss.change.session_id)]
        failed = recovery.restore(visit, path, lost) if restore and lost else lost
        for loss in lost:
            status = RESTORED if loss not in failed else "its place is gone: put it back by hand" if restore else "lost"
            if not loss.is_intact:
                status = "lost, and logged without its secrets: put it back by hand"
            by = wording.describe(visit, loss.change)
            rows.append(
                LostLines(path, loss.hunk.start + 1, lines.split(loss.text), loss.change.session_id, by, status)
            )
    return rows
