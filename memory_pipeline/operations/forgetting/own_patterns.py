"""Holds what is already stored to the user's `secret_patterns`, whenever they change."""

from collections.abc import Callable
from functools import partial

from memory_pipeline.files import write_whole
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import Runner
from memory_pipeline.store import warehouse
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.phrasing import counted


def redact_stored(
    project: Project, settings: Settings, runner: Runner, clear_history: Callable[[], None] | None = None
) -> list[str]:
    """Returns notes. An interrupted call is finished by the next."""
    applied, patterns = project.state / "secret-patterns-applied", settings.secret_patterns
    if not patterns:
        applied.unlink(missing_ok=True)
    if not patterns or (applied.exists() and applied.read_text(encoding="utf-8") == content_id(*patterns)):
        return []
    from memory_pipeline.operations.forgetting import forget, rows
    from memory_pipeline.serving import hook_log
    from memory_pipeline.transcripts.redaction.secret_rules import apply_own_patterns

    scrub = partial(apply_own_patterns, patterns=patterns)
    with warehouse.locked(project):
        notes = forget.purge_ledger(project, (), scrub)
        hook_log.forget(project.state, scrub=scrub)
        if project.warehouse.exists() or project.working_warehouse.exists():
            with warehouse.writing(project) as db:
                touched = rows.purge(db, (), scrub)
            if clear_history:
                clear_history()
            notes += forget.remake(project, runner, had_run=True, keep_history=bool(clear_history))
            notes.append(f"Applied secret_patterns to what is stored, which changed {counted(touched, 'session')}.")
        write_whole(applied, content_id(*patterns))
    return notes
