"""The commands that agents are told to run. Paths are absolute, since an agent's PATH is seldom the user's."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from memory_pipeline import locations
from memory_pipeline.agents.hook import KNOWN_ONLY_OPTION, PROGRAM, STATE_OPTION
from memory_pipeline.errors import UserError
from memory_pipeline.project import Project

# A program that has been moved or removed must not block the agent, and some agents block on any other exit code.
_NEVER_FAILS = "" if sys.platform == "win32" else " || true"


def program(name: str) -> str:
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0]), os.environ.get("PATH", "")]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if not found:
        raise UserError(f"Cannot find the {name} program. Install the package with pip, pipx or uv, and try again.")
    return Path(found).absolute().as_posix()


def state_option(project: Project) -> list[str]:
    """Passes on a state folder that was chosen with --state."""
    return [STATE_OPTION, project.state.as_posix()] if os.environ.get(locations.STATE_VARIABLE) else []


def hook_command(agent: str, project: Project | None) -> str:
    """With no project, the command for the user's own settings."""
    options = state_option(project) if project else [KNOWN_ONLY_OPTION]
    return shlex.join([program(PROGRAM), agent, *options]) + _NEVER_FAILS


def main_command(project: Project | None) -> list[str]:
    options = ["--repo", project.root.as_posix(), *state_option(project)] if project else []
    return [program("memory-pipeline"), *options]


def words_of(command: str) -> list[str]:
    """The program and arguments of an installed hook."""
    try:
        return shlex.split(command.removesuffix(_NEVER_FAILS))
    except ValueError:
        return [command]
