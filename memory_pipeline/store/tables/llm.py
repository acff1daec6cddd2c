from datetime import datetime
from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Reason = Literal["exchange", "cap", "held", "failed", "stopped"]


@table("llm_calls", "call_id", public=True)
class Call(Row, kw_only=True):
    """A model call, or an answer imported from the exchange. Each retry is a call of its own."""

    call_id: Annotated[str, "The request's id and the number of the try"]
    request_id: Annotated[str, "A hash of the model, the messages and the reply's schema"]
    run_id: Annotated[str, "The run that asked"]
    stage: Annotated[str, "The stage that asked"]
    task: Annotated[str, "The prompt's file in prompts/, without its ending"]
    model: Annotated[str, "The model as named; for the exchange, as the answer names it"]
    prompt_hash: Annotated[str, "A hash of the prompt's file"]
    prompt: Annotated[str, "The request's text as sent"]
    response: Annotated[str | None, "The reply as received"]
    input_tokens: Annotated[int, "As the provider counted them; estimated where a reply gives no count"]
    output_tokens: Annotated[int, "Likewise, reasoning included"]
    cost_usd: Annotated[float | None, "Those tokens at list price; null where the price is unknown"]
    charged_usd: Annotated[float, "What counted against the cap: more than the cost where that is in doubt"] = 0.0
    error: Annotated[str | None, "The kind of failure, a colon and its cause; null for a good reply"] = None
    called_at: Annotated[datetime, "When the reply arrived"]
    seconds: Annotated[float, "How long it took"] = 0.0
    session_ids: Annotated[list[str], "The sessions that the prompt drew on"]


@table("llm_answers", "item_key")
class CachedAnswer(Row, kw_only=True):
    """The part of a good reply that concerns one item. This is the cache: it outlasts any packing into requests."""

    item_key: Annotated[str, "A hash of the model, the prompt's file and the item as rendered"]
    call_id: Annotated[str, "The call"]
    entries: Annotated[list[str], "The reply's entries on the item, each as JSON; none when nothing was found"]
    numbers: Annotated[list[int], "The numbers that the item had in the request"]
    links: Annotated[dict[str, str], "What each number in those entries stood for"]
    session_ids: Annotated[list[str], "The sessions that the item drew on"]


@table("llm_requests", "request_id")
class QueuedRequest(Row, kw_only=True):
    """A request for the exchange that has no good answer yet."""

    request_id: Annotated[str, "Its custom_id in the exported file"]
    run_id: Annotated[str, "The last run that wanted it"]
    stage: Annotated[str, "The stage that asked"]
    task: Annotated[str, "The prompt's file in prompts/, without its ending"]
    position: Annotated[int, "Its order within the task; the best candidates come first"]
    request: Annotated[str, "Its body, and which items its numbers stand for, as JSON"]
    tokens: Annotated[int, "The estimate for the request and its answer"]
    withdrawn: Annotated[bool, "Whether it has become obsolete. It is not exported, but a late answer is taken"] = False
    session_ids: Annotated[list[str], "The sessions that it draws on"]


@table("llm_backlog", "task", "reason")
class Backlog(Row, kw_only=True):
    """The items of one task that its stage's last run with a model left unanswered, for one reason."""

    task: Annotated[str, "The prompt's file in prompts/, without its ending"]
    reason: Annotated[Reason, "exchange, cap, held (for an earlier round), failed or stopped (after many failures)"]
    run_id: Annotated[str, "The run"]
    stage: Annotated[str, "The stage"]
    items: Annotated[int, "How many"]
    detail: Annotated[str, "The kind of failure, or that a price was assumed"] = ""


@table("summary_themes", "position")
class SummaryTheme(Row, kw_only=True):
    """A sentence of the report's summary, as a model last worded it."""

    position: Annotated[int, "Its order"]
    text: Annotated[str, "The sentence"]
    memory_ids: Annotated[list[str], "The memories that it rests on"]
    session_ids: Annotated[list[str], "The sessions that its request drew on"]
    call_id: Annotated[str, "The call"]
