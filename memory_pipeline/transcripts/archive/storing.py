"""Keeps the best copy of each session, and what follows from all sessions together: people, parents and witnesses."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec

from memory_pipeline.settings import Settings
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import AMONG, Message, Session, ToolCall
from memory_pipeline.store.tables.transcripts import SessionAuthor, SessionCopy
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.archive.costs import update_costs
from memory_pipeline.transcripts.archive.forks import settle_forks
from memory_pipeline.transcripts.archive.people import is_bot, name_people
from memory_pipeline.transcripts.archive.relays import mark_relayed
from memory_pipeline.transcripts.archive.rewrites import keep_archived
from memory_pipeline.transcripts.archive.templates import mark_scripted, unmark_scripted
from memory_pipeline.transcripts.finding.exported import name_in
from memory_pipeline.transcripts.forgotten import Forgotten
from memory_pipeline.transcripts.paths import account
from memory_pipeline.transcripts.reading.transcript import RULES_VERSION, Reading, SessionRows
from memory_pipeline.transcripts.redaction import redact

_TABLES = ("sessions", "messages", "tool_calls", "session_copies", "inherited_events", "token_usage")


def store(db: Database, readings: Sequence[Reading], forgotten: Forgotten) -> set[str]:
    """Stores a batch, all or nothing. Returns the sessions that are new or changed."""
    offered = [rows for reading in readings for rows in reading.sessions if not is_forgotten(rows, forgotten)]
    session_ids = [rows.session.session_id for rows in offered]
    stored = {copy.session_id: copy for copy in db.select(SessionCopy, f"WHERE {AMONG}", [session_ids])}
    ended = dict(db.tuples(f"SELECT session_id, ended_at FROM sessions WHERE {AMONG}", [session_ids]))
    best: dict[str, SessionRows] = {}
    for rows in offered:
        session_id = rows.session.session_id
        if session_id in stored and _is_newer_reading(rows, stored[session_id]):
            rows.copy.records = max(rows.copy.records, stored[session_id].records)
        if session_id in best:
            rival = _merit(best[session_id].copy, best[session_id].session.ended_at)
        elif session_id in stored and not _is_newer_reading(rows, stored[session_id]):
            rival = _merit(stored[session_id], ended.get(session_id))
        else:
            rival = ()
        if _merit(rows.copy, rows.session.ended_at) > rival:
            best[session_id] = rows
    with db.transaction():
        replaced = [session_id for session_id in best if session_id in stored]
        if replaced:
            unmark_scripted(db, replaced)
            keep_archived(db, [(best[session_id], stored[session_id]) for session_id in replaced])
        _delete(db, replaced)
        db.insert([rows.session for rows in best.values()])
        db.insert([rows.copy for rows in best.values()])
        db.insert([message for rows in best.values() for message in rows.messages])
        db.insert([call for rows in best.values() for call in rows.tool_calls])
        db.insert([reply for rows in best.values() for reply in rows.usage])
        db.upsert(list({(r.author.session_id, r.author.transcript): r.author for r in offered if r.author}.values()))
        # One more author can change whether a session was a bot's.
        vouched = db.select(SessionAuthor, f"WHERE {AMONG}", [session_ids])
        if by_bots := [author.session_id for author in vouched if is_bot(author)]:
            db.execute(f"UPDATE session_copies SET settled = FALSE WHERE {AMONG}", [by_bots])
        db.upsert([reading.transcript for reading in readings])
        db.upsert([reading.lookup for reading in readings])
    return {key for key, rows in best.items() if key not in stored or stored[key].digest != rows.copy.digest}


def remove(db: Database, session_ids: list[str]) -> None:
    with db.transaction():
        _delete(db, session_ids, "session_authors")


def settle(db: Database, forgotten: Forgotten, settings: Settings) -> None:
    """Derives what depends on other sessions. It is safe to repeat, so a killed run only has to come here again."""
    _redact_again(db)
    if db.value("SELECT count(*) FROM session_copies WHERE NOT settled"):
        with db.transaction():
            unmark_scripted(db, db.column("SELECT DISTINCT session_id FROM messages WHERE via = 'scripted'"))
            settle_forks(db)
            mark_relayed(db)
            mark_scripted(db)
            db.execute("UPDATE session_copies SET settled = TRUE WHERE NOT settled")
    aliases = (alias.partition("=") for alias in settings.aliases)
    _update_sessions(db, forgotten, {other.strip(): name.strip() for other, _, name in aliases})
    update_costs(db, settings.prices)


def _update_sessions(db: Database, forgotten: Forgotten, aliases: Mapping[str, str]) -> None:
    sessions = db.select(Session)
    people = name_people(sessions, db.select(SessionAuthor), aliases)
    copies = db.tuples(
        """SELECT session_id, coalesce(declared_parent, owner), concat_ws(' ', digest, inherited, relayed, scripted)
           FROM session_copies
           LEFT JOIN (SELECT session_id, arg_max(owner_session_id, position) AS owner,
                             count(*) || '+' || sum(position) AS inherited
                      FROM inherited_events GROUP BY ALL) USING (session_id)
           LEFT JOIN (SELECT session_id, count(*) AS relayed FROM messages WHERE via = 'relayed' GROUP BY ALL)
             USING (session_id)
           LEFT JOIN (SELECT session_id, md5(string_agg(position || via || text, '' ORDER BY position, via)) AS scripted
                      FROM messages SEMI JOIN (FROM messages WHERE via = 'scripted') USING (session_id, position)
                      GROUP BY ALL) USING (session_id)"""
    )
    parents = {session_id: parent for session_id, parent, _ in copies}
    contents = {session_id: content for session_id, _, content in copies}
    changed, unwanted = [], []
    for session in sessions:
        session_id = session.session_id
        witness = _eldest(session_id, parents)
        person = (session.is_subagent and people.get(parents.get(session_id) or "")) or people[session_id]
        settled = msgspec.structs.replace(
            session,
            person=person,
            parent_session_id=parents.get(session_id),
            witness_id=witness,
            revision=content_id(contents.get(session_id, ""), person, witness),
        )
        if forgotten.has_person(person) or forgotten.has_session(witness):
            unwanted.append(session_id)
        elif settled != session:
            changed.append(settled)
    with db.transaction():
        db.upsert(changed)
        remove(db, unwanted)


def _merit(copy: SessionCopy, ended_at: datetime | None) -> tuple[object, ...]:
    """A total order, so that the same copy wins whichever came first."""
    is_current = copy.version == RULES_VERSION
    fullness = copy.is_native, copy.records, ended_at or datetime.min, not name_in(copy.transcript)
    return *fullness, is_current, copy.events, copy.digest, copy.transcript


def _is_newer_reading(new: SessionRows, old: SessionCopy) -> bool:
    """A transcript may be edited in place, or cut and begun again, and new rules may count its records differently."""
    may_shrink = new.copy.is_native and not new.traces.is_selection
    return new.copy.transcript == old.transcript and (may_shrink or new.copy.records >= old.records)


def is_forgotten(rows: SessionRows, forgotten: Forgotten) -> bool:
    names = [account(rows.session.cwd), *((rows.author.name, rows.author.email) if rows.author else ())]
    return any(map(forgotten.has_session, (rows.copy.session_id, rows.copy.declared_parent))) or any(
        forgotten.has_person(name) for name in names if name
    )


def _eldest(session_id: str, parents: dict[str, str | None]) -> str:
    line = [session_id]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return min(line[line.index(parent) :]) if parent else line[-1]


def _redact_again(db: Database) -> None:
    """Holds sessions whose transcripts are gone to the present rules of redaction."""
    for copy in db.select(SessionCopy, "WHERE version <> ?", [RULES_VERSION]):
        this, session = "session_id = ?", [copy.session_id]
        messages, calls = db.select(Message, f"WHERE {this}", session), db.select(ToolCall, f"WHERE {this}", session)
        with db.transaction():
            replace = msgspec.structs.replace
            new_messages = [replace(row, text=redact(row.text)) for row in messages]
            new_calls = [replace(row, argument=redact(row.argument)) for row in calls]
            if (new_messages, new_calls) != (messages, calls):
                db.replace(Message, new_messages, this, session)
                db.replace(ToolCall, new_calls, this, session)
                copy.digest = content_id(copy.digest, RULES_VERSION)
            copy.version = RULES_VERSION
            db.upsert([copy])


def _delete(db: Database, session_ids: list[str], *more_tables: str) -> None:
    if session_ids:
        for name in (*_TABLES, *more_tables):
            db.execute(f"DELETE FROM {name} WHERE {AMONG}", [session_ids])
