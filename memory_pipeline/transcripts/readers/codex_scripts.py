"""Codex's code mode: the calls that a piece of JavaScript makes, and the results that it prints. Nothing is run."""

import re
from typing import Any

import msgspec

from memory_pipeline.transcripts.content import parsed

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)
      | ("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?|[\w$]+|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_CLOSER = {"{": "}", "[": "]", "(": ")"}
_SCRIPT_CHARS, _MAX_DEPTH, _MAX_CALLS = 1_000_000, 20, 200


class Printed(msgspec.Struct):
    """A command's result. Scripts often print its output alone."""

    output: str
    exit_code: int | None = None
    session_id: int | str | None = None


def calls_in(script: str) -> list[tuple[str, Any]]:
    """Each tool's name and its argument, as far as that is written out."""
    return _Parser(script[:_SCRIPT_CHARS]).calls()[:_MAX_CALLS]


def results_in(block: str) -> list[Printed]:
    """The results that one piece of a script's output holds as JSON, or else the piece itself."""
    whole = parsed(block, object)
    lines = (parsed(line, dict) for line in reversed(block.split("\n")) if line.startswith("{"))
    pending: list[Any] = [whole] if whole else list(lines)
    found = []
    while pending:
        value = pending.pop()
        if isinstance(value, dict) and "output" in value and value.keys() & {"exit_code", "session_id"}:
            found.append(parsed(msgspec.json.encode(value), Printed) or Printed(""))
        elif isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
    return found or [Printed(block)]


class _Parser:
    def __init__(self, script: str) -> None:
        self.tokens = [token for token in _TOKEN.findall(script) if token]
        self.at = 0
        self.variables: dict[str, Any] = {}
        self.latest_list: list[Any] = []
        self.found: list[tuple[str, Any]] = []

    def calls(self) -> list[tuple[str, Any]]:
        while self._next():
            self._value(0)
        return self.found

    def _next(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead] if self.at + ahead < len(self.tokens) else ""

    def _value(self, depth: int) -> Any:
        """Takes one literal, name or bracketed group, and notes the calls in it. None if it cannot be known."""
        token = self._next()
        self.at += 1
        if token[:1] in ('"', "'", "`"):
            return _ESCAPE.sub(_unescaped, token[1:-1]).encode(errors="replace").decode()
        if depth > _MAX_DEPTH:
            return None
        if token in _CLOSER:
            return self._group(token, depth + 1)
        if token == "tools" and self._next() == "." and self._next(2) == "(":
            name, self.at = self._next(1), self.at + 2
            self._call(name, self._value(depth + 1))
        elif self._next() == "=" and self._next(1) not in ("=", ">") and token.isidentifier():
            self.at += 1
            self.variables[token] = self._value(depth + 1)
        return int(token) if token.isdecimal() and len(token) < 19 else self.variables.get(token)

    def _group(self, opener: str, depth: int) -> Any:
        entries: list[tuple[str, Any]] = []
        key, starts_entry = "", True
        while (token := self._next()) and token != _CLOSER[opener]:
            if token == ",":
                self.at, starts_entry = self.at + 1, True
                continue
            if starts_entry:
                key = token.strip("\"'")
                self.at += 2 * (self._next(1) == ":")
            value = self._value(depth)
            if starts_entry:
                entries.append((key, value))
            starts_entry = False
        self.at += 1
        values = [value for _, value in entries]
        if opener == "[" and any(values):
            self.latest_list = values
        return dict(entries) if opener == "{" else values if opener == "[" else next(iter(values), None)

    def _call(self, name: str, argument: Any) -> None:
        given = argument if isinstance(argument, dict) else {}
        if name == "exec_command" and not given.get("cmd"):  # In a loop over a list of commands.
            self.found += [(name, given | _as_command(entry)) for entry in self.latest_list[:_MAX_CALLS]]
        elif name == "apply_patch" and not argument:  # Joined from a list of lines.
            self.found.append((name, "\n".join(line for line in self.latest_list if isinstance(line, str))))
        else:
            self.found.append((name, argument))
        self.latest_list = self.latest_list if len(self.found) < _MAX_CALLS else []


def _as_command(entry: Any) -> dict[str, Any]:
    """From a command, a call's arguments, or a command beside its label."""
    if isinstance(entry, list):
        entry = max((part for part in entry if isinstance(part, str)), key=lambda part: part.count(" "), default="")
    return entry if isinstance(entry, dict) else {"cmd": entry}


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPED.get(escape[1], escape[1])
