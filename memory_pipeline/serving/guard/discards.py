"""Finds the git commands that would throw away uncommitted work, and whose work that is."""

import os

from memory_pipeline import locations
from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving.guard import descriptions, entries, lines, sessions
from memory_pipeline.serving.guard.conflicts import Conflict, undone_here
from memory_pipeline.serving.guard.visit import Visit
from memory_pipeline.text.shell import Command

_GLOBAL_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_WITH_VALUE = ("-m", "--message", "-s", "--source", "-b", "-B", "-c", "-C", "-e", "--exclude", "--orphan")
_LAUNCHERS = ("xargs", "find", "command", "eval")
_FED_FILES = "$(git ls-files)"
"""Stands for the files that `xargs` or `find` hands over, which may be any."""
_FILE_LISTERS = ("ls-files", "--name-only", "$(find ", "$(ls ", "{}")


class GitCall:
    """A git command, taken apart."""

    def __init__(self, arguments: list[str], folder: str) -> None:
        self.folder = folder
        words = iter(arguments)
        self.verb = next(words, "")
        while self.verb.startswith("-"):
            value = next(words, "") if self.verb in _GLOBAL_WITH_VALUE else ""
            if self.verb == "-C":
                self.folder = os.path.join(self.folder, os.path.expanduser(value))
            self.verb = next(words, "")
        self.options: set[str] = set()
        self.operands: list[str] = []
        self.paths: list[str] | None = None
        """What follows `--`."""
        for word in words:
            if word == "--":
                self.paths = list(words)
            elif word.startswith("--"):
                self.options.add(word.partition("=")[0])
            elif word.startswith("-"):
                self.options.update(f"-{letter}" for letter in word[1:])
            else:
                self.operands.append(word)
            if word in _WITH_VALUE:
                next(words, "")

    def has(self, *options: str) -> bool:
        return not self.options.isdisjoint(options)


class Discard:
    """The files under `pathspecs` would go back to how `base` has them: HEAD, or if empty the index."""

    def __init__(self, pathspecs: list[str], base: str = "HEAD", *, tracked: bool = True, untracked: bool = False):
        self.pathspecs = pathspecs
        self.base = base
        self.tracked = tracked
        self.untracked = untracked


def git_call(command: Command, cwd: str) -> GitCall | None:
    """The git command that this is, or that it starts for each of some files."""
    for place, word in enumerate(command.words if command.program in _LAUNCHERS else command.words[:1]):
        if word.replace("\\", "/").rpartition("/")[2] in ("git", "git.exe"):
            fed = [_FED_FILES] if command.program in ("xargs", "find") else []
            return GitCall(command.words[place + 1 :] + fed, folder_of(command, cwd))
    return None


def folder_of(command: Command, cwd: str) -> str:
    """Where a command runs. A `cd` to a variable cannot be followed, and most often leads to the checkout."""
    return cwd if "$" in command.folder else os.path.join(cwd, os.path.expanduser(command.folder))


def discard_of(call: GitCall) -> Discard | None:
    named, forced = call.operands + (call.paths or []), call.has("-f", "--force", "--discard-changes")
    if call.has("--help", "-h"):
        return None
    match call.verb:
        case "stash" if call.operands[:1] in ([], ["push"], ["save"]):
            pathspecs = [] if call.operands[:1] == ["save"] else call.operands[1:] + (call.paths or [])
            return Discard(pathspecs or [":/"], untracked=call.has("-u", "--include-untracked", "-a", "--all"))
        case "reset" if call.has("--hard"):
            return Discard([":/"])
        case "clean" if not call.has("-n", "--dry-run", "-X"):
            return Discard(named or ["."], tracked=False, untracked=True)
        case "restore" if call.has("-W", "--worktree") or not call.has("-S", "--staged"):
            return Discard(named, "HEAD" if call.has("-s", "--source", "-S", "--staged") else "")
        case "checkout" if call.paths:
            return Discard(call.paths, "HEAD" if call.operands else "")
        case "checkout" if named and _is_pathspec(call, named[0]):
            return Discard(named, "")
        case "checkout" if len(named) > 1:
            return Discard(named[1:])
        case "checkout" | "switch" if forced:
            return Discard([":/"])
        case "rm" if forced and not call.has("--cached", "-n", "--dry-run"):
            return Discard(named)
        case "worktree" if forced and len(named) == 2 and named[0] == "remove":
            call.folder = os.path.join(call.folder, named[1])
            return Discard([":/"], untracked=True) if os.path.exists(os.path.join(call.folder, ".git")) else None
    return None


