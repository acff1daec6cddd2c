"""OpenCode: its database in both generations, its older folder, and the document that `opencode export` writes."""

import re
import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.finding.opencode_storage import StoredSession
from memory_pipeline.transcripts.recording.session import Recording
from memory_pipeline.transcripts.recording.tools import string_in, strings_in, text_of
from memory_pipeline.transcripts.recording.usage import Tokens, counts

AGENT = "opencode"
_BOOKKEEPING = frozenset(
    "reasoning step-start step-finish snapshot patch file agent retry compaction subtask synthetic system shell skill "
    "idle".split()
)
_REFUSAL = "The user rejected permission to use this specific tool call"
_REPORT_FRAME = re.compile(r"\Atask_id: .*\n|</?task_result>|<task_metadata>\n.*\n</task_metadata>")


class _State(msgspec.Struct):
    status: str = ""
    input: Any = None
    output: Any = None
    content: Any = None
    error: Any = None
    metadata: dict[str, Any] | None = None


class _Part(msgspec.Struct):
    type: str = ""
    text: str = ""
    synthetic: bool | None = None
    tool: str = ""
    name: str = ""
    state: _State | None = None


class _Time(msgspec.Struct):
    created: float | None = None


class _Info(msgspec.Struct):
    """Describes a session or a message."""

    id: str = ""
    role: str = ""
    time: _Time = msgspec.field(default_factory=_Time)
    directory: str | None = None
    parent_id: str | None = msgspec.field(name="parentID", default=None)
    summary: Any = None
    error: Any = None
    text: str = ""
    content: list[_Part] = []
    model_id: Any = msgspec.field(name="modelID", default=None)
    model: Any = None
    tokens: Any = None


class _Message(msgspec.Struct):
    info: _Info
    parts: list[_Part] = []


class _Export(msgspec.Struct):
    info: _Info
    messages: list[msgspec.Raw] = []


def recognises(content: Content) -> bool:
    if content.tables >= {"session", "message", "part"} or content.tables >= {"session_v2", "session_message"}:
        return True
    if content.first_records:
        return content.first_records[0].keys() >= {"info", "messages"}
    return content.opens_document_with("info") and content.opens_document_with("directory")


def read(content: Content) -> list[Recording]:
    if content.is_database:
        with content.database() as database:
            return list(_stored_sessions(content, database))
    if isinstance(content.source.opener, StoredSession):
        messages = content.records(_Message)
        info = next(messages).info
        session = _session(info.id or content.stem, info.parent_id, info.directory)
        for stored in messages if content.wanted(info.directory or "") else ():
            _message(content, session, stored.info, stored.parts)
        return [session]
    export = content.document(_Export)
    session = _session(export.info.id or content.stem, export.info.parent_id, export.info.directory)
    for number, raw in enumerate(export.messages, start=1):
        if message := content.convert(raw, _Message, f"message {number}"):
            _message(content, session, message.info, message.parts)
    return [session]


def _session(session_id: str, parent_id: str | None, directory: str | None) -> Recording:
    session = Recording(AGENT, session_id, spawned_by=parent_id or None)
    session.enter(directory)
    return session


def _stored_sessions(content: Content, database: sqlite3.Connection) -> Iterator[Recording]:
    """The database also holds credentials, so only these tables are touched. An upgraded one has both generations."""
    done: set[str] = set()
    for table, messages_of in (("session_v2", _newer_messages), ("session", _older_messages)):
        if table not in content.tables:
            continue
        fork = "fork_session_id" if table == "session_v2" else "NULL"
        listing = f"SELECT '' || id, '' || parent_id, '' || directory, '' || {fork} FROM {table} ORDER BY id"
        for session_id, parent_id, directory, forked_from in database.execute(listing).fetchall():
            if not session_id or session_id in done:
                continue
            session = _session(session_id, parent_id, directory)
            session.parent_session_id = parent_id or forked_from
            for info, parts in messages_of(content, database, session_id) if content.wanted(directory or "") else ():
                _message(content, session, info, parts)
                done |= {session_id} if info.role in ("user", "assistant") else set()
            yield session


def _newer_messages(content: Content, database: sqlite3.Connection, key: str) -> Iterator[tuple[_Info, list[_Part]]]:
    query = "SELECT id, type, time_created + 0, data FROM session_message WHERE session_id = ? ORDER BY seq"
    for message_id, role, created, data in database.execute(query, [key]):
        if info := content.convert(data or "", _Info, "a message"):
            info.id, info.role, info.time = str(message_id), str(role), _Time(created)
            yield info, [_Part("text", info.text), *info.content]


def _older_messages(content: Content, database: sqlite3.Connection, key: str) -> Iterator[tuple[_Info, list[_Part]]]:
    query = "SELECT id, time_created + 0, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for message_id, created, data in database.execute(query, [key]).fetchall():
        if info := content.convert(data or "", _Info, "a message"):
            info.id, info.time = str(message_id), _Time(info.time.created or created)
            rows = database.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [message_id])
            yield info, [part for (data,) in rows if (part := content.convert(data or "", _Part, "a part"))]


def _message(content: Content, session: Recording, info: _Info, parts: list[_Part]) -> None:
    session.record(info.id, info.time.created)
    if info.role == "user":
        session.notice("\n".join(part.text for part in parts))
        session.prompt("\n".join(part.text for part in parts if part.type == "text" and not part.synthetic))
    elif info.role == "assistant":
        _spent(session, info)
        for part in parts:
            if part.type == "text":
                session.say("injected" if info.summary is True or part.synthetic else "reply", part.text)
            elif part.type == "tool":
                _tool(session, part.tool or part.name, part.state or _State())
            elif part.type not in _BOOKKEEPING:
                content.unknown(part.type)
        if "MessageAbortedError" in strings_in(info.error, "name"):
            session.interrupted()
    elif info.role not in _BOOKKEEPING and not info.role.endswith("-switched"):
        content.unknown(info.role)


def _spent(session: Recording, info: _Info) -> None:
    fresh, said, thought, total = counts(info.tokens, "input", "output", "reasoning", "total")
    read, written = counts(isinstance(info.tokens, dict) and info.tokens.get("cache"), "read", "write")
    sent = fresh + read + written
    # Some versions count reasoning within the output as well, which the total shows.
    received = said if total == sent + said else said + thought
    model = info.model_id or string_in(info.model, "id")
    session.spent(model, Tokens(sent, received, read, written))


def _tool(session: Recording, name: str, state: _State) -> None:
    call = session.call("", name, state.input)
    details = state.metadata or {}
    error = text_of(state.error) or "\n".join(strings_in(state.error, "message"))
    output = error or text_of(state.output or state.content)
    if _REFUSAL in error[:100]:
        session.refusal(call, error.partition("with the following feedback: ")[2])
    elif name == "question":
        session.answers(strings_in(details, "answers"), strings_in(state.input, "label"))
    else:
        if call.use.action == "delegate":
            call.row.subagent_session_id = text_of(details.get("sessionId")) or None
            output = _REPORT_FRAME.sub("", output)
        session.result(call, output, failed=state.status == "error" or bool(details.get("exit")))
