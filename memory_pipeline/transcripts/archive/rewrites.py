"""Keeps what the archive holds of a session and its transcript has lost, by being cut or written anew."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import AMONG, Event, Message, ToolCall
from memory_pipeline.store.tables.transcripts import SessionCopy, TokenUsage
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.reading.transcript import SessionRows
from memory_pipeline.transcripts.recording.session import DERIVED
from memory_pipeline.transcripts.redaction import redact

_OPENING_CHARS = 60
_SAME_TURN = timedelta(seconds=2)


def keep_archived(db: Database, replacements: list[tuple[SessionRows, SessionCopy]]) -> None:
    """Adds to each new reading the events of the stored copy that it lacks."""
    among = f"WHERE {AMONG}", [[old.session_id for _, old in replacements]]
    archived: dict[str, list[Event]] = defaultdict(list)
    events: list[Event] = [*db.select(Message, *among), *db.select(ToolCall, *among)]
    for event in sorted(events, key=lambda event: event.position):
        archived[event.session_id].append(event)
    for rows, old in replacements:
        if old.is_native == rows.copy.is_native and not rows.traces.is_selection:
            is_lost = _loss_test(rows, old)
            if lost := {event.position for event in archived[old.session_id] if is_lost(event)}:
                _merge(rows, archived[old.session_id], lost)
                paid = db.select(TokenUsage, "WHERE session_id = ?", [old.session_id])
                rows.usage = list({reply.reply_key: reply for reply in (*paid, *rows.usage)}.values())


def _loss_test(rows: SessionRows, old: SessionCopy) -> Callable[[Event], bool]:
    """An event that the reading lacks is not lost if its record is still there, and is only read differently."""
    traces = rows.traces
    ids = traces.ids | {event.message_id for event in rows.events}
    current = {_key(event): event for event in rows.events}
    said: dict[str, list[datetime | None]] = defaultdict(list)
    for message in rows.messages:
        said[message.text[:_OPENING_CHARS]].append(message.timestamp)
    lines = {line[:_OPENING_CHARS] for message in rows.messages for line in message.text.splitlines()}
    read_alike = (old.transcript, old.version) == (rows.copy.transcript, rows.copy.version)

    def is_lost(event: Event) -> bool:
        time = event.timestamp
        if time in traces.withdrawn:
            return False
        if event.message_id in ids:  # It is lost only if the id now names another record.
            twin = current.get(_key(event))
            is_same = twin is not None and (twin.timestamp == time or _words(twin).startswith(_words(event)))
            return read_alike and not is_same and time is not None and (twin is not None or time not in traces.times)
        if not read_alike:  # Other rules, or another copy's redaction, derive other ids.
            return time not in traces.times if time else rows.session.started_at is None and _is_shorter(rows, old)
        if isinstance(event, ToolCall) or not event.message_id.startswith(DERIVED):
            return True
        # Readers take a message back when a fuller record repeats it.
        if event.via == "queued" and time in traces.times:
            return event.text.splitlines()[0][:_OPENING_CHARS] not in lines
        repeats = said.get(event.text[:_OPENING_CHARS], ())
        return not any(time and other and abs(other - time) <= _SAME_TURN for other in repeats)

    return is_lost


def _is_shorter(rows: SessionRows, old: SessionCopy) -> bool:
    return rows.copy.transcript == old.transcript and rows.copy.events < old.events / 2


def _merge(rows: SessionRows, archived: list[Event], lost: set[int]) -> None:
    """Each lost event goes back after the last one before it that survives."""
    current = {_key(event): event for event in rows.events}
    messages = {event.message_id: event for event in archived if isinstance(event, Message) and event.position in lost}
    for message in messages.values():
        message.text = redact(message.text)
        if _key(message) in current:
            message.message_id = content_id(message.message_id, str(message.timestamp))
    delivered = {message.text for message in messages.values()}
    places = [((event.position, 0), event) for event in rows.events if not _waits_in_queue(event, delivered)]
    after = -1
    for event in archived:
        kept = event if event.position in lost else current.get(_key(event))
        if kept is event:
            places.append(((after, 1), event))
        elif kept:
            after = max(after, kept.position)
        if isinstance(event, ToolCall) and isinstance(kept, ToolCall):
            kept.argument = redact(kept.argument)
            if result := messages.get(event.result_message_id or ""):
                kept.failed, kept.result_message_id = event.failed, result.message_id
    merged = [event for _, event in sorted(places, key=lambda place: place[0])]
    for position, event in enumerate(merged):
        event.position = position
    rows.messages = [event for event in merged if isinstance(event, Message)]
    rows.tool_calls = [event for event in merged if isinstance(event, ToolCall)]
    rows.copy.events = len(merged)
    rows.copy.digest = content_id(rows.copy.digest, *(event.message_id for event in merged))
    session = rows.session
    if times := [time for time in (session.started_at, session.ended_at, *(e.timestamp for e in merged)) if time]:
        session.started_at, session.ended_at = min(times), max(times)


def _waits_in_queue(event: Event, delivered: set[str]) -> bool:
    """A cut can fall between the record that queues a message and the one that delivers it."""
    is_queued = isinstance(event, Message) and event.via == "queued" and event.text in delivered
    return is_queued and event.message_id.startswith(DERIVED)


def _words(event: Event) -> str:
    return event.text if isinstance(event, Message) else event.argument


def _key(event: Event) -> tuple[str, ...]:
    return (event.message_id, event.tool, event.argument) if isinstance(event, ToolCall) else (event.message_id,)
