"""Cursor's older transcripts: plain text in which a line of its own names each turn's role."""

import re
from collections.abc import Iterator

_ROLE = re.compile(r"(user|assistant|A):\s*")
_MARK = re.compile(r"\[(Thinking|Tool call|Tool result)\] ?(.*)")
_ARGUMENT = re.compile(r"  (\w+): ?(.*)")
OPENING = re.compile(rb"\s*user:[ \t]*\r?\n")


def turns(text: str) -> Iterator[dict[str, object]]:
    """Each turn, in the shape that the JSON Lines transcripts have."""
    role, is_quoted = "", False
    lines: list[str] = []
    for line in [*text.split("\n"), None]:
        # What a person pasted into a query may look like a role.
        named = _ROLE.fullmatch(line) if line and not is_quoted else None
        if line is not None and not named:
            lines.append(line)
            is_quoted = role == "user" and (is_quoted or "<user_query>" in line) and "</user_query>" not in line
            continue
        if role == "user":
            yield {"role": role, "content": "\n".join(lines)}
        elif role:
            yield from _steps(lines)
        role, lines = named[1] if named else "", []


def _steps(lines: list[str]) -> Iterator[dict[str, object]]:
    """An assistant's prose and calls. Thinking has no closing mark, so only its first paragraph is known as such."""
    prose: list[str] = []
    calls: list[tuple[str, dict[str, list[str]]]] = []
    value: list[str] = []
    within = ""
    for line in lines:
        if mark := _MARK.fullmatch(line):
            within, value = mark[1], []
            if within == "Tool call":
                calls.append((mark[2].strip(), {}))
        elif within == "Tool call" and (argument := _ARGUMENT.fullmatch(line)):
            value = calls[-1][1][argument[1]] = [argument[2]]
        elif within == "Tool call":
            value.append(line)
        elif not within or (within == "Thinking" and not line.strip()):
            within = ""
            prose.append(line)
    uses = [
        {"type": "tool_use", "name": name, "input": {key: "\n".join(rows).strip() for key, rows in given.items()}}
        for name, given in calls
    ]
    yield {"role": "assistant", "content": [{"type": "text", "text": "\n".join(prose)}, *uses]}
