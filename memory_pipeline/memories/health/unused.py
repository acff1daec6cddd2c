"""Finds what costs every session its attention and has served none for a long time."""

import posixpath
from collections.abc import Iterator
from datetime import datetime

from memory_pipeline.memories.health.evidence import Evidence
from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.repo.references import prose_references
from memory_pipeline.store.tables.curation import HealthFinding
from memory_pipeline.text.polarity import DIRECTIVE

LONG_IDLE = 30
"""Sessions."""


def unused(evidence: Evidence) -> Iterator[HealthFinding]:
    last_touch = _last_touches(evidence)
    if not last_touch:
        return
    tracked = listed_tree(evidence.db)
    recalled = dict(evidence.db.tuples("SELECT memory_id, max(timestamp) FROM injections GROUP BY memory_id"))
    # Hooks keep their own count of sessions: one that ran without them could not have recalled anything.
    hooked: list[datetime] = evidence.db.column("SELECT min(timestamp) FROM injections GROUP BY session_id")
    for row in evidence.known.values():
        if row.source == "dismissed" or row.written_at is None or (row.file and row.memory_id):
            continue
        subject, used = evidence.subject(row), [row.written_at]
        memory = evidence.catalogue.by_id.get(subject.memory_id or "")
        if memory:
            used += filter(None, (memory.last_seen, recalled.get(memory.memory_id), recalled.get(row.memory_id)))
        if memory and not subject.file and (idle := sum(start > max(used) for start in hooked)) >= LONG_IDLE:
            detail = f"It is in no instruction file, and none of the last {idle} sessions recalled it. Dismiss it."
            yield subject.finding("unused", detail)
            continue
        if row.file and row.region:
            continue  # It is loaded only for work in its region, so while that is quiet it costs nothing.
        named = [path for r in prose_references(row.text) if r.form == "path" for path in tracked.ending_in(r.name)]
        # A rule that says to leave a file alone is at work when nobody touches it.
        about = [row.region] if row.region else [] if DIRECTIVE.search(row.text) else named
        used += (last_touch[path] for path in about if path in last_touch)
        # A file that is merely quiet for a while is no cause to act.
        idle = evidence.sessions_since(max(used))
        if about and idle >= max(LONG_IDLE, len(evidence.starts) / 2):
            detail = f"None of the last {idle} sessions opened `{about[0]}`. Remove the line, or leave it to recall."
            yield subject.finding("unused", detail)


def _last_touches(evidence: Evidence) -> dict[str, datetime]:
    """For each file and folder, when an agent last used it."""
    latest: dict[str, datetime] = {}
    for path, moment in evidence.db.tuples(
        """SELECT path, max(timestamp) AS moment FROM (SELECT unnest(paths) AS path, timestamp FROM tool_calls)
           GROUP BY path HAVING moment IS NOT NULL ORDER BY moment DESC"""
    ):
        while path and path not in latest:
            latest[path], path = moment, posixpath.dirname(path)
    return latest
