"""Who is working on which paths. A lease lasts while its session is live, and no two sessions' leases overlap."""

from memory_pipeline.repo.worktree import covers
from memory_pipeline.serving.guard import entries
from memory_pipeline.serving.guard.log import redacted, transaction
from memory_pipeline.serving.guard.visit import Visit

_LIVE = """SELECT l.path, l.session_id, s.agent, s.worktree, iif(l.claimed, l.intent, s.request), l.claimed, s.active_at
           FROM sessions s JOIN leases l USING (session_id) WHERE NOT s.ended AND s.active_at >= ? ORDER BY l.path"""


class Lease:
    def __init__(self, row: tuple[str, str, str, str, str, int, float]) -> None:
        self.path, self.session_id, self.agent, self.worktree, self.intent, claimed, self.active_at = row
        self.claimed = bool(claimed)
        """Whether it was claimed with an intent, and not taken by an edit."""


def live(visit: Visit) -> list[Lease]:
    return [Lease(row) for row in visit.log.execute(_LIVE, (visit.live_since,))]


def held_by_others(visit: Visit, path: str) -> list[Lease]:
    return [
        lease
        for lease in live(visit)
        if lease.session_id != visit.session_id and (covers(lease.path, path) or covers(path, lease.path))
    ]


def take(visit: Visit, path: str) -> None:
    """For an edit. It does nothing while another session holds the file."""
    with transaction(visit.log):
        if not held_by_others(visit, path):
            visit.log.execute("DELETE FROM leases WHERE path = ? AND session_id != ?", (path, visit.session_id))
            visit.log.execute("INSERT OR IGNORE INTO leases VALUES (?, ?, '', 0)", (path, visit.session_id))


def claim(visit: Visit, paths: list[str], intent: str) -> list[Lease]:
    """Claims all of `paths`, or none: then it returns the leases in the way."""
    intent = redacted(intent)
    with transaction(visit.log):
        in_the_way = {lease.path: lease for path in paths for lease in held_by_others(visit, path)}
        for path in () if in_the_way else paths:
            visit.log.execute("REPLACE INTO leases VALUES (?, ?, ?, 1)", (path, visit.session_id, intent))
            entries.append(visit, entries.CLAIM, path, note=intent)
    return list(in_the_way.values())


def release(visit: Visit) -> int:
    return visit.log.execute("DELETE FROM leases WHERE session_id = ?", (visit.session_id,)).rowcount
