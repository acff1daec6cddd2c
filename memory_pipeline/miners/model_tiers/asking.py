"""What the model tiers share: how a passage is shown, and the gateway's answers in the tiers' terms."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from memory_pipeline.models.backlog import Unanswered
from memory_pipeline.models.gateway import Answer
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import E
from memory_pipeline.models.tiers import Done, Failed, Passage, Waiting
from memory_pipeline.text.words import cut_middle, one_line

T = TypeVar("T")

_BEFORE_CHARS, _AFTER_CHARS = 130, 140
_STANDS_ALONE = 300
"""A longer message rarely needs what came before it."""
_LISTING = re.compile(r"```.*?```", re.DOTALL)
_LONGEST_LISTING = 160
_EMPHASIS = re.compile(r"\*\*(?=[\w`])|(?<=[\w:`.!)])\*\*")


def passage_item(passage: Passage) -> Item:
    # Context is most of what a person's turn costs. Only the end of what they answer and the start of the reply help.
    before, after = _lean(one_line(passage.before)), _lean(one_line(passage.after))
    before = before if len(before) <= _BEFORE_CHARS else f"…{before[-_BEFORE_CHARS:]}"
    values = {
        "text": passage.sent if passage.speaker == "human" else cut_middle(_lean(passage.text), len(passage.sent)),
        "before": before if len(passage.text) < _STANDS_ALONE else "",
        "after": after if len(after) <= _AFTER_CHARS else f"{after[:_AFTER_CHARS]}…",
        "stopped": passage.activity if passage.interrupted else "",
    }
    return Item([Part(values)], [passage.session_id])


def _lean(agent_text: str) -> str:
    """Without emphasis and long listings, which cost tokens and hold no finding."""
    prose = _LISTING.sub(lambda listing: listing[0] if len(listing[0]) <= _LONGEST_LISTING else "[…]", agent_text)
    return _EMPHASIS.sub("", prose)


def tier_result(answer: Answer[E] | Unanswered, read: Callable[[list[E]], T]) -> Done[T] | Waiting | Failed:
    if isinstance(answer, Answer):
        return Done(read(answer.entries), answer.call_id)
    return Failed(answer.detail, answer.call_id) if answer.reason == "failed" else Waiting()


def with_stand_ins(
    results: Sequence[Done[T] | Waiting | Failed], stand_in: Callable[[int], T]
) -> list[Done[T] | Waiting | Failed]:
    """Gives a dry run a likely answer for each place that has none, so that it can count what would follow."""
    return [result if isinstance(result, Done) else Done(stand_in(place)) for place, result in enumerate(results)]
