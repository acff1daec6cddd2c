"""Runs git."""

import os

from memory_pipeline.errors import UserError
from memory_pipeline.locations import run_git

# A partial clone would otherwise go to the network for each object that it lacks.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}


def git_bytes(
    root: str | os.PathLike[str], *arguments: str, stdin: bytes = b"", check: bool = True, offline: bool = False
) -> bytes:
    """Git's output. With `check` off, a failed command gives whatever it printed, usually nothing."""
    output, failure = run_git(root, *arguments, stdin=stdin, env=os.environ | OFFLINE if offline else None)
    if check and failure is not None:
        raise UserError(f"`git {arguments[0]}` failed in {root}: {failure}")
    return output


def git(root: str | os.PathLike[str], *arguments: str, check: bool = True) -> str:
    """Git's output as text, without the final newline."""
    return git_bytes(root, *arguments, check=check).decode(errors="replace").removesuffix("\n")


def grep(root: str | os.PathLike[str], *arguments: str) -> str:
    """Searches tracked text files, or a commit's, in a form that no user setting reshapes."""
    plain = ("-I", "--no-color", "--no-line-number", "--no-column")
    return git_bytes(root, "grep", *plain, *arguments, check=False).decode(errors="replace")


def is_tracked(root: str | os.PathLike[str], path: str | os.PathLike[str]) -> bool:
    return bool(git(root, "ls-files", "--", f":(literal){os.fspath(path)}", check=False))


def is_partial_clone(root: str | os.PathLike[str]) -> bool:
    return bool(git(root, "config", "--get-regexp", r"^remote\..*\.promisor$", check=False))
