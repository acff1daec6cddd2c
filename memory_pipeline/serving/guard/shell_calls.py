"""Around a shell command: refuses it if it discards others' work, and afterwards logs what it rewrote."""

import json
import os

from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.guard import descriptions, discards, entries, lines, recent_commits, recording, sessions
from memory_pipeline.serving.guard.conflicts import Conflict, undone_here
from memory_pipeline.serving.guard.generated import is_guarded
from memory_pipeline.serving.guard.visit import Visit
from memory_pipeline.text.shell import Command, commands

_READERS = frozenset({"cat", "head", "tail", "nl", "less", "bat", "sed", "Get-Content", "type"})
_HARMLESS = _READERS | {"ls", "grep", "rg", "wc", "echo", "printf", "pwd", "which", "diff", "stat", "tree", "sleep"}
_HARMLESS_GIT = frozenset({"status", "log", "diff", "show", "blame", "grep", "ls-files", "rev-parse", "add", "fetch"})
# What these bring into the files is git's content, not the session's own work.
_MOVING_GIT = frozenset(
    {"checkout", "switch", "pull", "merge", "rebase", "reset", "restore", "stash", "cherry-pick", "revert", "bisect"}
)
_MOST_NEW_FILES = 200


class ShellCall:
    def __init__(self, visit: Visit, line: str, cwd: str, call_id: str) -> None:
        self._visit, self._cwd = visit, cwd
        self._commands = commands(line)
        self._git = [call for command in self._commands if (call := discards.git_call(command, cwd))]
        self._key = f"shell:{visit.listener}:{call_id}"
        self._can_write = "$(" in line or any(self._writes(command) for command in self._commands)

    @property
    def doing(self) -> str:
        if any(call.verb in ("commit", "merge") for call in self._git):
            return sessions.COMMITTING
        is_ours = any("memory-pipeline" in word for command in self._commands for word in command.words[:3])
        return sessions.CALLING if is_ours else ""

    def before(self) -> str:
        """Why the command may not run; empty if it may."""
        for call in self._git:
            if refusal := discards.refusal(self._visit, call):
                return refusal
        if self._can_write:
            dirty = checkout.status(self._visit.root)
            for path, new, _ in self._changed_files(dirty):
                recording.remember(self._visit, path, new)
            start = [*checkout.head(self._visit.root), list(dirty)[: _MOST_NEW_FILES * 10]]
            hook_log.cache(self._visit.log, self._key, "", json.dumps(start))
        return ""

    def after(self) -> str:
        """What the session has to hear about others' lines that the command lost."""
        losses = self._log_rewrites() if self._can_write else []
        self._note_reads()
        if self._git:
            recent_commits.commit_index(self._visit)  # If a branch has moved, the next edit need not wait for this.
        if not losses:
            return ""
        paths = sorted({conflict.change.path for conflict in losses})
        for path in paths:
            entries.append(self._visit, entries.LOSS, path)
        return "\n".join(
            [
                "That command undid another session's recent work:",
                *descriptions.describe_conflicts(self._visit, losses, ""),
                f"`memory-pipeline guard recover {paths[0]}` shows the lost lines, and with --apply puts them back.",
            ]
        )

    def _writes(self, command: Command) -> bool:
        if command.changes_files:
            return True
        if command.program == "git" and (call := discards.git_call(command, self._cwd)):
            return call.verb not in _HARMLESS_GIT
        return command.program not in _HARMLESS

    def _changed_files(self, dirty: dict[str, str]) -> list[tuple[str, list[int], str]]:
        """The path, line hashes and text of each file that differs from when a hook last saw it."""
        visit = self._visit
        rows = visit.log.execute("SELECT path, stamp, expected FROM files WHERE worktree = ?", (visit.root,))
        known = {path: (stamp, expected) for path, stamp, expected in rows}
        unknown = [path for path in dirty if path not in known and is_guarded(path)]
        found = []
        # A flood of new files is a build's output, and nobody's work.
        for path in [*known, *(unknown if len(unknown) <= _MOST_NEW_FILES else ())]:
            stamp, expected = known.get(path, (None, 0))
            if stamp == checkout.file_stamp(f"{visit.root}/{path}"):
                continue
            text = checkout.read_text(visit.root, path)
            # A file that is just as an edit under way should leave it is logged by that edit's own hook.
            if text is not None and (not expected or lines.checksum(lines.hashes(text)) != expected):
                found.append((path, lines.hashes(text), text))
        return found

    def _log_rewrites(self) -> list[Conflict]:
        visit = self._visit
        head, dirty = checkout.head(visit.root), checkout.status(visit.root)
        branch, commit, was_dirty = json.loads(hook_log.cached(visit.log, self._key, "") or json.dumps([*head, []]))
        visit.log.execute("DELETE FROM cache WHERE key = ?", (self._key,))
        has_moved = branch != head[0] or any(call.verb in _MOVING_GIT for call in self._git)
        # Such as `git checkout HEAD~3 -- FILE`, which takes committed work out of a clean file.
        goes_back = branch == head[0] and any(call.verb != "stash" and discards.discard_of(call) for call in self._git)
        losses = []
        for path, new, text in self._changed_files(dirty):
            old = recording.last_known(visit, path, commit or "HEAD")
            hunks = lines.difference(old, new)
            is_only_git = has_moved or (commit != head[1] and path not in dirty and self.doing != sessions.COMMITTING)
            if not is_only_git or goes_back or path in was_dirty:
                losses += self._lost(path, old, hunks, text)
            if hunks and not is_only_git:
                entries.append_change(visit, entries.SHELL, path, hunks, recording.added_texts(hunks, text))
                if sessions.last_view(visit, path)[1] == lines.checksum(old):
                    sessions.note_view(visit, path, lines.checksum(new))
            elif hunks and path in was_dirty:
                entries.append(visit, entries.DISCARD, path)
            recording.remember(visit, path, new)
        return losses

    def _lost(self, path: str, old: list[int], hunks: list[lines.Hunk], text: str) -> list[Conflict]:
        visit = self._visit
        has_read = sessions.last_view(visit, path)[1] == lines.checksum(old)
        undone = undone_here(entries.changes(visit, path), old, hunks)
        return [
            conflict
            for conflict in discards.off_limits(visit, path, undone, has_read=has_read)
            if not _is_reformatted(entries.added_texts(visit, conflict.change), text, conflict)
        ]

    def _note_reads(self) -> None:
        for command in self._commands:
            for operand in command.operands[:20] if command.program in _READERS and not self._writes(command) else ():
                file = os.path.join(discards.folder_of(command, self._cwd), operand)
                if os.path.isfile(file) and (path := checkout.inside(self._visit.root, file)):
                    recording.after_read(self._visit, path)


def _is_reformatted(written: list[str], text: str, conflict: Conflict) -> bool:
    """Whether a formatter has only wrapped the change's lines anew."""

    def flat(piece: str) -> bytes:
        return b"".join(lines.keys(piece)).translate(None, lines.PUNCTUATION)

    whole = flat(text)
    return conflict.is_rewrite and any(written) and all(flat(piece) in whole for piece in written)
