"""Reads blobs from git without a checkout, through one long-lived process for each repository."""

import atexit
import io
import os
import subprocess
from dataclasses import dataclass
from typing import IO

# A partial clone would otherwise go to the network for each blob that it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
_processes: dict[str, "subprocess.Popen[bytes]"] = {}


@dataclass(frozen=True, slots=True)
class GitBlobs:
    """A file that is stored in one or more pieces."""

    repository: str
    blobs: tuple[str, ...]

    def open(self) -> IO[bytes]:
        return io.BytesIO(b"".join(read_blob(self.repository, blob) for blob in self.blobs))


def blob_sizes(repository: str, blobs: list[str]) -> dict[str, int]:
    """The sizes of those that are present, without inflating any."""
    done = subprocess.run(
        ["git", "-C", repository, "cat-file", "--batch-check", "--buffer"],
        input="".join(f"{blob}\n" for blob in blobs).encode(),
        capture_output=True,
        env=os.environ | _OFFLINE,
        check=False,
    )
    answers = (line.split() for line in done.stdout.decode().splitlines())
    return {answer[0]: int(answer[2]) for answer in answers if len(answer) == 3}


def read_blob(repository: str, blob: str) -> bytes:
    if repository not in _processes:
        _processes[repository] = subprocess.Popen(
            ["git", "-C", repository, "cat-file", "--batch"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _OFFLINE,
        )
    process = _processes[repository]
    assert process.stdin and process.stdout
    process.stdin.write(f"{blob}\n".encode())
    process.stdin.flush()
    header = process.stdout.readline().split()
    if len(header) == 3:
        content = process.stdout.read(int(header[2]))
        if process.stdout.read(1):
            return content
    close_git()
    raise OSError("git could not give its content; `git fetch` may bring it")


@atexit.register
def close_git() -> None:
    while _processes:
        with _processes.popitem()[1] as process:
            process.kill()
