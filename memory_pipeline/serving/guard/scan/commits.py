"""The commits that a scan looks at, and who made each on which branch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memory_pipeline.errors import UserError
from memory_pipeline.repo.git import git, git_bytes
from memory_pipeline.repo.worktree import TRUNK_REFS
from memory_pipeline.serving.guard.patches import Root

_PULL_REQUEST = re.compile(r"\([#!](\d+)\)$")


@dataclass(slots=True, eq=False)
class Commit:
    id: str
    parents: list[str]
    time: int
    author: str
    email: str
    message: str
    in_range: bool
    bit: int
    """Its place in the order, parents first, and so in a set of ancestors."""
    branch: str = ""
    """The same for commits made on one branch. Git does not record it, so it is read off the graph."""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def has_author_of(self, other: "Commit") -> bool:
        return self.author == other.author or self.email.lower() == other.email.lower() != ""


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
    options = ("--stdin", "--topo-order", "--reverse", f"--max-age={since}", "--encoding=UTF-8")
    fields = "--format=%H%x00%P%x00%ct%x00%aN%x00%aE%x00%B%x00"
    text = git_bytes(root, "rev-list", *options, fields, stdin="\n".join(tips).encode()).decode(errors="replace")
    values = iter(text.split("\0"))
    commits = []
    for bit, (header, parent_ids, time, author, email, message) in enumerate(zip(*[values] * 6, strict=False)):
        commit_id = header.rpartition("\n")[2]
        commits.append(
            Commit(commit_id, parent_ids.split(), int(time), author, email, message.strip(), commit_id in in_range, bit)
        )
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
