"""Cursor: agent transcripts, the editor's database and the command line's."""

import re
import sqlite3
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import msgspec

from memory_pipeline.transcripts.content import Content, parsed
from memory_pipeline.transcripts.readers import cursor_text
from memory_pipeline.transcripts.recording import typed_text as prompts
from memory_pipeline.transcripts.recording.session import Recording
from memory_pipeline.transcripts.recording.tools import string_in, strings_in, text_of
from memory_pipeline.transcripts.recording.usage import Tokens, counts

AGENT = "cursor"
_TIME = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d+), (\d{4}), (\d+):(\d\d) ([AP])M \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)"
)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_USER, _ASSISTANT = 1, 2


class _Block(msgspec.Struct, rename="camel"):
    type: str = ""
    text: str = ""
    name: str = ""
    input: Any = None
    tool_name: str = ""
    tool_call_id: str = ""
    args: Any = None
    result: Any = None


class _Record(msgspec.Struct):
    role: str = ""
    type: str = ""
    error: Any = None
    content: str | list[_Block] = ""
    message: "_Record | None" = None


class _Tool(msgspec.Struct, rename="camel"):
    name: str = ""
    raw_args: str | None = None
    params: Any = None
    result: Any = None
    status: str | None = None
    error: Any = None
    user_decision: str | None = None


class _Bubble(msgspec.Struct, rename="camel"):
    bubble_id: str = ""
    type: int = 0
    text: str | None = None
    created_at: str | float | None = None
    workspace_uris: list[str] | None = None
    tool_former_data: _Tool | None = None
    model_info: Any = None
    token_count: Any = None


class _Composer(msgspec.Struct, rename="camel"):
    created_at: str | float | None = None
    workspace_identifier: Any = None
    full_conversation_headers_only: list[_Bubble] = []
    conversation: list[_Bubble] = []


def recognises(content: Content) -> bool:
    return (
        "cursorDiskKV" in content.tables
        or content.tables >= {"meta", "blobs"}
        or _is_text(content)
        or any("role" in record and "message" in record and "uuid" not in record for record in content.first_records)
    )


def read(content: Content) -> list[Recording]:
    path = PurePath(content.source.location)
    if not content.is_database:
        parent = path.parent.parent.name if path.parent.name == "subagents" else None
        session = Recording(AGENT, content.stem, spawned_by=parent)
        for record in _text_records(content) if _is_text(content) else content.records(_Record):
            _turn(content, session, record)
        return [session]
    with content.database() as database:
        if "cursorDiskKV" in content.tables:
            return list(_composers(content, database))
        session = Recording(AGENT, path.parent.name)
        # The other blobs are protobuf, and hold no prose.
        for (data,) in database.execute("SELECT data FROM blobs WHERE hex(substr(data, 1, 2)) = '7B22' ORDER BY rowid"):
            if stored := content.convert(data, _Record, "a message"):
                _turn(content, session, stored)
        return [session]


def _is_text(content: Content) -> bool:
    return bool(cursor_text.OPENING.match(content.start))


def _text_records(content: Content) -> Iterator[_Record]:
    return (msgspec.convert(turn, _Record) for turn in cursor_text.turns(content.text()))


def _turn(content: Content, session: Recording, record: _Record) -> None:
    body = (record.message or record).content
    blocks = [_Block("text", body)] if isinstance(body, str) else body
    text = "\n".join(block.text for block in blocks if block.type == "text")
    session.scope = session.session_id
    session.record(None, _time(text) if record.role == "user" else None)
    if record.role == "user":
        session.notice(text)
        session.prompt(prompts.between(text, "<user_query>", "</user_query>") if "<user_query>" in text else text)
    elif record.role == "assistant":
        session.say("reply", text.strip().removesuffix("[REDACTED]"))  # That mark stands for its thinking.
    elif record.type == "turn_ended":
        if "abort" in text_of(record.error):
            session.interrupted()
    elif record.role not in ("system", "tool"):
        content.unknown(record.role or record.type)
    for block in blocks:
        if block.type in ("tool_use", "tool-call"):
            session.call(block.tool_call_id, block.name or block.tool_name, block.input or block.args)
        elif block.type == "tool-result":
            output = text_of(block.result)
            failed = bool(re.match(r"Exit code: [1-9]|Error\b", output))
            session.result(session.answered(block.tool_call_id), output, failed=failed)


def _time(text: str) -> datetime | None:
    stamp = _TIME.search(text)
    if not stamp:
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = stamp.groups()
    try:
        local = datetime(
            int(year), _MONTHS.index(month) + 1, int(day), int(hour) % 12 + 12 * (half == "P"), int(minute)
        )
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        return local + offset if sign == "-" else local - offset
    except (ValueError, OverflowError):
        return None


def _composers(content: Content, database: sqlite3.Connection) -> Iterator[Recording]:
    listing = "SELECT key, value FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;' ORDER BY key"
    for key, value in database.execute(listing):
        composer = content.convert(value, _Composer, "a chat") if value else None
        if composer is None:
            continue
        session = Recording(AGENT, key.partition(":")[2])
        session.enter(string_in(composer.workspace_identifier, "fsPath"))
        session.record(None, composer.created_at)
        for bubble in composer.conversation or _bubbles(content, database, session.session_id, composer):
            if bubble.workspace_uris and not session.cwd:
                session.enter(unquote(bubble.workspace_uris[0]).removeprefix("file://"))
            if session.cwd and not content.wanted(session.cwd):
                break
            _bubble(session, bubble)
        yield session


def _bubbles(content: Content, database: sqlite3.Connection, chat: str, composer: _Composer) -> Iterator[_Bubble]:
    for header in composer.full_conversation_headers_only:
        key = f"bubbleId:{chat}:{header.bubble_id}"
        for (value,) in database.execute("SELECT value FROM cursorDiskKV WHERE key = ? AND value NOT NULL", [key]):
            if bubble := content.convert(value, _Bubble, "a message"):
                bubble.bubble_id = header.bubble_id
                yield bubble


def _bubble(session: Recording, bubble: _Bubble) -> None:
    session.record(bubble.bubble_id, bubble.created_at)
    if bubble.type == _USER:
        session.prompt(bubble.text or "")
    elif bubble.type == _ASSISTANT:
        session.say("reply", bubble.text or "")
    model = string_in(bubble.model_info, "modelName")
    session.spent(model, Tokens(*counts(bubble.token_count, "inputTokens", "outputTokens")))
    tool = bubble.tool_former_data
    if not tool or not tool.name:
        return
    arguments = parsed(tool.raw_args or "", dict) or parsed(text_of(tool.params), dict) or tool.params
    call = session.call("", tool.name, arguments)
    if tool.user_decision == "rejected":
        session.refusal(call)
        return
    result = parsed(text_of(tool.result), dict) or {}
    problem = strings_in(text_of(tool.error), "modelVisibleErrorMessage") or [text_of(tool.error)]
    failed = tool.status == "error" or bool(result.get("exitCode") or result.get("exitCodeV2"))
    session.result(call, problem[0] or text_of(result.get("output") or tool.result), failed=failed)
