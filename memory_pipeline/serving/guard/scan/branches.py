"""The commits that a scan looks at, and who made each on which branch."""

import re
from collections.abc import Sequence

from memory_pipeline.errors import UserError
from memory_pipeline.repo.git import git
from memory_pipeline.repo.worktree import TRUNK_REFS
from memory_pipeline.serving.guard.git_log import Commit, Root, read_log

_PULL_REQUEST = re.compile(r"\([#!](\d+)\)$")


def load_commits(
    root: Root, revisions: Sequence[str], recent_seconds: int, most: int | None, trunk_tips: Sequence[str] = ()
) -> list[Commit]:
    """The commits of the range and those recent before them, parents first. `trunk_tips` extend the trunk."""
    limit = [f"--max-count={most}"] if most else []
    try:
        listing = git(root, "rev-list", "--timestamp", "--parents", *limit, "--end-of-options", *revisions, "--")
    except UserError as error:
        raise UserError(f"{error}\nGive a range as git takes it, such as origin/main..HEAD.") from error
    rows = [line.split() for line in listing.splitlines()]
    if not rows:
        return []
    in_range = {row[1] for row in rows}
    parents = {parent for row in rows for parent in row[2:]}
    tips = [row[1] for row in rows if row[1] not in parents]
    since = max(0, min(int(row[0]) for row in rows) - recent_seconds)
    commits = read_log(root, "--stdin", "--topo-order", "--reverse", f"--max-age={since}", stdin=tips)
    for bit, commit in enumerate(commits):
        commit.bit, commit.in_range = bit, commit.id in in_range
    _name_branches(commits, _trunk_chain(root, since) | set(trunk_tips), tips)
    return commits


def _trunk_chain(root: Root, since: int) -> set[str]:
    options = ("--first-parent", "--ignore-missing", f"--max-age={since}")
    return set(git(root, "rev-list", *options, *TRUNK_REFS, "--").split())


def _name_branches(commits: list[Commit], trunk: set[str], tips: list[str]) -> None:
    """A branch is a chain of first parents: the trunk's, then each tip's, then that of each branch merged in."""
    by_id = {commit.id: commit for commit in commits}
    for commit in commits:
        commit.branch = "trunk" if commit.id in trunk else ""
    for start in [*tips, *(parent for commit in reversed(commits) for parent in commit.parents[1:])]:
        step = by_id.get(start)
        while step and not step.branch:
            step.branch = start
            step = by_id.get(step.parents[0]) if step.parents else None
    for commit in commits:
        if squashed := _PULL_REQUEST.search(commit.subject):
            commit.branch = f"#{squashed[1]}"
