"""Which sessions belong to the repository."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from memory_pipeline import locations
from memory_pipeline.git import git
from memory_pipeline.sources.paths import TrackedFiles, normalise


@dataclass
class Scope:
    root: str
    tracked: TrackedFiles
    _marks: dict[str, set[str]] = field(default_factory=dict)

    def checkout(self, cwd: str) -> str | None:
        """The checkout of this repository that holds `cwd`, spelled as `cwd` spells it."""
        found = _checkout_here(cwd)
        if found is None or not self._is_ours(found):
            return None
        inside = os.path.relpath(os.path.realpath(cwd), found)
        return normalise(cwd).removesuffix("" if inside == "." else f"/{normalise(inside)}")

    def is_elsewhere(self, cwd: str) -> bool:
        """Whether `cwd` exists here and belongs to another repository."""
        found = _checkout_here(cwd) if os.path.isdir(cwd) else None
        return found is not None and not self._is_ours(found)

    def may_hold(self, cwd: str) -> bool:
        """Whether a session that the search came across is worth reading. A folder that is gone may have been ours."""
        return bool(self.checkout(cwd)) or not os.path.isdir(cwd)

    def holds(self, cwd: str | None, remote: str | None, paths: set[str]) -> bool:
        """Whether a session that the search came across is this repository's."""
        if cwd and (self.checkout(cwd) or os.path.isdir(cwd)):
            return bool(self.checkout(cwd))
        if remote and locations.normalise_remote(remote) in self._marks_of(self.root):
            return True
        # A deleted worktree or a moved clone: it is known by its name together with its files.
        named = bool(cwd) and any(name in (cwd or "").lower() for name in self._names)
        known = {path for path in paths if path in self.tracked.files and "/" in path}
        files = {path for path in paths if "/" in path and path not in self.tracked.folders}
        was_worktree = any(f"{normalise(cwd or '')}/".startswith(f"{normalise(folder)}/") for folder in self.worktrees)
        return was_worktree or (
            len(known) >= (2 if named else 8) and len(known) >= len(files) * (0.5 if named else 0.8)
        )

    @cached_property
    def worktrees(self) -> list[str]:
        return worktrees(self.root)

    @cached_property
    def _names(self) -> set[str]:
        return {name.rpartition("/")[2].lower() for name in (*self.worktrees[:1], *_remotes(self.root))}

    def _is_ours(self, checkout: str) -> bool:
        return checkout == self.root or not self._marks_of(checkout).isdisjoint(self._marks_of(self.root))

    def _marks_of(self, checkout: str) -> set[str]:
        """What a repository's worktrees, clones and forks have in common."""
        if checkout not in self._marks:
            git_dir = os.path.realpath(locations.common_git_dir(checkout))
            self._marks[checkout] = {git_dir, locations.repository_key(checkout), *_remotes(checkout)}
        return self._marks[checkout]


def worktrees(root: str) -> list[str]:
    """The main checkout, then the others that git knows of, deleted ones included."""
    lines = git(root, "worktree", "list", "--porcelain", check=False).split("\n")
    return [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")] or [root]


def _remotes(checkout: str) -> list[str]:
    lines = git(checkout, "config", "--get-regexp", r"^remote\.(origin|upstream)\.url$", check=False).splitlines()
    return [locations.normalise_remote(line.partition(" ")[2]) for line in lines]


def _checkout_here(cwd: str) -> str | None:
    return locations.find_checkout(cwd) if os.path.isabs(cwd) and "\0" not in cwd and len(cwd) < 4096 else None
