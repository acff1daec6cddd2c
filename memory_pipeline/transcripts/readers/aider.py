"""Aider: one Markdown history that only grows, with a heading for each session."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.recording import typed_text as prompts
from memory_pipeline.transcripts.recording.session import Recording
from memory_pipeline.transcripts.recording.usage import Tokens

AGENT = "aider"
_HEADING = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *$", re.M)
_QUESTION = re.compile(r"\(Y\)es/\(N\)o.{0,60}\[(?:Yes|No)\]: (\w*)$")
_THINKING = re.compile(r"<(/?)thinking-content-\w+>")
_MODEL = re.compile(r"(?:Main model|Models?): (\S+) with ")
_COUNT = re.compile(r"(\d{1,9}(?:\.\d)?)(k?) (sent|received|cache hit|cache write)")
_PROSE_COMMANDS = ("/ask", "/code", "/architect", "/context")


def recognises(content: Content) -> bool:
    return bool(re.search(rb"(?m)^# aider chat started at \d", content.start[:200]))


def read(content: Content) -> list[Recording]:
    pieces = _HEADING.split(content.text())
    return [_session(started, text) for started, text in zip(pieces[1::2], pieces[2::2], strict=True)]


def _session(started: str, text: str) -> Recording:
    turns = [(role, [line for _, line in lines]) for role, lines in groupby(_lines(text), key=lambda line: line[0])]
    first_prompt = next((lines[0] for role, lines in turns if role == "user"), "")
    session = Recording(AGENT, f"aider-{re.sub(r'[^0-9]', '', started)}-{content_id(first_prompt, length=4)}")
    session.scope = session.session_id
    reply = model = ""
    for role, lines in turns:
        session.record(None, started)
        if role == "user":
            _input(session, "\n".join(line for line in lines if line != "<blank>" and not _QUESTION.search(line)))
        elif role == "agent":
            reply = "\n".join(lines)
            session.say("reply", reply)
        else:
            _notices(session, lines, _edits(reply))
            for line in lines:
                if named := _MODEL.match(line):
                    model = named[1]
                elif line.startswith("Tokens: "):
                    session.spent(model, _tokens(line))
    return session


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line with who wrote it. Aider ends its own with two spaces, which tells them from the model's Markdown."""
    is_marked = "  \n" in text  # An editor may have trimmed them.
    fenced = thinking = False
    role = "agent"
    for line in text.split("\n"):
        is_own = line.endswith("  ") if is_marked else not fenced
        if is_own and (line.startswith(("#### ", "> ")) or line in ("####", ">")):
            role = "user" if line[0] == "#" else "tool"
            fenced = thinking = False
            yield role, line.partition(" ")[2].rstrip()
        elif tag := _THINKING.fullmatch(line.strip()):
            thinking = not tag[1]
        elif not thinking and (line.strip() or role == "agent"):
            fenced ^= line.startswith("```")
            role = "agent"
            yield role, line


def _input(session: Recording, text: str) -> None:
    arguments = prompts.command_arguments(text)
    if text.startswith("!"):
        session.call("", "run", text[1:], "shell")
    elif arguments is None:
        session.prompt(text)
    elif text.startswith(_PROSE_COMMANDS):
        session.prompt(arguments, "command")
    elif text.startswith(("/run ", "/test ")):
        session.call("", "run", arguments, "shell")


def _notices(session: Recording, lines: list[str], edits: dict[str, list[dict[str, str]]]) -> None:
    for number, line in enumerate(lines):
        question = _QUESTION.search(line)
        if line.startswith("Applied edit to "):
            path = line.removeprefix("Applied edit to ")
            session.call("", "edit", {"path": path, "edits": edits.get(path, [])})
        elif line.startswith("Running "):
            session.call("", "run", line.removeprefix("Running "), "shell")
        elif added := re.fullmatch(r"Added (\S+) to the chat.*", line):
            session.call("", "add", {"path": added[1]}, "read")
        elif question and question[1] in ("y", "a") and line.startswith("Add file to the chat?") and number:
            session.call("", "add", {"path": lines[number - 1]}, "read")
        elif question and question[1] == "n" and line.startswith("Run shell command") and number:
            session.refusal(session.call("", "run", lines[number - 1], "shell"))
        elif line.startswith("The LLM did not conform to the edit format"):
            session.result(session.call("", "edit", {}), "\n".join(lines[number : number + 30]), failed=True)
        elif line.startswith("^C again") and session.events:
            session.say("interrupt", "^C")


def _tokens(line: str) -> Tokens:
    """Aider rounds them, as in `Tokens: 3.2k sent, 21 received.`"""
    given = {what: round(float(number) * (1000 if k else 1)) for number, k, what in _COUNT.findall(line)}
    return Tokens(*(given.get(what, 0) for what in ("sent", "received", "cache hit", "cache write")))


def _edits(reply: str) -> dict[str, list[dict[str, str]]]:
    """A reply's search-and-replace blocks, by the file named above each."""
    edits: dict[str, list[dict[str, str]]] = {}
    pieces = reply.split("\n<<<<<<< SEARCH")
    for before, block in pairwise(pieces):
        names = [line for line in before[-500:].split("\n")[-2:] if not line.startswith("```")]
        old, _, new = block.partition("\n>>>>>>> REPLACE")[0].partition("\n=======")
        edits.setdefault("".join(names[-1:]).strip(), []).append({"old_string": old, "new_string": new})
    return edits
