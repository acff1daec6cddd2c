"""A session's turns, and the few of them that stand around a piece of evidence."""

import re

from memory_pipeline.memories.catalogue import has_warehouse
from memory_pipeline.project import Project
from memory_pipeline.store import warehouse
from memory_pipeline.store.database import Database
from memory_pipeline.web.paging import Offset, Record, page

TURNS = """
    SELECT message_id, position, timestamp, author, via, text, false AS failed, false AS rejected,
           NULL AS request_id, NULL AS result_message_id
    FROM messages WHERE session_id = $session_id
    UNION ALL
    SELECT NULL, position, timestamp, 'tool', action,
           CASE WHEN argument = '' THEN coalesce(nullif(array_to_string(paths, ', '), ''), tool)
                WHEN action = 'search' AND NOT contains(argument, paths[1]) THEN argument || '  in ' || paths[1]
                ELSE argument END,
           failed, rejected, message_id, result_message_id
    FROM tool_calls WHERE session_id = $session_id"""
TURN_ORDER = "position, author = 'tool', message_id"

_CITATIONS_AT_A_TIME = 4
_TURNS_SEARCHED = 40
_CONTEXT_LENGTH = 240
_CALLS_AFTER_AN_ERROR = 2


def evidence(project: Project, id: str, offset: Offset = 0) -> Record:
    if not has_warehouse(project):
        return {"rows": [], "total": 0}
    query = """SELECT c.session_id, c.message_id, c.quote, c.position, h.timestamp, h.call_id, s.person, agent, branch
               FROM citations c JOIN shards h USING (shard_id) JOIN sessions s ON s.session_id = c.session_id
               WHERE memory_id = $id"""
    with warehouse.reading(project) as db:
        citations = page(db, query, {"id": id}, order="position", offset=offset, size=_CITATIONS_AT_A_TIME)
        for citation in citations["rows"]:
            citation["turns"] = _surroundings(db, citation)
    return citations


def excerpt(text: str, start: int, end: int, margin: int = _CONTEXT_LENGTH) -> str:
    """`text[start:end]` with about `margin` characters on each side, and an ellipsis wherever it is cut."""
    before, after = text[max(0, start - margin) : start], text[end : end + margin]
    if start > margin:
        before = "… " + re.sub(r"^\S{,20}\s", "", before)
    if end + margin < len(text):
        after = re.sub(r"\s\S{,20}$", "", after) + " …"
    return before + text[start:end] + after


def around_quote(text: str, quote: str) -> str:
    start = max(0, text.find(quote))
    end = start + len(quote)
    before, after = (re.sub(r"\n\s*\n", "\n", part) for part in (text[:start], text[end:]))
    return excerpt(before + text[start:end] + after, len(before), len(before) + len(quote))


def _surroundings(db: Database, citation: Record) -> list[Record]:
    """The cited message, what led to it, and what came of it."""
    turns = db.records(
        f"""SELECT * FROM ({TURNS}) WHERE (via <> 'injected' OR message_id = $message_id) AND abs(position - (
                SELECT position FROM messages WHERE session_id = $session_id AND message_id = $message_id
            )) <= {_TURNS_SEARCHED} ORDER BY {TURN_ORDER}""",
        {"session_id": citation["session_id"], "message_id": citation["message_id"]},
    )
    index = next((i for i, turn in enumerate(turns) if turn["message_id"] == citation["message_id"]), None)
    if index is None:
        return []
    cited, earlier, later = turns[index], turns[:index], turns[index + 1 :]
    if cited["via"] == "tool_error":
        before = [turn for turn in earlier if turn["result_message_id"] == cited["message_id"]][-1:]
        after = later[:_CALLS_AFTER_AN_ERROR]
    elif cited["via"] == "delegation":
        reports = {turn["result_message_id"] for turn in turns if turn["request_id"] == cited["message_id"]} - {None}
        before = [turn for turn in earlier if _is_prose(turn) and turn["via"] != "delegation"][-1:]
        after = [turn for turn in later if turn["message_id"] in reports]
    else:
        # A turn that follows a tool call is often about that call, so it is shown beside the last thing said.
        before = [turn for turn in earlier[:-1] if _is_prose(turn) and not _is_prose(earlier[-1])][-1:] + earlier[-1:]
        after = [turn for turn in later if _is_prose(turn)][:1]
    return [
        *(turn | {"text": _nearest_part(turn, precedes=True)} for turn in before),
        cited | {"text": around_quote(cited["text"], citation["quote"]), "quote": citation["quote"], "cited": True},
        *(turn | {"text": _nearest_part(turn, precedes=False)} for turn in after),
    ]


def _is_prose(turn: Record) -> bool:
    return turn["author"] in ("human", "agent")


def _nearest_part(turn: Record, *, precedes: bool) -> str:
    """The end of an agent's message that is being answered; the start of anything else."""
    text = " ".join(turn["text"].split())
    place = len(text) if precedes and turn["author"] == "agent" else 0
    return excerpt(text, place, place)
