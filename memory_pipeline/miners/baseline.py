"""The simplest method, which `eval` compares with: one call per session over its prose, no screen, no grouping."""

from dataclasses import dataclass

from memory_pipeline.miners.grounding import Grounds, locate_quote
from memory_pipeline.models.backlog import close_stage
from memory_pipeline.models.gateway import Answer, ask
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import BASELINE, Found
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.store.tables.sessions import Message
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import cut_middle, one_line

_MESSAGE_CHARS, _SESSION_CHARS = 4_000, 300_000
_FEWEST_MESSAGE_CHARS = 200


@dataclass
class Baseline:
    shards: list[Shard]
    """The best first. They are not stored, and each stands for a memory of its own."""
    outcome: Outcome


def run_baseline(context: StageContext, model: str) -> Baseline:
    """Its calls are cached and logged like any others, under the stage `baseline`."""
    sessions: dict[str, list[Message]] = {}
    in_dates = f"SELECT session_id FROM sessions WHERE {context.in_dates('started_at')}"
    prose = f"WHERE author != 'harness' AND via != 'note' AND session_id IN ({in_dates}) ORDER BY session_id, position"
    for message in context.db.select(Message, prose):
        sessions.setdefault(message.session_id, []).append(message)
    answers = ask(context, BASELINE, model, [_item(messages) for messages in sessions.values()])

    grounds, shards = Grounds(context.db), []
    for messages, answer in zip(sessions.values(), answers, strict=True):
        if isinstance(answer, Answer):
            shards += _shards(grounds, messages, answer)
    outcome = Outcome()
    close_stage(context, "baseline", outcome)
    return Baseline(sorted(shards, key=lambda shard: -shard.strength), outcome)


def _item(messages: list[Message]) -> Item:
    limit = min(_MESSAGE_CHARS, max(_FEWEST_MESSAGE_CHARS, _SESSION_CHARS // len(messages)))
    parts = [Part({"author": m.author, "text": cut_middle(m.text, limit)}, m.message_id) for m in messages]
    return Item(parts, [messages[0].session_id])


def _shards(grounds: Grounds, messages: list[Message], answer: Answer[Found]) -> list[Shard]:
    numbered = dict(zip(answer.numbers, messages, strict=True))
    whole_session = "\n".join(message.text for message in messages)
    shards = []
    for entry in answer.entries:
        message, text = numbered[entry.n], one_line(entry.text)
        if (quote := locate_quote(entry.quote, message.text)) and text and not grounds.unfounded(text, [whole_session]):
            shard = Shard(
                shard_id=content_id(entry.kind, message.session_id, message.message_id, text),
                kind="fact" if entry.kind == "rule" and message.author != "human" else entry.kind,
                text=text,
                reasoning=one_line(entry.why),
                session_id=message.session_id,
                message_id=message.message_id,
                quote=quote,
                tier="model",
                call_id=answer.call_id,
                strength=entry.worth / 10,
                timestamp=message.timestamp,
            )
            shards.append(shard)
    return shards
