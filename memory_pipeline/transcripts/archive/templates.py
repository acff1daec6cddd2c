"""Finds prompts that a script, a plugin or a bot wrote, from what many sessions have in common.

The verdict depends on all sessions, so it is taken back and given again whenever one changes. Nothing is deleted: a
prompt is kept whole as `scripted`, and a person's part of it stands beside it as a message of its own.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import AMONG, Message, Session
from memory_pipeline.store.tables.transcripts import SessionAuthor
from memory_pipeline.transcripts.archive.people import run_by_bots

# Less shared text than the first is a person's repeated rule. More than the second is not typed again by anybody.
_SHORT, _LONG = 240, 800
_SESSIONS_IF_LONG, _SESSIONS = 3, 5
_MOST = 0.8
_WHOLE = "~whole"
"""Ends the id of a prompt of which a person wrote a part."""
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[。！？]|$)\s*", re.M)
_NUMBER = re.compile(r"\d+")


@dataclass(slots=True)
class _Prompt:
    message: Message
    shapes: set[str]


def mark_scripted(db: Database) -> None:
    bots = sorted(run_by_bots(db.select(Session), db.select(SessionAuthor)))
    db.execute(f"UPDATE messages SET author = 'harness', via = 'scripted' WHERE via = 'typed' AND {AMONG}", [bots])
    groups = _by_template(db.select(Message, "WHERE via = 'typed' AND length(text) >= ?", [_SHORT]))
    own_turns = Counter(dict(db.tuples("SELECT session_id, count(*) FROM messages WHERE author = 'human' GROUP BY 1")))
    own_turns.subtract(message.session_id for _, messages in groups for message in messages)
    rows = []
    for template, messages in groups:
        sessions = {message.session_id for message in messages}
        unattended = sum(not own_turns[session_id] for session_id in sessions) >= _MOST * len(sessions)
        is_long = _size(template) >= _LONG
        if is_long or (len(sessions) >= _SESSIONS and (unattended or _is_preamble(template, messages))):
            rows += [row for message in messages for row in _divided(message, template, unattended)]
    db.upsert(rows)


def unmark_scripted(db: Database, session_ids: list[str]) -> None:
    marked = f"via = 'scripted' AND {AMONG}"
    rows = db.select(Message, f"WHERE {marked}", [session_ids])
    db.execute(f"DELETE FROM messages WHERE {marked}", [session_ids])
    db.upsert([replace(r, message_id=r.message_id.removesuffix(_WHOLE), author="human", via="typed") for r in rows])


def _by_template(messages: list[Message]) -> list[tuple[set[str], list[Message]]]:
    """Groups prompts by a sentence that they share. A group's template is what most of its prompts say."""
    prompts = [_Prompt(message, set(map(_shape, _SENTENCE.findall(message.text)))) for message in messages]
    sessions = Counter(shape for _, shape in {(p.message.session_id, shape) for p in prompts for shape in p.shapes})
    anchored: dict[str, list[_Prompt]] = defaultdict(list)
    for prompt in prompts:
        if anchor := _anchor(prompt.shapes, sessions):
            anchored[anchor].append(prompt)
    groups = []
    for group in anchored.values():
        counts = Counter(shape for prompt in group for shape in prompt.shapes)
        template = {shape for shape, count in counts.items() if count >= _MOST * len(group)}
        enough = _MOST * _size(template)
        members = [prompt.message for prompt in group if _size(prompt.shapes & template) >= enough]
        if _size(template) >= _SHORT and len({member.session_id for member in members}) >= _SESSIONS_IF_LONG:
            groups.append((template, members))
    return groups


def _anchor(shapes: set[str], sessions: Counter[str]) -> str | None:
    """A sentence of the commonest text that is long enough to be a template. Commoner ones may be in several."""
    size = 0
    for count, equally_common in groupby(sorted(shapes, key=sessions.__getitem__, reverse=True), sessions.__getitem__):
        candidates = set(equally_common)
        size += _size(candidates)
        if size >= _SHORT:
            return min(candidates) if count >= _SESSIONS_IF_LONG else None
    return None


def _is_preamble(template: set[str], messages: list[Message]) -> bool:
    """Whether it stands on lines of its own beside other requests. A person's favourite prompt is the request."""
    requests = set()
    for message in messages:
        lines = (set(map(_shape, _SENTENCE.findall(line))) for line in message.text.splitlines())
        requests.add(frozenset(shape for line in lines if not line & template for shape in line))
    return len(requests - {frozenset()}) >= min(_SESSIONS, _MOST * len(messages))


def _divided(message: Message, template: set[str], unattended: bool) -> list[Message]:
    sentences = _SENTENCE.findall(message.text)
    runs = [(fixed, "".join(run)) for fixed, run in groupby(sentences, key=lambda text: _shape(text) in template)]
    own = "".join(text for fixed, text in runs if not fixed).strip()
    whole = replace(message, author="harness", via="scripted")
    fills_slots = unattended and len(runs) > 2
    if fills_slots or not own:
        return [whole]
    return [replace(message, text=own), replace(whole, message_id=message.message_id + _WHOLE)]


def _shape(sentence: str) -> str:
    return _NUMBER.sub("0", sentence.strip())


def _size(shapes: set[str]) -> int:
    return sum(map(len, shapes))
