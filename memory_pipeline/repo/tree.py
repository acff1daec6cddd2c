"""What the repository holds today, for miners that must say only what is still true."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from memory_pipeline.repo.git import git_bytes
from memory_pipeline.store.database import Database

_MAX_BYTES = 400_000


class Checkout:
    def __init__(self, root: Path, db: Database) -> None:
        self.root = root.resolve()
        self.files = frozenset[str](db.column("SELECT path FROM repository"))

    @cached_property
    def folders(self) -> frozenset[str]:
        found = {""}
        for path in self.files:
            while (path := posixpath.dirname(path)) not in found:
                found.add(path)
        return frozenset(found)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for path in sorted(self.files):
            named[posixpath.basename(path)].append(path)
        return dict(named)

    def holds(self, path: str) -> bool:
        return path in self.files or path in self.folders

    def named(self, name: str) -> list[str]:
        """The tracked files with this name, in any folder."""
        return self._by_name.get(name, [])

    def resolve(self, written: str) -> str | None:
        """The one tracked file that a full, absolute or shortened path stands for."""
        candidates = self.named(posixpath.basename(written))
        if within := [path for path in candidates if f"/{written}".endswith(f"/{path}")]:
            return max(within, key=len)
        longer = [path for path in candidates if path.endswith(f"/{written}")]
        return longer[0] if len(longer) == 1 else None

    def text(self, path: str) -> str:
        """The start of a tracked regular file. Empty for anything else, or if a symlink leads to it."""
        file = self.root / path
        try:
            if path not in self.files or file.resolve() != file or not file.is_file():
                return ""
            with file.open(encoding="utf-8-sig", errors="replace") as opened:
                return opened.read(_MAX_BYTES)
        except (OSError, RuntimeError):  # RuntimeError is a loop of symlinks.
            return ""

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those of `paths` that git's ignore rules cover, whether as files or as folders."""
        # Git gives up at the first path that lies outside the checkout or behind a link or submodule.
        safe = [path for path in paths if not self._is_beyond_reach(path)]
        asked = "".join(f"./{path}\0./{path}/\0" for path in safe).encode()
        answer = git_bytes(self.root, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, check=False)
        return {path[2:].rstrip("/") for path in answer.decode(errors="replace").split("\0") if path}

    def _is_beyond_reach(self, path: str) -> bool:
        parts = path.split("/")
        prefixes = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
        return ".." in parts or "" in parts or any(p in self.files or (self.root / p).is_symlink() for p in prefixes)

    def matches(self, pattern: str) -> Counter[str]:
        """Every stretch of a tracked text file that an extended regular expression matches, counted."""
        return Counter(self._grep("-ohE", "-e", pattern).splitlines())

    def mentioning(self, text: str) -> list[str]:
        """The tracked text files that hold `text`."""
        return self._grep("-lzF", "-e", text).split("\0")[:-1]

    def _grep(self, *arguments: str) -> str:
        plain = ("-I", "--no-color", "--no-line-number", "--no-column")
        return git_bytes(self.root, "grep", *plain, *arguments, check=False).decode(errors="replace")
