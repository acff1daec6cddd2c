"""Reads files from git's objects. A blob is named by its id, or as `commit:path`."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable

from memory_pipeline.repo.git import OFFLINE, git_bytes

_HEADER = re.compile(rb"[0-9a-f]+ (\w+) (\d+)\n")

TYPE_CHECKING = False  # Hooks read blobs, and do not pay for importing `typing`.
if TYPE_CHECKING:
    from subprocess import Popen
    from typing import IO, AnyStr

_kept_gits: "dict[str, Popen[bytes]]" = {}


def read_blobs(
    root: str | os.PathLike[str], names: "Iterable[AnyStr]", *, offline: bool = False
) -> "defaultdict[AnyStr, bytes]":
    """The content of those that the clone has. Any other name reads as empty."""
    # Git takes one name a line.
    wanted = sorted(name for name in set(names) if name and b"\n" not in os.fsencode(name))
    contents: defaultdict[AnyStr, bytes] = defaultdict(bytes)
    answers = io.BytesIO(_ask(root, "--batch", wanted, offline))
    for name in wanted:
        if (content := _next_blob(answers)) is not None:
            contents[name] = content
    return contents


def read_in_turn(root: str, blob_id: str) -> bytes | None:
    """One of many large blobs, if the clone has it. One git serves them all until `stop_kept_gits`.

    A new git for each would inflate again the blobs that it is stored as a difference from.
    """
    from subprocess import DEVNULL, PIPE, Popen

    if root not in _kept_gits:
        command = ["git", "-C", root, "cat-file", "--batch"]
        _kept_gits[root] = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | OFFLINE)
    git, content = _kept_gits[root], None
    assert git.stdin and git.stdout
    try:
        os.write(git.stdin.fileno(), f"{blob_id}\n".encode())
        content = _next_blob(git.stdout)
    finally:
        if content is None:  # Git may have died of it, or be halfway through an answer.
            stop_kept_gits()
    return content


def stop_kept_gits() -> None:
    while _kept_gits:
        with _kept_gits.popitem()[1] as git:
            git.kill()


def blob_sizes(root: str | os.PathLike[str], ids: Iterable[str]) -> dict[str, int]:
    """The sizes of those that are present, without inflating or fetching any."""
    answers = (line.split() for line in _ask(root, "--batch-check", list(ids), offline=True).decode().splitlines())
    return {answer[0]: int(answer[2]) for answer in answers if len(answer) == 3}


def _next_blob(answers: "IO[bytes]") -> bytes | None:
    if not (header := _HEADER.fullmatch(answers.readline())):
        return None
    content, _ = answers.read(int(header[2])), answers.readline()
    return content if header[1] == b"blob" and len(content) == int(header[2]) else None


def _ask(root: str | os.PathLike[str], mode: str, names: "list[AnyStr]", offline: bool) -> bytes:
    listed = b"".join(os.fsencode(name) + b"\n" for name in names)
    return git_bytes(root, "cat-file", mode, "--buffer", stdin=listed, check=False, offline=offline) if names else b""
