"""Keeps a model tier's answers per message, and asks only for those that are missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

import msgspec

from memory_pipeline.models.tiers import Done, Failed, ModelTier, Passage
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.screening import ModelResult
from memory_pipeline.text.ids import content_id

T = TypeVar("T")


@dataclass
class Answers(Generic[T]):
    latest: dict[tuple[str, str], Done[T]] = field(default_factory=dict)
    """Each passage's last complete answer, whichever model and prompt gave it."""
    open: list[ModelResult] = field(default_factory=list)
    """The passages that were asked about in this run, and that wait or have failed."""


def model_answers(
    db: Database,
    step: Literal["screen", "extract"],
    answer_type: type[T],
    tier: ModelTier[T] | None,
    passages: Sequence[Passage],
    wanted: Sequence[Passage],
) -> Answers[T]:
    """The kept answers for `passages`, after asking `tier` about those in `wanted` that it has not answered."""
    session_ids = sorted({passage.session_id for passage in passages})
    kept = db.select(ModelResult, "WHERE step = ? AND session_id IN (SELECT unnest(?))", [step, session_ids])
    stored = {(row.session_id, row.message_id): row for row in kept}
    rows = {p.key: row for p in passages if (row := stored.get(p.key)) and row.text_hash == content_id(p.text)}
    answers: Answers[T] = Answers()
    if tier and (asked := [p for p in wanted if p.key not in rows or rows[p.key].version != tier.version]):
        for passage, result in zip(asked, tier(asked), strict=True):
            row = rows.setdefault(passage.key, _new_row(step, passage))
            row.error = result.error if isinstance(result, Failed) else None
            if isinstance(result, Done):
                row.state, row.version, row.call_id = "done", tier.version, result.call_id
                row.answer = msgspec.json.encode(result.value).decode()
            else:
                row.state = "failed" if isinstance(result, Failed) else "waiting"
                answers.open.append(row)
        db.upsert([rows[passage.key] for passage in asked])
    for key, row in rows.items():
        if row.answer is not None:
            answers.latest[key] = Done(msgspec.json.decode(row.answer, type=answer_type), row.call_id)
    return answers


def _new_row(step: Literal["screen", "extract"], passage: Passage) -> ModelResult:
    return ModelResult(
        step=step,
        session_id=passage.session_id,
        message_id=passage.message_id,
        text_hash=content_id(passage.text),
        state="waiting",
    )
