"""Recognises a conversation that was copied into another agent's format, where only its words are still the same.

A person may well type one prompt into two agents, but the two do not also end their turns in the same words.
"""

from collections import Counter

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import Event, Message
from memory_pipeline.transcripts.readers.codex import IMPORTED

History = dict[str, Event]
"""A session's events, by the key that their copies have in common."""
_PAIRS = r"""
    WITH origins AS (
        SELECT session_id, note IS NOT NULL AS told, CASE WHEN told THEN session_id ELSE agent END AS origin
        FROM sessions LEFT JOIN (SELECT DISTINCT session_id, text AS note FROM messages WHERE text = $1)
          USING (session_id)
        WHERE NOT is_subagent),
    spoken AS (
        SELECT session_id, position, author, length(text) AS chars,
               hash(right(regexp_replace(right(text, 400), '\s', '', 'g'), 80)) AS ending,
               count(*) FILTER (author = 'human') OVER (PARTITION BY session_id ORDER BY position) AS turn
        FROM messages SEMI JOIN origins USING (session_id)
        WHERE (author = 'human' OR via = 'reply') AND (SELECT count(DISTINCT origin) > 1 FROM origins)),
    turns AS (
        SELECT DISTINCT session_id, hash(arg_min(ending, position), arg_max(ending, position)) AS words,
               arg_min(chars, position) AS asked, arg_max(chars, position) AS answered
        FROM spoken WHERE turn > 0 GROUP BY session_id, turn HAVING count(*) > 1),
    known AS (FROM turns JOIN origins USING (session_id))
    SELECT one.session_id, other.session_id
    FROM known one JOIN known other ON one.words = other.words AND one.origin <> other.origin
    GROUP BY one.session_id, other.session_id, one.told, other.told
    -- Stock exchanges such as "commit" and "Done." prove nothing, and an import that says so needs less proof.
    HAVING sum(one.asked + one.answered) >= 80 AND sum(one.answered) >= 30
        OR sum(one.asked + one.answered) >= 40 AND (one.told OR other.told)
    UNION SELECT copy.session_id, owner.session_id
          FROM inherited_events JOIN origins copy USING (session_id)
          JOIN origins owner ON owner.session_id = owner_session_id AND owner.origin <> copy.origin"""


def converted_pairs(db: Database) -> set[tuple[str, str]]:
    """The sessions that are one conversation in two formats, each pair in both orders."""
    pairs = db.tuples(_PAIRS, [IMPORTED])
    return {pair for one, other in pairs for pair in ((one, other), (other, one))}


def is_import(history: History) -> bool:
    return any(isinstance(event, Message) and event.text == IMPORTED for event in history.values())


def with_original_keys(histories: dict[str, History], pairs: set[tuple[str, str]]) -> dict[str, History]:
    """Gives each converted message the key of its original. `histories` has the most senior session first."""
    converted = {session_id for session_id, _ in pairs}
    seniors: dict[str, dict[tuple[str, str, int], str]] = {}
    original_of: dict[str, str] = {}
    for session_id in filter(converted.__contains__, histories):
        own = _keys_by_words(histories[session_id])
        for senior, theirs in seniors.items():
            if (senior, session_id) in pairs:
                for words in own.keys() & theirs.keys():
                    original_of.setdefault(own[words], theirs[words])
        seniors[session_id] = {words: original_of.setdefault(key, key) for words, key in own.items()}
    return {
        session_id: {original_of.get(key, key): event for key, event in history.items()}
        for session_id, history in histories.items()
    }


def _keys_by_words(history: History) -> dict[tuple[str, str, int], str]:
    """By author, text, and how many times that author has said it so far."""
    times: Counter[tuple[str, str]] = Counter()
    keys: dict[tuple[str, str, int], str] = {}
    for key, event in sorted(history.items(), key=lambda entry: entry[1].position):
        if isinstance(event, Message) and (event.author == "human" or event.via == "reply"):
            said = event.author, "".join(event.text.split())
            times[said] += 1
            keys[*said, times[said]] = key
    return keys
