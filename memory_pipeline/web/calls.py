"""The model calls."""

from memory_pipeline.errors import UserError
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.llm import Call
from memory_pipeline.web.paging import Offset, Record, page


def latest(db: Database, offset: Offset = 0) -> Record:
    query = "SELECT call_id, called_at, task, model, input_tokens, output_tokens, cost_usd, error FROM llm_calls"
    return page(db, query, {}, order="called_at DESC, call_id", offset=offset, size=50)


def one(db: Database, id: str) -> Call:
    calls = db.select(Call, "WHERE call_id = ?", [id])
    if not calls:
        raise UserError("There is no such model call. It may have been forgotten with its session.")
    return calls[0]
