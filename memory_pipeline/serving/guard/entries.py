"""The append-only part of the log: the changes that sessions made, and each time the guard stepped in."""

import json

from memory_pipeline.repo import worktree as checkout
from memory_pipeline.repo.names import holds_secrets
from memory_pipeline.serving.guard.lines import Hunk, Line, net_lines
from memory_pipeline.serving.guard.visit import Visit
from memory_pipeline.serving.hook_log import redacted

EDIT, SHELL = "edit", "shell"
CLAIM, REASON, HELD, REFUSED, LOSS, RECOVERY = "claim", "reason", "held", "refused", "loss", "recovery"
DISCARD = "discard"
"""A git command took uncommitted lines out of a file."""
COMMIT = "commit"
"""A change known from git alone. It is never logged."""


_HUNK_END = "\x1e"


class Change:
    """What one tool call, or one commit, did to one file."""

    def __init__(self, kind: str, at: float, path: str, hunks: list[Hunk]) -> None:
        self.kind = kind
        self.at = at
        self.path = path
        self.hunks = hunks
        self.entry_id = 0
        self.session_id = ""
        self.subagent_id = ""
        self.agent = ""
        """The session's program, or the commit's author."""
        self.worktree = ""
        self.branch = ""
        self.commit_id = ""
        """What was checked out at the time, or the commit itself."""
        self.request = ""
        """What the session had been asked to do, or the commit's message."""
        self.is_ahead = False
        """For a commit: this checkout does not have it yet."""
        self.is_by_user = False
        """For a commit: its author is this checkout's git user."""
        self._net: tuple[list[Line], list[Line]] | None = None

    def is_by(self, visit: Visit) -> bool:
        return self.session_id == visit.session_id and self.subagent_id == visit.subagent_id

    @property
    def took(self) -> list[Line]:
        return self._net_lines()[0]

    @property
    def wrote(self) -> list[Line]:
        return self._net_lines()[1]

    def _net_lines(self) -> tuple[list[Line], list[Line]]:
        self._net = self._net or net_lines(self.hunks)
        return self._net


def append(visit: Visit, kind: str, path: str, *, note: str = "", hunks: str = "[]", text: str = "") -> None:
    """`note` and `text` must be redacted already, so that no writer holds the lock while doing it."""
    branch, commit = checkout.head(visit.root)
    who = (visit.session_id, visit.subagent_id, visit.agent)
    visit.log.execute(
        """INSERT INTO entries (session_id, subagent_id, agent, at, kind, worktree, branch, commit_id, path, note,
                                hunks, added_text, request)
           VALUES (?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
                   coalesce((SELECT request FROM sessions WHERE session_id = ?1), ''))""",
        (*who, visit.now, kind, visit.root, branch, commit, path, note, hunks, text),
    )


def append_change(visit: Visit, kind: str, path: str, hunks: list[Hunk], texts: list[str]) -> None:
    """`texts` are the lines that each hunk added. They are kept, redacted, so that they can be recovered."""
    kept = "" if holds_secrets(path) else _HUNK_END.join(map(redacted, texts))
    append(visit, kind, path, hunks=encode_hunks(hunks), text=kept)


def encode_hunks(hunks: list[Hunk]) -> str:
    return json.dumps([hunk.as_row() for hunk in hunks], separators=(",", ":"))


def decode_hunks(text: str) -> list[Hunk]:
    return [Hunk(*row) for row in json.loads(text)]


def changes(visit: Visit, path: str, since: float | None = None) -> list[Change]:
    """The logged changes to a file in any worktree, oldest first; by default the recent ones."""
    found = []
    for kind, at, hunks, subagent_id, *rest in visit.log.execute(
        """SELECT kind, at, hunks, subagent_id, id, session_id, agent, worktree, branch, commit_id, request
           FROM entries WHERE path = ? AND at >= ? AND hunks != '[]' ORDER BY id""",
        (path, visit.recent_since if since is None else since),
    ):
        new = Change(kind, at, path, decode_hunks(hunks))
        new.entry_id, new.session_id, new.agent, new.worktree, new.branch, new.commit_id, new.request = rest
        new.subagent_id = subagent_id
        found.append(new)
    return found


def changed_paths(visit: Visit, worktree: str) -> list[str]:
    query = "SELECT DISTINCT path FROM entries WHERE worktree = ? AND at >= ? AND kind IN (?, ?) ORDER BY path"
    return [path for (path,) in visit.log.execute(query, (worktree, visit.recent_since, EDIT, SHELL))]


def added_texts(visit: Visit, change: Change) -> list[str]:
    """What each hunk added, redacted. Empty where the text was not kept, or has been forgotten."""
    row = visit.log.execute("SELECT added_text FROM entries WHERE id = ?", (change.entry_id,)).fetchone()
    texts: list[str] = row[0].split(_HUNK_END) if row else []
    return texts if len(texts) == len(change.hunks) else [""] * len(change.hunks)


def reason_stated_at(visit: Visit, path: str, *, by_anyone: bool = False) -> float:
    """When this session, or anyone in this worktree, last stated a reason that covers `path`; 0 if never."""
    rows = visit.log.execute(
        "SELECT path, at FROM entries WHERE kind = 'reason' AND at >= ? AND (session_id = ? OR ? AND worktree = ?)",
        (visit.recent_since, visit.session_id, by_anyone, visit.root),
    )
    return max((at for pattern, at in rows if checkout.covers(pattern, path)), default=0.0)


def was_discarded(visit: Visit, change: Change) -> bool:
    """Whether the session that made a change has since had git take it out."""
    query = "SELECT 1 FROM entries WHERE path = ? AND at >= ? AND kind = ? AND session_id = ?"
    return visit.log.execute(query, (change.path, change.at, DISCARD, change.session_id)).fetchone() is not None
