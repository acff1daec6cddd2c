"""Knows a forgotten session when it comes back under another id.

A fork or a resumed copy keeps its records' ids, and is forgotten whole, as those that existed at the time were.
An import keeps only the words, so it loses what it repeats and keeps the rest.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import AMONG, Event, Message, ToolCall
from memory_pipeline.text.folding import letters
from memory_pipeline.transcripts.forgotten import Forgotten
from memory_pipeline.transcripts.recording.session import DERIVED

_UNIQUE_ID = 16
# In letters: a prompt, or two turns running, that another session would not hold by chance.
_TELLING_PROMPT, _TELLING_TURNS = 80, 24
_COMPARED = 400


def note_sessions(db: Database, session_ids: Iterable[str], forgotten: Forgotten) -> None:
    """Call it before their rows are deleted."""
    chosen, order = [sorted(session_ids)], "ORDER BY session_id, position"
    messages = db.select(Message, f"WHERE {AMONG} {order}", chosen)
    if not messages:
        return
    traces = {*_signs_of_each(messages), *map(_content, messages)}
    traces.update(map(_content, db.select(ToolCall, f"WHERE {AMONG}", chosen)))
    # What a session that stays holds too is no sign of a copy.
    forgotten.add(traces=traces.difference(_signs_of_each(db.select(Message, f"WHERE NOT {AMONG} {order}", chosen))))


def note_unseen(db: Database, messages: Sequence[Message], calls: Sequence[ToolCall], forgotten: Forgotten) -> None:
    """For a forgotten session as it is read: it may have grown since, or never have been stored."""
    known = [message.position for message in messages if forgotten.has_trace(_content(message))]
    ids = [message.message_id for message in messages]
    kept = set(db.column("SELECT message_id FROM messages WHERE message_id IN (SELECT unnest(?))", [ids]))
    # What comes before its first known message is history that it took over from another session.
    start = min(known, default=0)
    own = [message for message in messages if message.position >= start and message.message_id not in kept]
    contents = [*map(_content, own), *(_content(call) for call in calls if call.position >= start)]
    forgotten.add(traces=[*_records(own), *_wordings(own), *contents])


def without_forgotten(
    messages: list[Message], calls: list[ToolCall], forgotten: Forgotten
) -> tuple[list[Message], list[ToolCall]]:
    if not forgotten.traces:
        return messages, calls
    if any(map(forgotten.has_trace, _records(messages))):
        return [], []
    if not any(map(forgotten.has_trace, _wordings(messages))):
        return messages, calls
    messages = [message for message in messages if not forgotten.has_trace(_content(message))]
    calls = [call for call in calls if not forgotten.has_trace(_content(call))]
    left = {message.message_id for message in messages}
    for call in calls:
        call.result_message_id = call.result_message_id if call.result_message_id in left else None
    return messages, calls


def _signs_of_each(messages: Iterable[Message]) -> Iterator[str]:
    for _, group in groupby(messages, key=lambda message: message.session_id):
        session = list(group)
        yield from (*_records(session), *_wordings(session))


def _records(messages: Iterable[Message]) -> Iterator[str]:
    for message in messages:
        if len(message.message_id) >= _UNIQUE_ID and not message.message_id.startswith(DERIVED):
            yield f"record {message.message_id} {_words(message.text)[:20]}"


def _wordings(messages: Iterable[Message]) -> Iterator[str]:
    before = ""
    for message in messages:
        if message.via == "note" or (message.author == "harness" and message.via != "relayed"):
            continue
        words = _words(message.text)
        if len(before + words) >= _TELLING_TURNS and before:
            yield f"turns {before} {words}"
        if message.author != "agent" and len(words) >= _TELLING_PROMPT:
            yield f"prompt {words}"
        if message.timestamp and len(words) >= _TELLING_TURNS // 2:
            yield f"moment {message.timestamp} {words}"
        before = words


def _content(event: Event) -> str:
    if isinstance(event, Message):
        return f"said {_words(event.text)}"
    return f"called {_words(event.argument or ' '.join(event.paths))}"


def _words(text: str) -> str:
    return letters(text[: 4 * _COMPARED])[:_COMPARED]
