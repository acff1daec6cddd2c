"""Reads files from git's objects. A blob is named by its id, or as `commit:path`."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from memory_pipeline.repo.git import git_bytes

_HEADER = re.compile(rb"[0-9a-f]+ (\w+) (\d+)\n")

TYPE_CHECKING = False  # Hooks read blobs, and do not pay for importing `typing`.
if TYPE_CHECKING:
    from typing import AnyStr


def read_blobs(
    root: str | os.PathLike[str], names: "Iterable[AnyStr]", *, offline: bool = False
) -> "defaultdict[AnyStr, bytes]":
    """The content of those that the clone has. Any other name reads as empty."""
    # Git takes one name a line.
    wanted = sorted(name for name in set(names) if name and b"\n" not in os.fsencode(name))
    contents: defaultdict[AnyStr, bytes] = defaultdict(bytes)
    answers = io.BytesIO(_ask(root, "--batch", wanted, offline))
    for name in wanted:
        if header := _HEADER.fullmatch(answers.readline()):
            content, _ = answers.read(int(header[2])), answers.readline()
            if header[1] == b"blob" and len(content) == int(header[2]):
                contents[name] = content
    return contents


def blob_sizes(root: str | os.PathLike[str], ids: Iterable[str]) -> dict[str, int]:
    """The sizes of those that are present, without inflating or fetching any."""
    answers = (line.split() for line in _ask(root, "--batch-check", list(ids), offline=True).decode().splitlines())
    return {answer[0]: int(answer[2]) for answer in answers if len(answer) == 3}


def _ask(root: str | os.PathLike[str], mode: str, names: "list[AnyStr]", offline: bool) -> bytes:
    listed = b"".join(os.fsencode(name) + b"\n" for name in names)
    return git_bytes(root, "cat-file", mode, "--buffer", stdin=listed, check=False, offline=offline) if names else b""
