"""The `guard_log` stage: the shared log and the silent reverts of recent history, loaded into the warehouse."""

from memory_pipeline.errors import UserError
from memory_pipeline.repo.git import git, is_partial_clone
from memory_pipeline.repo.worktree import TRUNK_REFS
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.guard.actions import entry_rows
from memory_pipeline.serving.guard.scan.silent_reverts import Finding, scan, silenced_ids
from memory_pipeline.serving.guard.visit import moment
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.guard import GuardEntry, HistoryScan, Injection, SilentRevert
from memory_pipeline.text.ids import content_id

_MOST_COMMITS = 300


def load_guard_log(context: StageContext) -> Outcome:
    counts: dict[str, int | float] = {"entries": 0, "injections": 0}
    if hook_log.exists(context.project.state):
        log = hook_log.connect(context.project.state)
        entries, injections = entry_rows(log), _injections(log)
        context.db.replace(GuardEntry, entries)
        context.db.replace(Injection, injections)
        counts |= {"entries": len(entries), "injections": len(injections)}
    notes = []
    try:
        # In a partial clone, reading old files would download them.
        if not is_partial_clone(context.project.root):
            _scan_recent_history(context)
    except UserError as error:
        notes.append(f"Recent history was not scanned for silent reverts; `git fetch` may mend that. {error}")
    reverts = context.db.value("SELECT count(*) FROM silent_reverts")
    return Outcome(counts | {"silent_reverts": reverts}, notes)


def _scan_recent_history(context: StageContext) -> None:
    """Scans the recent days up to the checked-out commit, unless nothing that bears on it has changed."""
    root, days = context.project.root, context.settings.recent_days
    tip = git(root, "rev-list", "--timestamp", "--max-count=1", "HEAD", "--", check=False)
    trunk = git(root, "rev-list", "--no-walk", "--ignore-missing", *TRUNK_REFS, "--")
    inputs = content_id(context.code_version, tip, trunk, str(days), *sorted(silenced_ids(root)))
    if context.db.value("SELECT inputs FROM history_scans") == inputs:
        return
    reverts, commits = [], 0
    if tip:
        since = max(0, int(int(tip.split()[0]) - days * 86_400))
        commits = int(
            git(root, "rev-list", "--count", f"--max-age={since}", f"--max-count={_MOST_COMMITS}", "HEAD", "--")
        )
        reverts = [_revert(finding) for finding in scan(root, ["HEAD"], days, commits).findings]
    with context.db.transaction():
        context.db.replace(SilentRevert, reverts)
        context.db.replace(HistoryScan, [HistoryScan(inputs=inputs, commits=commits)])


def _revert(finding: Finding) -> SilentRevert:
    return SilentRevert(
        commit_id=finding.commit.id,
        undoes=finding.undoes.id,
        file=finding.file,
        timestamp=moment(finding.commit.time),
        author=finding.commit.author,
        subject=hook_log.redacted(finding.commit.subject),
        undone_author=finding.undoes.author,
        undone_subject=hook_log.redacted(finding.undoes.subject),
        removed=finding.removed,
        restored=finding.restored,
    )


def _injections(log: hook_log.Log) -> list[Injection]:
    rows = log.execute("SELECT id, at, session_id, agent, memory_id, trigger FROM injections ORDER BY id")
    return [
        Injection(
            injection_id=number, timestamp=moment(at), session_id=session, agent=agent, memory_id=memory, trigger=cause
        )
        for number, at, session, agent, memory, cause in rows
    ]
