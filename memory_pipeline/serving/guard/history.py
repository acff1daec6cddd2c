"""A file's recent commits as changes: those that this checkout has, and those on branches that it is behind.

Asking git costs more than the rest of the gate, so two things are cached: which recent commits touch which file,
until a branch moves, and what they did to a file, until it gets another. Reading a file, which agents do before they
edit it, fills both.
"""

import json

from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.guard.entries import COMMIT, Change, decode_hunks
from memory_pipeline.serving.guard.visit import Visit


def recent_commits(visit: Visit, path: str) -> list[Change]:
    """Oldest first."""
    # Searched as text: parsing the whole index would cost more than finding one row of it.
    row = commit_index(visit).partition(f"\n{json.dumps(path)}\t")[2].partition("\n")[0]
    if not row:
        return []
    key = f"history:{visit.root}:{path}"
    described = hook_log.cached(visit.log, key, row)
    if described is None:
        from memory_pipeline.serving.guard.history_reading import describe_commits

        described = json.dumps(describe_commits(visit.root, path, json.loads(row)))
        hook_log.cache(visit.log, key, row, described)
    found = []
    for at, hunks, *rest in json.loads(described):
        if at >= visit.recent_since:
            new = Change(COMMIT, at, path, decode_hunks(hunks))
            new.commit_id, new.branch, new.agent, new.request, new.is_by_user = rest
            new.is_ahead = bool(new.branch)
            found.append(new)
    return found


def commit_index(visit: Visit) -> str:
    """A line for each recently changed file: its path and its commits, both as JSON, with a tab between."""
    key, stamp = f"commits:{visit.root}", f"{visit.recent_days} {checkout.refs_stamp(visit.root)}"
    index = hook_log.cached(visit.log, key, stamp)
    if index is None:
        from memory_pipeline.serving.guard.history_reading import commits_by_path

        by_path = commits_by_path(visit.root, int(visit.recent_since))
        index = "".join(f"\n{json.dumps(path)}\t{json.dumps(commits)}" for path, commits in by_path.items())
        hook_log.cache(visit.log, key, stamp, index)
    return index
