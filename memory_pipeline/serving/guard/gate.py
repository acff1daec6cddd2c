"""The gate before an edit: it refuses, holds once, or passes in silence and takes the lease."""

from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving.guard import entries, leases, recording
from memory_pipeline.serving.guard import log as shared_log
from memory_pipeline.serving.guard.generated import is_guarded
from memory_pipeline.serving.guard.notices import Notice
from memory_pipeline.serving.guard.review import Review
from memory_pipeline.serving.guard.visit import Visit
from memory_pipeline.serving.hook_events import FileEdit
from memory_pipeline.serving.recall.standing import standing_decisions


def before_edit(visit: Visit, edits: list[FileEdit], call_id: str) -> str:
    """Why these edits, which succeed or fail together, may not go ahead; empty if they may."""
    reviews = [review for edit in edits if (review := _review(visit, edit))]
    decided = {r.path: standing_decisions(visit.state, visit.root, r.path) for r in reviews if r.is_first_edit}
    with shared_log.transaction(visit.log):
        told = shared_log.seen(visit.log, visit.listener)
        notices = [Notice(review, told, decided.get(review.path, [])) for review in reviews]
        notices = [notice for notice in notices if notice.stops_edit]
        for notice in notices:
            _log_notice(visit, notice)
        for review in () if notices else reviews:
            leases.take(visit, review.path)
            recording.expect_edit(visit, review.path, call_id, review.old, review.after)
    if not notices:
        return ""
    from memory_pipeline.serving.guard.denials import explain

    return explain(visit, notices)


def _review(visit: Visit, edit: FileEdit) -> Review | None:
    before = checkout.read_text(visit.root, edit.path) if is_guarded(edit.path) else None
    if before is None:
        return None
    # An edit that does not fit will fail by itself, but its session can still be told what it has not seen.
    after = edit.applied_to(before)
    after = before if after is None else after.removeprefix("\ufeff")
    if len(after) > checkout.MAX_FILE_BYTES:
        return None
    return Review(visit, edit.path, before, after, replaces_file=edit.content is not None or edit.deletes)


def _log_notice(visit: Visit, notice: Notice) -> None:
    review = notice.review
    shared_log.mark_seen(visit.log, visit.listener, notice.keys)
    shared_log.record_injections(visit.log, visit.session_id, visit.agent, [d[0] for d in notice.decisions], "gate")
    changes = [conflict.change for conflict in review.undone] or notice.unseen
    causes = [change.session_id or change.commit_id for change in changes]
    causes += [lease.session_id for lease in notice.leases] + [decision[0] for decision in notice.decisions]
    entries.append(
        visit, entries.REFUSED if review.undone else entries.HELD, review.path, note=" ".join(sorted(set(causes)))
    )
