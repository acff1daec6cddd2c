"""Adds the commit guard to git's hooks, beside any that exist, and takes it out again.

A shell script gets one line after its first, since hook managers find their way by their own file's name. Any other
hook is renamed and called from ours.
"""

import os
import re
import shlex
from pathlib import Path

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.project import Project
from memory_pipeline.repo.git import git
from memory_pipeline.serving.guard.git_hooks import COMMIT_MSG, PRE_COMMIT, STOPPED

HOOKS = (PRE_COMMIT, COMMIT_MSG)
SHEBANG = b"#!/bin/sh\n"
_MARK = b"# added by memory-pipeline"
_OUR_LINE = re.compile(b"^.*" + _MARK + b"\r?\n", re.MULTILINE)
_SHELL_SCRIPT = re.compile(rb"#!.*\b(?:sh|bash|dash|zsh|ksh)\b.*\n")
_RENAMED = ".before-memory-pipeline"
_CALL_RENAMED = f'[ ! -x "$0{_RENAMED}" ] || exec "$0{_RENAMED}" "$@" '.encode() + _MARK + b"\n"


def install(project: Project, hook_command: list[str], dry_run: bool = False) -> list[str]:
    """`hook_command` is the program and its arguments up to the hook's name. Returns what to tell the user."""
    folder, told = _hooks_folder(project), []
    for name in HOOKS:
        file, line = folder / name, hook_line(hook_command, name)
        old = file.read_bytes() if file.is_file() else b""
        shebang = _SHELL_SCRIPT.match(old) if _is_executable(file) and not file.is_symlink() else None
        is_in_the_way = not shebang and (file.exists() or file.is_symlink())
        if shebang:
            rest = _OUR_LINE.sub(b"", old[shebang.end() :])
            new = shebang[0] + line + (_CALL_RENAMED if _CALL_RENAMED in old else b"") + rest
        else:
            new = SHEBANG + line + (_CALL_RENAMED if is_in_the_way else b"")
        if new == old and _is_executable(file):
            told.append(f"{file} has the guard already.")
            continue
        if is_in_the_way and _MARK in old:
            is_in_the_way, new = False, old  # Ours, but someone took away its permission to run.
        if is_in_the_way and _renamed(file).exists():
            raise UserError(f"{_renamed(file)} is in the way. Merge it into {name} or delete it, and try again.")
        kept = f", which then runs the hook that was there ({_renamed(file).name})" if is_in_the_way else ""
        told.append(f"{'Would add' if dry_run else 'Added'} the guard to {file}{kept}.")
        if not dry_run:
            if is_in_the_way:
                file.rename(_renamed(file))
            write_whole(file, new, new_file_mode=0o755)
            file.chmod(file.stat().st_mode | 0o100)
    if git(project.root, "config", "core.hooksPath", check=False):
        told.append(f"core.hooksPath names {folder}. The added lines hold this machine's paths: do not commit them.")
    return told


def uninstall(project: Project, dry_run: bool = False) -> list[str]:
    told = []
    for file in (_hooks_folder(project) / name for name in HOOKS):
        old = file.read_bytes() if file.is_file() else b""
        if _MARK not in old:
            continue
        told.append(f"{'Would take' if dry_run else 'Took'} the guard out of {file}.")
        if dry_run:
            continue
        if (new := _OUR_LINE.sub(b"", old)) != SHEBANG:
            write_whole(file, new)
        elif _CALL_RENAMED in old and (_renamed(file).exists() or _renamed(file).is_symlink()):
            _renamed(file).replace(file)
        else:
            file.unlink()
    return told or ["Git's hooks have nothing of ours."]


def installed(project: Project) -> bool:
    return len(installed_commands(project)) == len(HOOKS)


def installed_commands(project: Project) -> dict[str, list[str]]:
    """By hook that git would run, the `hook_command` that it was installed with."""
    found = {}
    for name in HOOKS:
        file = _hooks_folder(project) / name
        if _is_executable(file) and (line := _OUR_LINE.search(file.read_bytes())):
            found[name] = shlex.split(line[0].decode(errors="replace").partition(f' {name} "$@"')[0])
    return found


def hook_line(hook_command: list[str], name: str) -> bytes:
    return f'{shlex.join(hook_command)} {name} "$@" || [ $? -ne {STOPPED} ] || exit 1 '.encode() + _MARK + b"\n"


def _hooks_folder(project: Project) -> Path:
    folder = project.root / Path(git(project.root, "rev-parse", "--git-path", "hooks")).expanduser()
    in_checkout = folder.is_relative_to(project.root) and not {".git", ".."} & set(folder.parts)
    if in_checkout and not folder.resolve().is_relative_to(project.root.resolve()):
        raise UserError(
            f"{folder} is a link that leads out of the repository. Point core.hooksPath at the real folder."
        )
    return folder


def _renamed(file: Path) -> Path:
    return file.with_name(file.name + _RENAMED)


def _is_executable(file: Path) -> bool:
    return file.is_file() and os.access(file, os.X_OK)
