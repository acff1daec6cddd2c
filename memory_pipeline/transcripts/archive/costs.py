"""Each session's model, tokens and estimated cost."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import Session
from memory_pipeline.store.tables.transcripts import TokenUsage

OwnPrices = Mapping[str, tuple[float, float]]
"""The `prices` setting."""

# A reply that several sessions of a family hold counts for the one that has inherited least, which had it first.
_BY_MODEL = """
    WITH replies AS (
        SELECT token_usage.*, row_number() OVER (
            PARTITION BY witness_id, reply_key ORDER BY coalesce(inherited, 0), is_subagent, started_at, session_id
        ) = 1 AS is_own
        FROM token_usage JOIN sessions USING (session_id)
        LEFT JOIN (SELECT session_id, count(*) AS inherited FROM inherited_events GROUP BY ALL) USING (session_id))
    SELECT session_id, model, sum(input_tokens + cache_read_tokens + output_tokens) > 0 AS is_counted,
           sum(COLUMNS('_tokens$') * is_own::INTEGER)
    FROM replies GROUP BY session_id, model
    ORDER BY session_id, model = '', sum(output_tokens * is_own::INTEGER) DESC, model"""


class _Price(msgspec.Struct):
    """In US dollars for one token, under the names of litellm's list."""

    input_cost_per_token: float | None = None
    output_cost_per_token: float = 0
    cache_read_input_token_cost: float | None = None
    cache_creation_input_token_cost: float | None = None
    cache_creation_input_token_cost_above_1hr: float | None = None


def update_costs(db: Database, own_prices: OwnPrices) -> None:
    """Call it once each session has its witness."""
    used: dict[str, list[TokenUsage]] = defaultdict(list)
    counted = set()
    for row in db.records(_BY_MODEL):
        if row.pop("is_counted"):
            counted.add(row["session_id"])
        used[row["session_id"]].append(TokenUsage(**row))
    changed = []
    for session in db.select(Session):
        models = used[session.session_id]
        new = msgspec.structs.replace(session, model=(models[0].model or None) if models else None)
        if session.session_id in counted:
            new.input_tokens = sum(usage.input_tokens for usage in models)
            new.cache_read_tokens = sum(usage.cache_read_tokens for usage in models)
            new.cache_write_tokens = sum(usage.cache_write_tokens for usage in models)
            new.output_tokens = sum(usage.output_tokens for usage in models)
            costs = [_cost(usage, own_prices) for usage in models]
            new.cost_usd = None if None in costs else round(sum(filter(None, costs)), 6)
        if new != session:
            changed.append(new)
    db.upsert(changed)


def _cost(usage: TokenUsage, own_prices: OwnPrices) -> float | None:
    if not (usage.input_tokens or usage.cache_read_tokens or usage.cache_write_tokens or usage.output_tokens):
        return 0
    listed = _list_price(usage.model)
    fresh, received = listed.input_cost_per_token, listed.output_cost_per_token
    read, written = listed.cache_read_input_token_cost, listed.cache_creation_input_token_cost
    for_an_hour = listed.cache_creation_input_token_cost_above_1hr or written
    if own := own_prices.get(usage.model):
        # The setting has no prices for the cache, so they keep their listed ratio to fresh tokens.
        read, written, for_an_hour = (
            price / fresh * own[0] / 1e6 if price and fresh else None for price in (read, written, for_an_hour)
        )
        fresh, received = own[0] / 1e6, own[1] / 1e6
    if fresh is None:
        return None
    return (
        usage.input_tokens * fresh
        + usage.cache_read_tokens * (read or fresh)
        + (usage.cache_write_tokens - usage.hour_cache_tokens) * (written or fresh)
        + usage.hour_cache_tokens * (for_an_hour or fresh)
        + usage.output_tokens * received
    )


@cache
def _list_price(model: str) -> _Price:
    # Some agents write `4.5` for `4-5`, and a retired Claude model stays listed under its name on Bedrock.
    names = (model, model.replace(".", "-"), f"anthropic.{model}-v1:0")
    entry = next((_price_list()[name] for name in names if name in _price_list()), b"{}")
    return msgspec.json.decode(entry, type=_Price)


@cache
def _price_list() -> dict[str, msgspec.Raw]:
    """Read as a file, since litellm takes seconds to import."""
    file = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return msgspec.json.decode(Path(str(file)).read_bytes(), type=dict[str, msgspec.Raw])
