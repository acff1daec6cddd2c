"""Makes recorded paths repository-relative, though they were recorded on other machines, in folders long gone."""

import posixpath
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from memory_pipeline.repo.tree import Tree, ancestors

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_DRIVE = re.compile(r"^(?:/mnt|/cygdrive)?/([A-Za-z]):?(?=/)|^([A-Za-z]):")
_HOME = re.compile(r"(?:[a-z]:|//wsl[^/]*/[^/]+|/var|/mnt/\w+)?/(?:Users|home)/([^/]+)|/(root)(?=/|$)", re.I)
_WORKTREE = re.compile(r"(.*?)/(?:\.worktrees|\.\w+/worktrees)/[^/]+")
_DEPENDENCIES = re.compile(r"/(?:node_modules|site-packages|vendor|pkg/mod|\.cargo|\.cache|plugins)(?:/|$)")
_LONGEST_PATH = 1024


def answers(tracked: Tree, asked: Iterable[int]) -> int:
    """A checksum of which of these `endings` are tracked."""
    return sum(_hashes(tracked).intersection(asked))


@lru_cache(maxsize=1)
def _hashes(tracked: Tree) -> frozenset[int]:
    return frozenset(map(_hash, tracked.files | tracked.folders))


def endings(paths: Iterable[str]) -> set[int]:
    """Hashes of all that inference can look up among the tracked files for these paths: their names and endings."""
    found: set[str] = set()
    for path in paths:
        found.update(path.split("/"))
        while path:
            found.add(path)
            path = path.partition("/")[2]
    return set(map(_hash, found))


def _hash(path: str) -> int:
    return zlib.crc32(path.encode(errors="replace"))


def normalise(path: str) -> str:
    """With forward slashes, and one spelling of a drive for Windows, Git Bash and WSL."""
    path = path[:_LONGEST_PATH].replace("\\", "/").removeprefix("file://").removeprefix("//?/")
    return posixpath.normpath(_DRIVE.sub(lambda drive: f"{(drive[1] or drive[2]).lower()}:", path))


def absolute(path: str, folder: str) -> str:
    """`path` as seen from `folder`, which is normalised already."""
    path = normalise(path)
    if path.startswith("~") and (home := _HOME.match(folder)):
        return home[0] + path[1:]
    return path if _ABSOLUTE.match(path) else posixpath.normpath(posixpath.join(folder, path))


def account(cwd: str | None) -> str | None:
    """The name of the home folder that holds `cwd`."""
    home = _HOME.match(normalise(cwd)) if cwd else None
    return (home[1] or home[2]) if home else None


def likely_folder(paths: set[str], tracked: Tree) -> str | None:
    """For a session that records no working folder: the checkout that its paths suggest, else what they share."""
    absolutes = sorted(path for path in map(normalise, paths) if _ABSOLUTE.match(path))
    votes = Counter(split[0] for path in absolutes if (split := _split_at_tracked_file(path, tracked)))
    if votes:
        return max(votes, key=lambda root: (votes[root], -len(root)))
    # Agents keep notes and output in hidden folders of the home folder.
    work = [path for path in absolutes if (home := _HOME.match(path)) and not path.startswith("/.", home.end())]
    folders = [set(ancestors(path.rpartition("/")[0] if posixpath.splitext(path)[1] else path)) for path in work]
    return max(set.intersection(*folders), key=len, default=None) if folders else None


class Checkouts:
    """The folders that were the repository's root during a session, worked out from the files that it touched."""

    def __init__(self, folders: list[str], paths: set[str], tracked: Tree, known: Iterable[str] = ()) -> None:
        self._tracked = tracked
        votes: Counter[str] = Counter()
        self._depths: Counter[str] = Counter()
        for path in paths:
            if split := _split_at_tracked_file(path, tracked):
                votes[split[0]] += 1
                self._depths[split[0]] += split[1].count("/")
        self._roots, self._entered = set(known), set(folders)
        for folder in sorted(set(folders), key=lambda folder: (len(folder), folder)):
            self._add_root_of(folder, votes)
        homes = {account(folder) for folder in folders}
        # Other checkouts that it reached into. One shared name, such as src/index.ts, proves nothing.
        self._roots |= {
            root
            for root, depth in self._depths.items()
            if depth >= 2 and account(root) in homes and not _DEPENDENCIES.search(root) and self._may_be_root(root)
        }

    def relative(self, path: str) -> str | None:
        """None for a path outside the repository, and for the root itself."""
        if not _ABSOLUTE.match(path):
            return None if path == "." or path.startswith(("../", "~")) or path == ".." else path
        root = self._root_of(path)
        if root is None:
            return None
        inside = path[len(root) :]
        if (worktree := _WORKTREE.match(inside)) and inside[1:] not in self._tracked.files:
            # A worktree named after a branch such as ada/fix lies more than one folder down.
            names = inside[worktree.end() + 1 :].split("/")
            known = (start for start, name in enumerate(names[:3]) if name in self._tracked.folders)
            return "/".join(names[next(known, 0) :]) or None
        return inside[1:] or None

    def _root_of(self, path: str) -> str | None:
        return next((folder for folder in ancestors(path) if folder in self._roots), None)

    def _may_be_root(self, folder: str) -> bool:
        """Inside a checkout, only a worktree is another one."""
        outer = self._root_of(folder)
        return outer is None or bool(re.search(r"/\.|worktree", folder[len(outer) :]))

    def _add_root_of(self, folder: str, votes: Counter[str]) -> None:
        if not _ABSOLUTE.match(folder) or not self._may_be_root(folder):
            return
        outer = self._root_of(folder) or ""
        candidates = [root for root in ancestors(folder) if len(root) > len(outer)]
        # A root above the working folder must leave that folder tracked, unless several files speak for it.
        likely = [root for root in candidates if root == folder or folder[len(root) + 1 :] in self._tracked.folders]
        voted = [root for root in candidates if votes[root] >= (1 if root in likely else 2)]
        worktree = _WORKTREE.match(folder)
        if voted:
            self._roots.add(max(voted, key=lambda root: (votes[root], -len(root))))
        elif worktree and len(worktree[0]) > len(outer) and worktree[1] != (_HOME.match(folder) or [""])[0]:
            # People name theirs after branches, slashes included. Agents' are always one folder deep.
            self._roots.add(likely[-1] if likely and "/.worktrees/" in folder else worktree[0])
        elif not outer:
            # A session may start above the checkout.
            sure = {*self._roots, *(root for root in votes if self._depths[root] or root in self._entered)}
            below = {root for root in sure if root.startswith(f"{folder}/")}
            self._roots |= {root for root in below if not _DEPENDENCIES.search(root)} or {
                likely[-1] if likely else folder
            }
        if worktree and worktree[1] and not _HOME.fullmatch(worktree[1]):
            self._roots.add(worktree[1])


def _split_at_tracked_file(path: str, tracked: Tree) -> tuple[str, str] | None:
    """The path's root and the longest ending that is a tracked file."""
    slash = path.find("/", 1)
    while slash >= 0:
        if path[slash + 1 :] in tracked.files:
            return path[:slash], path[slash + 1 :]
        slash = path.find("/", slash + 1)
    return None
