"""Finds prompts that one agent typed into another's terminal. Their own transcript shows them as a person's."""

from memory_pipeline.store.database import Database


def _squeezed(text: str) -> str:
    """Terminals drop line breaks from what is sent to them."""
    return f"replace(replace({text}, chr(10), ''), ' ', '')"


# The words stand in a shell command that another session ran just before. Both ends must, since a person may paste
# an agent's text and add to it. Times are joined by the minute, so that not all pairs are compared.
_MARK_RELAYED = f"""
    WITH changed AS (
        SELECT min(started_at) - INTERVAL 2 MINUTE AS start, max(ended_at) + INTERVAL 2 MINUTE AS finish
        FROM sessions SEMI JOIN (FROM session_copies WHERE NOT settled) USING (session_id)),
    prompts AS (
        SELECT session_id, message_id, timestamp, {_squeezed("left(text, 40)")} AS opening,
               {_squeezed("right(text, 30)")} AS closing,
               unnest([epoch_ms(timestamp) // 60000, epoch_ms(timestamp) // 60000 - 1]) AS minute
        FROM messages, changed WHERE author = 'human' AND timestamp BETWEEN start AND finish AND strlen(text) >= 60),
    commands AS (
        SELECT session_id, timestamp, argument, epoch_ms(timestamp) // 60000 AS minute
        FROM tool_calls, changed WHERE action = 'shell' AND timestamp BETWEEN start AND finish)
    UPDATE messages SET author = 'harness', via = 'relayed'
    FROM (SELECT DISTINCT p.session_id, p.message_id FROM prompts p JOIN commands c USING (minute)
          WHERE c.session_id <> p.session_id AND c.timestamp < p.timestamp
            AND contains({_squeezed("c.argument")}, p.opening)
            AND contains({_squeezed("c.argument")}, p.closing)) relayed
    WHERE messages.session_id = relayed.session_id AND messages.message_id = relayed.message_id"""


def mark_relayed(db: Database) -> None:
    """Looks within the time that new and changed sessions span, so it must come before they are marked as settled."""
    db.execute(_MARK_RELAYED)
