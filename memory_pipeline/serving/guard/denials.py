"""Words the gate's refusals and holds."""

from contextlib import suppress
from pathlib import Path

from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.serving.guard import descriptions as wording
from memory_pipeline.serving.guard import entries
from memory_pipeline.serving.guard.notices import Notice
from memory_pipeline.serving.guard.visit import Visit


def explain(visit: Visit, notices: list[Notice]) -> str:
    refused = [notice.review for notice in notices if notice.review.undone]
    told = []
    for review in refused:
        told.append(f"Refused: this edit of {review.path} would undo recent work.")
        told += wording.describe_conflicts(visit, review.undone, f"{review.before}\n{review.after}")
    if not refused:
        paths = ", ".join(notice.review.path for notice in notices)
        told.append(f"Held once, so that you know this before you edit {paths}:")
    for notice in notices:
        told += _background(visit, notice) + _mined_reason(visit, notice)
    if not refused:
        told.append("Nothing was changed. If the edit still makes sense, send it again and it will not be held.")
        return "\n".join(told)
    if any(not conflict.is_elsewhere for review in refused for conflict in review.undone):
        told.append("To go on, read the file as it is now and make your edit so that it keeps that work.")
    if any(conflict.is_elsewhere for review in refused for conflict in review.undone):
        told.append("To go on, bring that change in first (merge or rebase), or edit only other lines of the file.")
    told.append(wording.how_to_allow(visit, [review.path for review in refused]))
    told.append(f"`memory-pipeline why {refused[0].path}` tells more.")
    return "\n".join(told)


def _background(visit: Visit, notice: Notice) -> list[str]:
    review = notice.review
    told = [
        f"- Decided: {wording.quoted(text)}" + (f" Why: {wording.quoted(reasoning)}" if reasoning else "")
        for _, text, reasoning in notice.decisions
    ]
    told += [f"- {wording.describe_lease(visit, lease)}" for lease in notice.leases]
    # One line for each request, however many edits it took.
    latest = {(c.session_id, c.request): c for c in reversed(notice.unseen) if not review.undone}
    for change in sorted(latest.values(), key=lambda change: -change.at)[: wording.MOST_CHANGES]:
        told.append(f"- {review.path} was changed by {wording.describe(visit, change)}")
        told += [f"    it wrote: {line}" for line in wording.written_lines(visit, change)]
    return told


def _mined_reason(visit: Visit, notice: Notice) -> list[str]:
    """A teammate's commit is not in this machine's log, but the session behind it may have been mined."""
    project = Project(Path(visit.root), Path(visit.state))
    changes = [conflict.change for conflict in notice.review.undone] or notice.unseen
    commit = next((change for change in changes if change.kind == entries.COMMIT and not change.session_id), None)
    if not commit or not project.warehouse.exists():
        return []
    from memory_pipeline.serving.guard.why.account import session_behind

    with suppress(UserError):  # The refusal stands without it.
        if item := session_behind(project, commit.commit_id, commit.path):
            said = f" Its agent said: {wording.quoted(item.reasoning)}" if item.reasoning else ""
            origin = f"Commit {commit.commit_id[:10]} came from session {item.session_id}"
            return [f"- {origin}, asked: {wording.quoted(item.request)}{said}"]
    return []
