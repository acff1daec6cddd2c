"""The neutral JSON Lines format, by which any agent can join. docs/transcripts.md specifies it."""

from typing import Annotated

import msgspec

from memory_pipeline.store.tables.sessions import Action, Author, Via
from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.limits import Refused
from memory_pipeline.transcripts.paths import normalise
from memory_pipeline.transcripts.recording.session import AUTHOR_OF, Recording
from memory_pipeline.transcripts.recording.tools import Use, describe
from memory_pipeline.transcripts.redaction import redact

AGENT = "neutral"
FORMAT = "memory-pipeline/1"
_USUAL_VIA: dict[Author, Via] = {"human": "typed", "agent": "reply", "harness": "injected"}
_LONGEST_PATH = 1024
_Whole = Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]


class Line(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Any of the three types of line."""

    type: str
    # A session, which the lines after it belong to.
    format: str | None = None
    session_id: str = ""
    agent: str = AGENT
    person: str | None = None
    cwd: str | None = None
    branch: str | None = None
    parent_session_id: str | None = None
    is_subagent: bool = False
    records: _Whole = 0
    exported: bool = False
    """Its lines are rows that were read once already, so they are redacted and limited but not interpreted again."""
    is_rendering: bool = False
    started_at: str | None = None
    ended_at: str | None = None
    # A message or a tool call.
    message_id: str | None = None
    timestamp: str | None = None
    # A message.
    author: Author | None = None
    via: Via | None = None
    text: str = ""
    # A tool call.
    tool: str = ""
    action: Action | None = None
    argument: str = ""
    paths: list[str] | None = None
    failed: bool = False
    rejected: bool = False
    output: str = ""
    result_message_id: str | None = None
    subagent_session_id: str | None = None
    added_lines: list[_Whole] = []
    removed_lines: list[_Whole] = []


def recognises(content: Content) -> bool:
    return any(str(record.get("format")).startswith("memory-pipeline/") for record in content.first_records)


def read(content: Content) -> list[Recording]:
    sessions: list[tuple[Recording, Line]] = []
    session = None
    for line in content.records(Line):
        if line.type == "session":
            session = _session(line) if line.session_id else None
            if session:
                sessions.append((session, line))
        elif line.type not in ("message", "tool_call"):
            content.unknown(line.type)
        elif session is None:
            content.skip(f"a {line.type}", "no session line with a session_id comes before it")
        else:
            session.record(line.message_id, line.timestamp)
            if line.type == "message":
                _message(content, session, line, exported=sessions[-1][1].exported)
            else:
                _tool_call(session, line, exported=sessions[-1][1].exported)
    for session, head in sessions:
        records = head.records or session.records
        for time in (head.started_at, head.ended_at):
            session.record(None, time)
        session.records = records
    return [session for session, _ in sessions]


def _session(line: Line) -> Recording:
    if line.format not in (None, FORMAT):
        raise Refused(f"a newer neutral format than {FORMAT}: upgrade memory-pipeline")
    session = Recording(line.agent, line.session_id)
    session.scope = line.session_id
    session.person, session.branch = line.person, line.branch
    session.parent_session_id, session.is_subagent = line.parent_session_id, line.is_subagent
    session.is_rendering, session.traces.is_selection = line.is_rendering, line.exported
    session.enter(line.cwd)
    return session


def _message(content: Content, session: Recording, line: Line, *, exported: bool) -> None:
    via = line.via or (_USUAL_VIA[line.author] if line.author else None)
    if via is None or line.author not in (None, AUTHOR_OF[via]):
        content.skip("a message", "its author is missing, or does not go with its via")
    elif exported:
        session.say(via, line.text)
    elif AUTHOR_OF[via] == "human":
        session.prompt(line.text, via)
    else:
        session.notice(line.text)
        session.say(via, line.text)


def _tool_call(session: Recording, line: Line, *, exported: bool) -> None:
    use = Use(line.action or "other") if exported else describe(line.tool, {"command": line.argument}, line.action)
    use.argument = line.argument
    use.paths = use.paths if exported or line.paths is None else line.paths
    use.added_lines, use.removed_lines = line.added_lines, line.removed_lines
    call = session.use("", line.tool, use)
    if exported:  # Its paths start at the repository's root, whatever the working folder was.
        call.row.paths = [redact(path) for path in line.paths or () if _is_inside(path)]
    call.row.rejected, call.row.result_message_id = line.rejected, line.result_message_id
    call.row.subagent_session_id = line.subagent_session_id
    session.result(call, line.output, failed=line.failed)


def _is_inside(path: str) -> bool:
    first = normalise(path).partition("/")[0]
    return first not in ("", ".", "..") and not first.endswith(":") and len(path) <= _LONGEST_PATH
