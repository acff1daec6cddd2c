"""Keeps exports and the warehouse in step before a run: withdrawals go out and come in, and new sessions go out."""

from collections.abc import Callable

from memory_pipeline.operations.forgetting.own_patterns import redact_stored
from memory_pipeline.operations.sharing.withdrawing import withdraw_everywhere
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import Runner
from memory_pipeline.store import warehouse
from memory_pipeline.store.database import Database
from memory_pipeline.text.phrasing import counted
from memory_pipeline.transcripts.finding.discovery import given_sources
from memory_pipeline.transcripts.finding.exported import name_in, withdrawn_names


def before_run(
    project: Project, settings: Settings, runner: Runner, clear_history: Callable[[], None] | None = None
) -> list[str]:
    """Returns notes. `clear_history` is for a caller inside Dagster, whose history cannot be deleted from under it."""
    with warehouse.locked(project):
        withdrawal = withdraw_everywhere(project)
        notes = redact_stored(project, settings, runner, clear_history) + withdrawal.notes + withdrawal.failures
        if settings.export_to and not withdrawal.failures:
            from memory_pipeline.operations.sharing.export import export_as_saved

            notes += export_as_saved(project, settings)
        return notes + _honour_tombstones(project, settings, runner, clear_history)


def _honour_tombstones(
    project: Project, settings: Settings, runner: Runner, clear_history: Callable[[], None] | None
) -> list[str]:
    unfinished = project.working_warehouse.with_name("withdrawal-unfinished")
    withdrawn = withdrawn_names(source.location for source in given_sources(project, settings))
    had_run = project.working_warehouse.exists() or project.warehouse.exists()
    if not had_run or not (withdrawn or unfinished.exists()):
        return []
    with warehouse.writing(project) as db:
        sessions = _sessions_from(db, withdrawn)
        if not sessions and not unfinished.exists():
            return []
        from memory_pipeline.operations.forgetting import forget, rows

        unfinished.touch(0o600)
        with db.transaction():
            _read_other_copies_again(db, sessions)
            rows.purge(db, sessions)
    if clear_history:
        clear_history()
    notes = forget.remake(project, runner, had_run=True, keep_history=bool(clear_history))
    unfinished.unlink()
    removed = counted(len(sessions), "session")
    return [f"Removed {removed} withdrawn from an export. Any exported anew is read again.", *notes]


def _sessions_from(db: Database, withdrawn: set[str]) -> set[str]:
    """A tombstone removes only what exports brought: a session kept from its own transcript or a checkpoint stays."""
    copies = db.tuples(
        "SELECT session_id, a.transcript, s.transcript FROM session_authors a JOIN sessions s USING (session_id)"
    )
    return {session_id for session_id, read, kept in copies if name_in(read) in withdrawn and name_in(kept)}


def _read_other_copies_again(db: Database, sessions: set[str]) -> None:
    """A copy that lost to the withdrawn one now counts. Only exports are sure to be on record with their sessions."""
    holders = db.column("SELECT transcript FROM session_authors WHERE session_id IN (SELECT unnest(?))", [[*sessions]])
    others = [path for path in db.column("SELECT location FROM transcripts WHERE sessions > 0") if not name_in(path)]
    db.execute("UPDATE transcripts SET fingerprint = '' WHERE location IN (SELECT unnest(?))", [holders + others])
