"""The index of a repository's paths."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from memory_pipeline.repo.git import git


class Tree:
    """Files and their folders, found by how their paths end, as people abbreviate them."""

    def __init__(self, files: Iterable[str]) -> None:
        self.files = frozenset(files) - {""}
        parents = {path.rpartition("/")[0] for path in self.files}
        self.folders = frozenset(folder for parent in parents for folder in ancestors(parent))
        """Without the root."""

    def holds(self, path: str) -> bool:
        """Whether it is a file, a folder or the root."""
        return not path or path in self.files or path in self.folders

    def ending_in(self, name: str, under: str = "") -> list[str]:
        alike = self._by_name.get(posixpath.basename(name), [])
        return [path for path in alike if f"/{path}".endswith(f"/{name}") and is_within(path, under)]

    def files_ending_in(self, name: str) -> list[str]:
        return [path for path in self.ending_in(name) if path in self.files]

    def resolve(self, written: str) -> str | None:
        """The one file that a full, absolute or shortened path stands for."""
        namesakes = self.files_ending_in(posixpath.basename(written))
        if within := [path for path in namesakes if f"/{written}".endswith(f"/{path}")]:
            return max(within, key=len)
        longer = self.files_ending_in(written)
        return longer[0] if len(longer) == 1 else None

    @cached_property
    def names(self) -> list[str]:
        return sorted(self._by_name)

    @cached_property
    def stems(self) -> set[str]:
        return {name.partition(".")[0] for name in self._by_name}

    @cached_property
    def extensions(self) -> set[str]:
        return {posixpath.splitext(path)[1] for path in self.files} - {""}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for path in sorted(self.files | self.folders):
            named[posixpath.basename(path)].append(path)
        return named


def tracked_tree(root: str | os.PathLike[str]) -> Tree:
    return Tree(git(root, "ls-files", "-z").split("\0"))


def working_tree(root: str | os.PathLike[str]) -> Tree:
    """What a commit of everything would hold: with new files, and without deleted ones."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    deleted = git(root, "ls-files", "-z", "--deleted").split("\0")
    return Tree({path.rstrip("/") for path in listed} - set(deleted))


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def ancestors(path: str) -> Iterator[str]:
    """The path, then each folder above it, without the root."""
    while path:
        yield path
        path = path.rpartition("/")[0]
