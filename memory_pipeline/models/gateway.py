"""The one way to a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

from memory_pipeline.models import endpoints, exchange
from memory_pipeline.models.backlog import Unanswered, note_backlog, round_is_held
from memory_pipeline.models.budget import price_of
from memory_pipeline.models.call_log import record
from memory_pipeline.models.calling import Caller
from memory_pipeline.models.context_window import window_of
from memory_pipeline.models.prompts import EXCHANGE, USES
from memory_pipeline.models.replies import Result
from memory_pipeline.models.requests import Item, Packer
from memory_pipeline.models.tasks import E, Task
from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.llm import CachedAnswer


@dataclass(frozen=True)
class Answer(Generic[E]):
    entries: list[E]
    """What the model said of the item. None at all means that it found nothing."""
    numbers: list[int]
    """The numbers that its parts had in the request."""
    names: dict[int, str]
    """The name of the part behind each number in the entries. A number that the request did not have is absent."""
    call_id: str


def ask(
    context: StageContext, task: Task[E], model: str, items: Sequence[Item], shared: Mapping[str, object] | None = None
) -> list[Answer[E] | Unanswered]:
    """An answer for each item, from the cache or the model, or the reason that there is none yet.

    Call it once a task and run, with the best candidates first and no transaction open. `shared` fills the prompt's
    `instructions` block.
    """
    packer = Packer(task, model, items, shared or {})
    cached = _cached(context, packer.keys)
    missing = [key for key in dict.fromkeys(packer.keys) if key not in cached]
    unanswered: dict[str, Unanswered] = {}
    if missing and context.dry_run:
        _count(context, model, packer, missing)
        unanswered = dict.fromkeys(missing, Unanswered("held"))
    elif missing and round_is_held(context, USES[task.name].round):
        unanswered = dict.fromkeys(missing, Unanswered("held"))
    elif missing and model == EXCHANGE:
        unanswered = exchange.enqueue(context, task.name, packer, missing)
    elif missing:
        with endpoints.in_force(model, context):
            unanswered = Caller(context, model, packer).run(list(packer.pack(missing)))
        cached |= _cached(context, missing)
        left_out = Unanswered("failed", "left out of the reply")
        unanswered = {key: unanswered.get(key, left_out) for key in missing if key not in cached}
    if not context.dry_run:
        note_backlog(context, task.name, unanswered.values())
    return [_answer(task, cached[key]) if key in cached else unanswered[key] for key in packer.keys]


def context_tokens(context: StageContext, model: str) -> float:
    """How much the model can read at once, for a task that has much to show in every request."""
    if model == EXCHANGE or context.dry_run:
        return context.settings.model_context or math.inf
    with endpoints.in_force(model, context):
        return window_of(model, context.settings).tokens


def _cached(context: StageContext, keys: Sequence[str]) -> dict[str, CachedAnswer]:
    wanted = "WHERE item_key IN (SELECT unnest(string_split(?, ' ')))"
    return {row.item_key: row for row in context.db.select(CachedAnswer, wanted, [" ".join(keys)])}


def _answer(task: Task[E], row: CachedAnswer) -> Answer[E]:
    entries = [task.entry.model_validate_json(entry) for entry in row.entries]
    return Answer(entries, row.numbers, {int(number): name for number, name in row.links.items()}, row.call_id)


def _count(context: StageContext, model: str, packer: Packer, keys: Sequence[str]) -> None:
    """Logs the calls that would be made in the dry run's scratch warehouse."""
    price = price_of(model, context.settings)
    for request in packer.pack(keys):
        expected = Result(input_tokens=request.input_tokens, output_tokens=request.output_tokens)
        cost = price.of(request.input_tokens, request.output_tokens)
        record(context.db, request, expected, run_id=context.run_id, model=model, cost=cost)
