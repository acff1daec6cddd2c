"""Listings are sent a page at a time, as `rows` and their `total`."""

from typing import Annotated, Any

from pydantic import Field

from memory_pipeline.store.database import Database

Record = dict[str, Any]
Offset = Annotated[int, Field(ge=0, le=10**9)]


def page(db: Database, query: str, parameters: dict[str, Any], *, order: str, offset: int, size: int) -> Record:
    rows = db.records(
        f"SELECT *, count(*) OVER () AS total FROM ({query}) ORDER BY {order} LIMIT {size} OFFSET {offset}", parameters
    )
    totals = [row.pop("total") for row in rows]
    return {"rows": rows, "total": totals[0] if totals else 0}
