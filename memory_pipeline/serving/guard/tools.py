"""What agents and people ask of the guard, through MCP or the command line. Each function returns its answer."""

import os
from collections.abc import Sequence

from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving.guard import descriptions as wording
from memory_pipeline.serving.guard import entries, leases, sessions
from memory_pipeline.serving.guard.log import redacted
from memory_pipeline.serving.guard.visit import Visit

_NOTE_LIMIT = 1000


def why(project: Project, target: str) -> str:
    from memory_pipeline.serving.guard.why.account import account_of
    from memory_pipeline.serving.guard.why.text import as_text

    return as_text(account_of(project, target))


def claim(project: Project, paths: Sequence[str], intent: str, session_id: str | None = None) -> str:
    named, intent = [named_path(project, path) for path in paths], _stated(intent, "what you mean to do with them")
    visit = _session_visit(project, session_id)
    sessions.touch(visit)
    if in_the_way := leases.claim(visit, named, intent):
        held = "\n".join(f"- {wording.describe_lease(visit, lease)}" for lease in in_the_way)
        raise UserError(f"Nothing was claimed:\n{held}\nClaim other paths, or wait for that session to end.")
    return f"Claimed {_listed(named)} for session {visit.session_id}, until it ends or falls idle."


def release(project: Project, session_id: str | None = None) -> str:
    visit = _session_visit(project, session_id)
    return f"Released {leases.release(visit)} leases of session {visit.session_id}."


def allow_undo(project: Project, paths: Sequence[str], reason: str, session_id: str | None = None) -> str:
    """Logs a reason, which lets the session undo what others have done to `paths` so far."""
    named, reason = [named_path(project, path) for path in paths], redacted(_stated(reason, "why the work should go"))
    if not named:
        raise UserError("Name the paths that the refusal named.")
    visit = visit_of(project)
    _identify(visit, session_id or sessions.caller(visit, sessions.CALLING) or _last_stopped(visit, named))
    for path in named:
        entries.append(visit, entries.REASON, path, note=reason)
    return f"Logged your reason for {_listed(named)}. Try again now."


def visit_of(project: Project) -> Visit:
    return Visit(str(project.root), str(project.state))


def named_path(project: Project, path: str) -> str:
    """As git names it. A relative path is taken from the working folder if it exists there, else from the root."""
    root = str(project.root)
    from_here = checkout.inside(root, os.path.abspath(path)) if path != "." and os.path.lexists(path) else None
    named = from_here or checkout.inside(root, path)
    if named is None:
        raise UserError(f"{path} lies outside {root}. Give a path in the repository.")
    return named


def _session_visit(project: Project, session_id: str | None) -> Visit:
    visit = visit_of(project)
    # With no hooks installed there is no session, and the process stands in: an MCP server lives as long as one.
    known = session_id or sessions.caller(visit, sessions.CALLING) or sessions.last_active(visit)
    _identify(visit, known or f"process-{os.getpid()}")
    return visit


def _identify(visit: Visit, session_id: str) -> None:
    row = visit.log.execute("SELECT agent FROM sessions WHERE session_id = ?", (session_id,)).fetchone()
    visit.session_id, visit.agent = session_id, row[0] if row else "unknown"


def _last_stopped(visit: Visit, patterns: list[str]) -> str:
    rows = visit.log.execute(
        "SELECT session_id, path FROM entries WHERE worktree = ? AND at >= ? AND kind IN (?, ?) ORDER BY id DESC",
        (visit.root, visit.live_since, entries.REFUSED, entries.HELD),
    )
    stopped = (session for session, path in rows if any(checkout.covers(pattern, path) for pattern in patterns))
    return next(stopped, sessions.last_active(visit))


def _stated(text: str, what: str) -> str:
    if not text.strip() or text.strip() == "WHY":
        raise UserError(f"Say {what}, in words that another session can act on.")
    if len(text) > _NOTE_LIMIT:
        raise UserError(f"Say {what} in at most {_NOTE_LIMIT} characters.")
    return " ".join(text.split())


def _listed(paths: list[str]) -> str:
    return ", ".join(path or "the whole repository" for path in paths)
