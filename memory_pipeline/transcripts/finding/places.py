"""Where each agent keeps its transcripts on this machine."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple


class Place(NamedTuple):
    agent: str
    folder: str
    pattern: str
    """A regular expression for the paths of transcripts below `folder`, written with forward slashes."""
    depth: int
    """How many folders down to look."""
    cwd: str | None = None
    may_be_elsewhere: bool = True
    in_checkout: bool = False


def places(checkouts: list[str]) -> Iterator[Place]:
    """`checkouts` are the repository's own, for agents that file sessions under a name made from the path."""
    claude_homes = os.environ.get("CLAUDE_CONFIG_DIR", "").split(",")
    for home in _homes(*claude_homes, "~/.claude", _in("XDG_CONFIG_HOME", "~/.config", "claude")):
        yield Place("claude-code", os.path.join(home, "projects"), r"(?!.*/(?:memory/|journal\.)).*\.jsonl", 5)
    for home in _homes(os.environ.get("CODEX_HOME"), "~/.codex"):
        for folder in ("sessions", "archived_sessions"):
            yield Place("codex", os.path.join(home, folder), r".*\.jsonl(?:\.zst)?", 3)
    for home in _homes(_in("GEMINI_CLI_HOME", "~", ".gemini")):
        yield Place("gemini", os.path.join(home, "tmp"), r"[^/]+/chats/.*\.jsonl?", 3)
    for home in _homes(_in("XDG_DATA_HOME", "~/.local/share", "opencode")):
        yield Place("opencode", home, r"opencode[\w.-]*\.db", 0)
        yield Place("opencode", os.path.join(home, "storage", "session"), r"[^/]+/[^/]+\.json", 1)
    if database := os.environ.get("OPENCODE_DB"):
        yield Place("opencode", os.path.dirname(os.path.abspath(database)), re.escape(os.path.basename(database)), 0)
    for home in _homes(os.environ.get("COPILOT_HOME"), "~/.copilot"):
        yield Place("copilot", os.path.join(home, "session-state"), r"[^/]+(?:/events)?\.jsonl", 1)
    yield from _cursor(checkouts)
    for checkout in checkouts:
        own = {"may_be_elsewhere": False, "in_checkout": True}
        yield Place("aider", checkout, r"\.aider\.chat\.history\.md", 0, cwd=checkout, **own)
        yield Place("specstory", os.path.join(checkout, ".specstory", "history"), r".*\.md", 0, cwd=None, **own)
    if history := os.environ.get("AIDER_CHAT_HISTORY_FILE"):
        folder, name = os.path.split(os.path.abspath(os.path.join(checkouts[0], os.path.expanduser(history))))
        yield Place("aider", folder, re.escape(name), 0)


def _cursor(checkouts: list[str]) -> Iterator[Place]:
    for home in _homes(os.environ.get("CURSOR_CONFIG_DIR"), "~/.cursor"):
        for checkout in checkouts:
            slug = re.sub(r"[^A-Za-z0-9]+", "-", checkout).strip("-")
            transcripts = os.path.join(home, "projects", slug, "agent-transcripts")
            yield Place("cursor", transcripts, r".*\.(?:jsonl|txt)", 2, checkout, may_be_elsewhere=False)
            digest = hashlib.md5(os.fsencode(checkout), usedforsecurity=False).hexdigest()
            chats = os.path.join(home, "chats", digest)
            yield Place("cursor", chats, r"[^/]+/store\.db", 1, checkout, may_be_elsewhere=False)
    if sys.platform == "win32":
        settings = _in("APPDATA", "~/AppData/Roaming", "Cursor")
    elif sys.platform == "darwin":
        settings = "~/Library/Application Support/Cursor"
    else:
        settings = _in("XDG_CONFIG_HOME", "~/.config", "Cursor")
    yield Place("cursor", os.path.join(os.path.expanduser(settings), "User", "globalStorage"), r"state\.vscdb", 0)


def _in(variable: str, default: str, name: str) -> str:
    return os.path.join(os.environ.get(variable) or default, name)


def _homes(*folders: str | None) -> list[str]:
    return list(dict.fromkeys(os.path.abspath(os.path.expanduser(folder)) for folder in folders if folder))
