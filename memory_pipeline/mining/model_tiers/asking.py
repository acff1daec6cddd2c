"""What the model tiers share: how a passage is shown, and the gateway's answers in the tiers' terms."""

from collections.abc import Callable
from typing import TypeVar

from memory_pipeline.llm.backlog import Unanswered
from memory_pipeline.llm.gateway import Answer
from memory_pipeline.llm.requests import Item, Part
from memory_pipeline.llm.tasks import E
from memory_pipeline.mining.tiers import Done, Failed, Passage, Waiting
from memory_pipeline.text.words import cut_middle, one_line

T = TypeVar("T")

_BEFORE_CHARS, _AFTER_CHARS = 180, 180


def passage_item(passage: Passage) -> Item:
    values = {
        "text": passage.sent,
        "before": cut_middle(one_line(passage.before), _BEFORE_CHARS),
        "after": cut_middle(one_line(passage.after), _AFTER_CHARS),
        "stopped": passage.activity if passage.interrupted else "",
    }
    return Item([Part(values)], [passage.session_id])


def tier_result(answer: Answer[E] | Unanswered, read: Callable[[list[E]], T]) -> Done[T] | Waiting | Failed:
    if isinstance(answer, Answer):
        return Done(read(answer.entries), answer.call_id)
    return Failed(answer.detail, answer.call_id) if answer.reason == "failed" else Waiting()
