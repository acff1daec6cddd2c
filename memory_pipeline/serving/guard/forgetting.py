"""Takes sessions or text out of the shared log: the one exception to its being append-only."""

import os
from collections.abc import Callable, Sequence

from memory_pipeline.serving.guard import log as shared_log

_SESSION_TABLES = ("entries", "sessions", "leases", "views", "seen", "injections")
_TEXT_COLUMNS = {
    "entries": ("request", "note", "added_text"),
    "sessions": ("request",),
    "leases": ("intent",),
    "faults": ("detail",),
}


def forget(
    state: str | os.PathLike[str], session_ids: Sequence[str] = (), scrub: Callable[[str], str] | None = None
) -> int:
    """Deletes these sessions' rows and blanks each value that `scrub` would change. Returns the rows reached."""
    if not shared_log.exists(state):
        return 0
    log = shared_log.connect(state)
    if scrub:
        log.create_function("holds_text", 1, lambda value: scrub(value) != value)
    before = log.total_changes
    with shared_log.transaction(log):
        for table in _SESSION_TABLES:
            with_subagents = f"DELETE FROM {table} WHERE session_id = ?1 OR instr(session_id, ?1 || '/') = 1"
            log.executemany(with_subagents, [(session,) for session in session_ids])
        for table, columns in _TEXT_COLUMNS.items() if scrub else ():
            for column in columns:
                log.execute(f"UPDATE {table} SET {column} = '' WHERE holds_text({column})")
        reached = log.total_changes - before
        log.execute("DELETE FROM cache")
    # Deleted text lingers in free pages and in the write-ahead file until both are rewritten.
    log.execute("VACUUM")
    log.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return reached