def refusal(visit: Visit, call: GitCall) -> str:
    """Why this command may not run; empty if it would discard nothing of another session's."""
    discard = discard_of(call)
    root = locations.find_checkout(call.folder) if discard else None
    if not discard or not root or not (logged := entries.changed_paths(visit, root)):
        return ""
    patterns = [_pattern(root, call.folder, pathspec) for pathspec in discard.pathspecs]
    status = checkout.status(root)
    conflicts = [
        conflict
        for path in logged
        if path in status
        and (discard.untracked if status[path] == "??" else discard.tracked)
        and any(pattern is not None and checkout.covers(pattern, path) for pattern in patterns)
        for conflict in _others_work(visit, root, path, discard.base)
    ]
    if not conflicts:
        return ""
    paths = sorted({conflict.change.path for conflict in conflicts})
    for path in paths:
        entries.append(visit, entries.REFUSED, path, note=f"git {call.verb}")
    return "\n".join(
        [
            f"Refused: `git {call.verb}` would discard another session's uncommitted work.",
            *descriptions.describe_conflicts(visit, conflicts, ""),
            "To go on, name only your own files in the command, or use a worktree of your own (`git worktree add`).",
            descriptions.how_to_allow(visit, paths),
        ]
    )


def uncommitted(visit: Visit, root: str, path: str, version: list[int], base: str) -> list[Conflict]:
    """The changes logged in `root` that `version` of a file has and `base` lacks."""
    logged = [change for change in entries.changes(visit, path) if change.worktree == root]
    return undone_here(
        logged, version, lines.difference(version, lines.hashes(checkout.committed_text(root, base, path)))
    )


def _others_work(visit: Visit, root: str, path: str, base: str) -> list[Conflict]:
    now = lines.hashes(checkout.read_text(root, path) or "")
    has_read = root == visit.root and sessions.last_view(visit, path)[1] == lines.checksum(now)
    return off_limits(visit, path, uncommitted(visit, root, path, now, base), has_read=has_read)


def off_limits(visit: Visit, path: str, conflicts: list[Conflict], *, has_read: bool) -> list[Conflict]:
    """Those that this agent's commands may not take out. What a session's subagents wrote is its main agent's own."""
    reason_at = entries.reason_stated_at(visit, path)
    return [
        conflict
        for conflict in conflicts
        if not (conflict.change.is_by(visit) if visit.subagent_id else conflict.change.session_id == visit.session_id)
        and conflict.change.at > reason_at
        and (not has_read or sessions.runs_beside(visit, conflict.change))
    ]


def _is_pathspec(call: GitCall, word: str) -> bool:
    lists_files = any(sign in word for sign in _FILE_LISTERS)
    return lists_files or "*" in word or word.startswith(":") or os.path.lexists(os.path.join(call.folder, word))


def _pattern(root: str, folder: str, pathspec: str) -> str | None:
    """The shell's expansions and git's pathspec magic cannot be followed, so they count as everything."""
    if pathspec.startswith(":/"):
        return pathspec.removeprefix(":/")
    if pathspec.startswith(":") or any(sign in pathspec for sign in "$`{"):
        return ""
    return checkout.inside(root, os.path.join(folder, pathspec))
