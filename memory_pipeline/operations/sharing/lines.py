"""Writes a session in the neutral format, with only what may leave."""

from datetime import datetime

import msgspec

from memory_pipeline.operations.sharing.allowed import allowed
from memory_pipeline.repo.tree import Tree
from memory_pipeline.store.forgotten import Forgotten
from memory_pipeline.store.tables.sessions import Message, ToolCall
from memory_pipeline.transcripts.readers.neutral import FORMAT, Line
from memory_pipeline.transcripts.reading.transcript import SessionRows

_ENCODER, _DECODER = msgspec.json.Encoder(), msgspec.json.Decoder(Line)


def as_neutral(rows: SessionRows, person: str, tracked: Tree) -> bytes:
    session = rows.session
    head = Line(
        type="session",
        format=FORMAT,
        exported=True,
        session_id=session.session_id,
        agent=session.agent,
        person=person,
        cwd=session.cwd,
        branch=session.branch,
        parent_session_id=rows.copy.declared_parent,
        is_subagent=session.is_subagent,
        is_rendering=not rows.copy.is_native,
        records=rows.copy.records,
        started_at=_time(session.started_at),
        ended_at=_time(session.ended_at),
    )
    return _ENCODER.encode_lines([head, *map(_line, allowed(events(rows), tracked))])


def events(rows: SessionRows) -> list[Message | ToolCall]:
    both: list[Message | ToolCall] = [*rows.messages, *rows.tool_calls]
    return sorted(both, key=lambda event: event.position)


def scrubbed(exported: bytes, forgotten: Forgotten) -> bytes | None:
    """An exported file without the forgotten texts, or None if it holds none. Raises ValueError if it is damaged."""
    scrub = forgotten.scrub
    lines = _DECODER.decode_lines(exported)
    cleaned = [
        msgspec.structs.replace(
            line,
            text=scrub(line.text),
            argument=scrub(line.argument),
            paths=line.paths and [scrub(path) for path in line.paths],
            cwd=line.cwd and scrub(line.cwd),
            branch=line.branch and scrub(line.branch),
        )
        for line in lines
    ]
    return None if cleaned == lines else _ENCODER.encode_lines(cleaned)


def _line(event: Message | ToolCall) -> Line:
    message_id, timestamp = event.message_id, _time(event.timestamp)
    if isinstance(event, Message):
        return Line(
            type="message",
            message_id=message_id,
            timestamp=timestamp,
            author=event.author,
            via=event.via,
            text=event.text,
        )
    return Line(
        type="tool_call",
        message_id=message_id,
        timestamp=timestamp,
        tool=event.tool,
        action=event.action,
        argument=event.argument,
        paths=event.paths or None,
        failed=event.failed,
        rejected=event.rejected,
        result_message_id=event.result_message_id,
        subagent_session_id=event.subagent_session_id,
        added_lines=event.added_lines,
        removed_lines=event.removed_lines,
    )


def _time(moment: datetime | None) -> str | None:
    return f"{moment.isoformat()}Z" if moment else None
