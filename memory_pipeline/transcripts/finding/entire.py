"""Entire checkpoints, on their branch or under their refs. Each repeats its session so far; the longest is read."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, NamedTuple

from memory_pipeline.repo.blobs import blob_sizes, read_blobs, read_in_turn
from memory_pipeline.repo.git import git_bytes
from memory_pipeline.transcripts.content import parsed
from memory_pipeline.transcripts.limits import MIB
from memory_pipeline.transcripts.source import CHECKPOINTS, Source

_CHANGE = re.compile(r"^:\d+ \d+ \w+ (\w+) \w\t(.*)", re.M)
_FULL = re.compile(r"full\.jsonl(?:\.\d+)?")
_SUBAGENT = re.compile(r"agent-[\w-]+\.jsonl")


class _Copy(NamedTuple):
    name: str
    """What to call it when nothing gives its session's id."""
    author: tuple[str, str]
    blobs: tuple[str, ...]
    metadata: str


class GitBlobs(NamedTuple):
    """A file that is stored in one or more pieces."""

    repository: str
    blobs: tuple[str, ...]

    def open(self) -> IO[bytes]:
        pieces = [read_in_turn(self.repository, blob) for blob in self.blobs]
        if None in pieces:
            raise OSError("git could not give its content; `git fetch` may bring it")
        return io.BytesIO(b"".join(filter(None, pieces)))


def checkpoints(repository: str, tips: list[str]) -> list[Source]:
    """One source for each session, and each subagent, that the commits in `tips` hold."""
    copies = list(_copies(repository, tips))
    sizes = blob_sizes(repository, sorted({blob for c in copies for blob in (c.metadata, *c.blobs) if blob}))
    metadata = read_blobs(repository, (c.metadata for c in copies if sizes.get(c.metadata, MIB) < MIB), offline=True)
    of_session: dict[str, list[Source]] = defaultdict(list)
    for copy in copies:
        blobs = copy.blobs
        described = parsed(metadata[copy.metadata], dict) if metadata[copy.metadata] else None
        session_id = str((described or {}).get("session_id") or "") or None
        name = session_id or copy.name
        size = sum(sizes[blob] for blob in blobs) if all(blob in sizes for blob in blobs) else 0
        of_session[name].append(
            Source(
                location=f"{CHECKPOINTS}:{name}",
                stamp=" ".join((*blobs, str(size))),
                size=size,
                opener=GitBlobs(repository, blobs),
                origin=CHECKPOINTS,
                author=copy.author,
                session_id=session_id,
            )
        )
    return [max(sources, key=lambda source: (source.size, source.stamp)) for sources in of_session.values()]


def _copies(repository: str, tips: list[str]) -> Iterator[_Copy]:
    """Every version of every transcript, with the author of the commit that wrote it."""
    log = git_bytes(
        repository,
        *("log", "--stdin", "--topo-order", "--reverse", "--root", "--raw", "--no-abbrev", "--no-renames"),
        *("--no-show-signature", "--no-color", "--format=%x00%P%x00%aN%x00%aE%x00"),
        stdin="".join(f"{tip}\n" for tip in tips).encode(),
    )
    # A commit lists only what it changed, so each folder's other files are carried along.
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    fields = log.decode(errors="replace").split("\0")[1:]
    for parents, author, email, changes in zip(*(fields[start::4] for start in range(4)), strict=False):
        if not parents:  # Under refs, every checkpoint has a history of its own and the same folder names.
            folders.clear()
        written: dict[str, None] = {}
        for blob, path in _CHANGE.findall(changes):
            folder, _, name = path.rpartition("/")
            if not blob.strip("0"):
                folders[folder].pop(name, None)
            elif _SUBAGENT.fullmatch(name):
                yield _Copy(name, (author, email), (blob,), "")
            elif name == "metadata.json" or _FULL.fullmatch(name):
                folders[folder][name] = blob
                written |= {} if name == "metadata.json" else {folder: None}
        for folder in written:
            files = folders[folder]
            blobs = tuple(files[name] for name in sorted(files) if name != "metadata.json")
            yield _Copy(blobs[0], (author, email), blobs, files.get("metadata.json", ""))
