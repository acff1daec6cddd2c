"""The files that a shell command reads, searches or writes. Some agents do all their reading this way."""

import posixpath
import re

from memory_pipeline.store.tables.sessions import Action
from memory_pipeline.text.shell import Command, commands

_READERS = frozenset("cat head tail nl less more bat wc sed awk jq type Get-Content".split())
_SEARCHERS = frozenset("grep egrep fgrep rg ag fd find ls tree Select-String Get-ChildItem".split())
_NEUTRAL = frozenset("echo printf pwd true sleep sort uniq cut tr column".split())
_GIT_VIEWS = frozenset("show diff log blame status grep branch shortlog reflog ls-files".split())
_GITHUB_VIEWS = frozenset("view diff list checks status api".split())
_SCRIPT_FIRST = frozenset("grep egrep fgrep rg ag fd sed awk jq".split())
_SEARCH_OPTIONS = "-e -f -A -B -C -m -g -t -T --glob --type --include --exclude --exclude-dir --max-count --regexp"
_OPTIONS_WITH_VALUE = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg", "ag", "fd"), frozenset(_SEARCH_OPTIONS.split())),
    **dict.fromkeys(("head", "tail"), frozenset({"-n", "-c"})),
    "sed": frozenset({"-e", "-f"}),
    "awk": frozenset({"-F", "-v", "-f"}),
    "tree": frozenset({"-L", "-I", "-P"}),
}
_PROGRAMS = "|".join(sorted(_READERS | _SEARCHERS))
# Most commands name no file, and this is far cheaper than splitting them.
_MAY_NAME_FILES = re.compile(rf"(?:^|[;&\n(\"']|\|\|)[ \t]*(?:{_PROGRAMS}|git grep)(?:\s|$)|> *[\w\"']")
_LOGS_ERRORS = re.compile(r"> ?[^\s>]+ 2>&1|&>")
_NOT_A_PATH = re.compile(r"[*?$`{}<>|\"\n]")
LONGEST_COMMAND = 20_000


def files_named(line: str) -> tuple[Action, list[str]]:
    """Read or search when the command does nothing else, otherwise shell; and the paths as written."""
    line = line[:LONGEST_COMMAND]
    if not _MAY_NAME_FILES.search(line):
        return "shell", []
    actions: set[Action] = set()
    paths: list[str] = []
    for command in commands(line):
        if command.words[:2] == ["git", "grep"]:
            del command.words[0]
        program, named = command.program, list(command.writes)
        if program in _READERS or program in _SEARCHERS:
            named += _files(command)
            if command.changes_files or "-delete" in command.words or "rm" in command.words:
                actions.add("shell")
            elif not command.piped:
                actions.add("read" if program in _READERS else "search")
        elif command.writes or not (program in _NEUTRAL or _SEARCHERS.intersection(_run_by_xargs(command))):
            actions.add("shell")
        joined = (posixpath.join(command.folder, path) for path in named if path.strip("-0123456789"))
        paths += [path for path in joined if not _NOT_A_PATH.search(path)]
    if "shell" in actions or not actions:
        return "shell", paths
    return ("read" if "read" in actions else "search"), paths


def only_shows(command: Command) -> bool:
    """Whether what it prints is somebody else's text, such as a file, a diff or an issue, and not its own account."""
    program = command.program
    if fetches_logs(command):
        return True
    if program in ("git", "gh"):
        return not (_GIT_VIEWS if program == "git" else _GITHUB_VIEWS).isdisjoint(command.operands[:2])
    shows = program in _READERS or program in _SEARCHERS or program in _NEUTRAL or program in ("diff", "tee")
    return shows or "--help" in command.words or not (_READERS | _SEARCHERS).isdisjoint(_run_by_xargs(command))


def fetches_logs(command: Command) -> bool:
    """Whether it shows what a container or a CI job printed."""
    if command.program == "gh":
        return any(word.endswith(("/logs", "--log", "--log-failed")) for word in command.words)
    return command.program in ("docker", "docker-compose", "podman", "kubectl") and "logs" in command.operands


def logs_written(line: str) -> list[str]:
    """The files that a command line sends its errors to."""
    if not _LOGS_ERRORS.search(line):
        return []
    working = (command for command in commands(line[:LONGEST_COMMAND]) if not only_shows(command))
    return [posixpath.join(command.folder, path) for command in working for path in command.writes]


def _run_by_xargs(command: Command) -> list[str]:
    return command.operands[:1] if command.program == "xargs" else []


def _files(command: Command) -> list[str]:
    with_value = _OPTIONS_WITH_VALUE.get(command.program, frozenset())
    script_expected = command.program in _SCRIPT_FIRST and "--files" not in command.words
    operands = []
    words = iter(command.words[1:])
    for word in words:
        if command.program == "find" and word.startswith(("-", "(", "!")):
            break
        if word in with_value:
            next(words, None)
            script_expected &= word not in ("-e", "-f", "--regexp")
        elif word and not word.startswith("-"):
            operands.append(word)
    return operands[1:] if script_expected else operands
