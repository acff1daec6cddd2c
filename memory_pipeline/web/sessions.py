"""The session browser."""

import re
from typing import Annotated

from pydantic import Field

from memory_pipeline.errors import UserError
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import Session
from memory_pipeline.web.conversation import TURN_ORDER, TURNS, excerpt
from memory_pipeline.web.paging import Offset, Record, page

_SESSIONS_AT_A_TIME = 30
_TURNS_AT_A_TIME = 200
_TURNS_BEFORE_THE_CHOSEN = 20


def people(db: Database) -> list[str]:
    return db.column("SELECT DISTINCT person FROM sessions ORDER BY person")


def search(
    db: Database,
    q: Annotated[str, Field(max_length=500)] = "",
    person: str = "",
    human: bool = False,
    offset: Offset = 0,
) -> Record:
    """Sessions with a message that holds `q` in any case. With no `q`, subagents are left to their parents' pages."""
    query = """SELECT session_id, person, agent, branch, started_at, is_subagent FROM sessions
               WHERE $person IN ('', person)"""
    parameters = {"person": person}
    spoken = "author = 'human'" if human else "TRUE"
    if q:
        parameters["q"] = q
        query = f"""SELECT * FROM ({query}) JOIN (
                        SELECT session_id, count(*) AS matches, arg_min(message_id, position) AS message_id
                        FROM messages
                        WHERE {spoken} AND regexp_matches(text, regexp_escape($q), 'i') GROUP BY session_id
                    ) USING (session_id)"""
    else:
        query += f" AND NOT is_subagent AND session_id IN (SELECT session_id FROM messages WHERE {spoken})"
    found = page(db, query, parameters, order="started_at DESC, session_id", offset=offset, size=_SESSIONS_AT_A_TIME)
    add_titles(db, found["rows"])
    if q:
        for row, text in zip(found["rows"], texts_of(db, found["rows"]), strict=True):
            match = re.search(re.escape(q), text, re.IGNORECASE)
            row["excerpt"] = excerpt(text, *(match.span() if match else (0, 0)), margin=100)
    return found


def transcript(
    db: Database, id: str, message: str | None = None, human: bool = False, offset: Offset | None = None
) -> Record:
    """A page of a session's turns: from `offset`, else from a little before `message`, else from the start."""
    sessions = db.select(Session, "WHERE session_id = ?", [id])
    if not sessions:
        raise UserError("There is no such session. It may have been forgotten.")
    query = f"SELECT * FROM ({TURNS})" + (" WHERE author = 'human'" if human else "")
    if offset is None:
        ids = db.column(f"SELECT message_id FROM ({query}) ORDER BY {TURN_ORDER}", {"session_id": id})
        offset = max(0, ids.index(message) - _TURNS_BEFORE_THE_CHOSEN) if message and message in ids else 0
    turns = page(db, query, {"session_id": id}, order=TURN_ORDER, offset=offset, size=_TURNS_AT_A_TIME)
    corrections = set(
        db.column("SELECT message_id FROM human_corrections WHERE session_id = ? AND is_correction", [id])
    )
    memories = dict(
        db.tuples(
            """SELECT message_id, list(DISTINCT {'rank': rank, 'memory_id': memory_id, 'text': text})
               FROM citations JOIN memories USING (memory_id)
               WHERE session_id = ? AND status <> 'candidate' GROUP BY message_id""",
            [id],
        )
    )
    for turn in turns["rows"]:
        turn["cited"] = bool(message) and turn["message_id"] == message
        turn["is_correction"] = turn["message_id"] in corrections
        turn["memories"] = sorted(memories.get(turn["message_id"], []), key=lambda memory: memory["rank"])
    about = {name: getattr(sessions[0], name) for name in Session.__struct_fields__}
    children = (
        "SELECT session_id, is_subagent FROM sessions WHERE parent_session_id = ? ORDER BY started_at, session_id"
    )
    return {
        "session": add_titles(db, [about])[0],
        "children": db.records(children, [id]),
        "turns": turns["rows"],
        "total": turns["total"],
        "offset": offset,
        "page_size": _TURNS_AT_A_TIME,
    }


def add_titles(db: Database, sessions: list[Record]) -> list[Record]:
    """Gives each its `title`, the first thing that was asked in it, and its number of `human_turns`."""
    found = db.tuples(
        """SELECT session_id, arg_min(text[:400], position), count(*) FILTER (author = 'human') FROM messages
           WHERE session_id IN (SELECT unnest(?)) AND (author = 'human' OR via IN ('delegation', 'plan'))
           GROUP BY session_id""",
        [[session["session_id"] for session in sessions]],
    )
    about = {session_id: {"title": _first_line(text), "human_turns": turns} for session_id, text, turns in found}
    for session in sessions:
        session |= about.get(session["session_id"], {"title": "A session with no request", "human_turns": 0})
    return sessions


def _first_line(text: str) -> str:
    return excerpt(text.lstrip("# \n").partition("\n")[0], 0, 0, margin=160)


def texts_of(db: Database, messages: list[Record]) -> list[str]:
    """Fetched for one page only, so that the query which chooses the page need not carry any text."""
    keys = [(message["session_id"], message["message_id"]) for message in messages]
    found = db.tuples(
        """SELECT session_id, message_id, text FROM messages
           WHERE session_id IN (SELECT unnest(?)) AND message_id IN (SELECT unnest(?))""",
        [[session_id for session_id, _ in keys], [message_id for _, message_id in keys]],
    )
    text_of = {(session_id, message_id): text for session_id, message_id, text in found}
    return [text_of.get(key, "") for key in keys]
