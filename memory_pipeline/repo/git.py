"""Runs git."""

import os
import subprocess

from memory_pipeline.errors import UserError


def git_bytes(root: str | os.PathLike[str], *arguments: str, stdin: bytes = b"", check: bool = True) -> bytes:
    """Git's output. With `check` off, a failed command gives whatever it printed, usually nothing."""
    command = ["git", "-C", os.fspath(root), "-c", "core.quotePath=false", *arguments]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    except FileNotFoundError as error:
        raise UserError("git is not installed, or not on PATH. Install it and try again.") from error
    if check and done.returncode:
        raise UserError(f"`git {arguments[0]}` failed in {root}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git(root: str | os.PathLike[str], *arguments: str, check: bool = True) -> str:
    """Git's output as text, without the final newline."""
    return git_bytes(root, *arguments, check=check).decode(errors="replace").removesuffix("\n")


def is_partial_clone(root: str | os.PathLike[str]) -> bool:
    return bool(git(root, "config", "--get-regexp", r"^remote\..*\.promisor$", check=False))
