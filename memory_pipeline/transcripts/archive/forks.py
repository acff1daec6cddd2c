"""Stores history that several sessions share only once: forks, resumed copies, imports and subagents' replays.

Who keeps it depends on the sessions alone, not on the order of their arrival. The others keep references, so the
choice can be made again when a session grows or another turns up, even after the transcripts are deleted.
"""

import copy
from collections import Counter
from datetime import datetime

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import AMONG, Event, Message, ToolCall
from memory_pipeline.store.tables.transcripts import InheritedEvent
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.archive.conversions import History, converted_pairs, is_import, with_original_keys
from memory_pipeline.transcripts.paths import account
from memory_pipeline.transcripts.recording.session import DERIVED

_RENAMES_COPIES = "agent = 'opencode'"
"""The sessions whose copies get new ids, and are known by their times alone."""
_SHARING = f"""
    WITH events AS NOT MATERIALIZED (
        SELECT session_id, CASE WHEN {_RENAMES_COPIES} AND timestamp IS NOT NULL THEN hash(timestamp)
                                WHEN starts_with(message_id, '{DERIVED}') THEN hash(message_id)
                                ELSE hash(message_id, timestamp) END AS id
        FROM (SELECT session_id, message_id, timestamp FROM messages
              UNION ALL SELECT session_id, message_id, timestamp FROM tool_calls) JOIN sessions USING (session_id))
    SELECT DISTINCT old.session_id, new.session_id
    FROM events old JOIN (FROM events SEMI JOIN (FROM session_copies WHERE NOT settled) USING (session_id)) new
      ON old.id = new.id AND old.session_id <> new.session_id
    UNION SELECT session_id, owner_session_id FROM inherited_events
          WHERE owner_session_id IN (SELECT session_id FROM sessions)"""


def settle_forks(db: Database) -> None:
    """Shares out history again in each family that has a new or changed member."""
    unsettled = db.column("SELECT session_id FROM session_copies WHERE NOT settled ORDER BY session_id")
    neighbours: dict[str, set[str]] = {}
    converted = converted_pairs(db)
    for one, other in (*db.tuples(_SHARING), *converted):
        neighbours.setdefault(one, set()).add(other)
        neighbours.setdefault(other, set()).add(one)
    related: set[str] = set()
    frontier = {session_id for session_id in unsettled if session_id in neighbours}
    while frontier:
        related |= frontier
        frontier = {other for session_id in frontier for other in neighbours[session_id]} - related
    if related:
        _share_out(db, sorted(related), converted)


def _share_out(db: Database, session_ids: list[str], converted: set[tuple[str, str]]) -> None:
    histories = _whole_histories(db, session_ids)
    holders = Counter(key for history in histories.values() for key in history)
    facts = db.tuples(
        f"""SELECT session_id, is_subagent, declared_parent IS NOT NULL, started_at
            FROM sessions JOIN session_copies USING (session_id) WHERE {AMONG}""",
        [session_ids],
    )

    def seniority(fact: tuple[str, bool, bool, datetime | None]) -> tuple[object, ...]:
        # A copy starts when its original did. The original is the one that stopped, or went its own way, first.
        session_id, is_subagent, has_parent, started_at = fact
        history = histories[session_id]
        own = [event.timestamp for key, event in history.items() if holders[key] == 1 and event.timestamp]
        inherits_only = min(own, default=datetime.min)
        standing = is_subagent, is_import(history), has_parent
        return *standing, started_at or datetime.max, inherits_only, len(history), session_id

    owners: dict[str, str] = {}
    kept: list[Event] = []
    inherited = []
    by_seniority = {session_id: histories[session_id] for session_id, *_ in sorted(facts, key=seniority)}
    for session_id, history in with_original_keys(by_seniority, converted).items():
        for key, event in history.items():
            owner = owners.setdefault(key, session_id)
            if owner == session_id:
                kept.append(event)
            else:
                inherited.append(
                    InheritedEvent(
                        session_id=session_id, position=event.position, owner_session_id=owner, event_key=key
                    )
                )
    db.replace(Message, (event for event in kept if isinstance(event, Message)), AMONG, [session_ids])
    db.replace(ToolCall, (event for event in kept if isinstance(event, ToolCall)), AMONG, [session_ids])
    db.replace(InheritedEvent, inherited, AMONG, [session_ids])


def _whole_histories(db: Database, session_ids: list[str]) -> dict[str, History]:
    """Each session's events by key, with those that it had ceded put back."""
    histories: dict[str, History] = {session_id: {} for session_id in session_ids}
    clauses = f"WHERE {AMONG} ORDER BY session_id, position"
    folders = db.tuples(f"SELECT session_id, cwd FROM sessions WHERE {AMONG}", [session_ids])
    accounts = {session_id: account(cwd) or "" for session_id, cwd in folders}
    renaming = set(db.column(f"SELECT session_id FROM sessions WHERE {_RENAMES_COPIES} AND {AMONG}", [session_ids]))
    alike: Counter[tuple[str, datetime, str]] = Counter()
    calls_in_record: Counter[tuple[str, str]] = Counter()
    events: list[Event] = [*db.select(Message, clauses, [session_ids]), *db.select(ToolCall, clauses, [session_ids])]
    for event in events:
        if isinstance(event, Message):
            what = event.text[:60]
        else:
            calls_in_record[event.session_id, event.message_id] += 1
            what = f"{calls_in_record[event.session_id, event.message_id]} {event.tool} {event.argument[:60]}"
        name, time = event.message_id, "" if event.message_id.startswith(DERIVED) else str(event.timestamp)
        if event.session_id in renaming and event.timestamp:
            alike[event.session_id, event.timestamp, what] += 1
            name, time = str(alike[event.session_id, event.timestamp, what]), str(event.timestamp)
        histories[event.session_id][content_id(accounts[event.session_id], name, time, what)] = event
    for reference in db.select(InheritedEvent, clauses, [session_ids]):
        if original := histories.get(reference.owner_session_id, {}).get(reference.event_key):
            restored = histories[reference.session_id][reference.event_key] = copy.copy(original)
            restored.session_id, restored.position = reference.session_id, reference.position
    return histories
