"""What the team has settled already, as context for a model's prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.curation import KnownMemory

_RELATED = 0.35


@dataclass(frozen=True)
class Example:
    text: str
    approved: bool
    reason: str


def decided_examples(db: Database, limit: int = 6) -> list[Example]:
    """The latest approvals and dismissals in turn. Those with a reason teach the most, and come first."""
    rows = db.select(KnownMemory, "WHERE source != 'instructions' AND text != '' ORDER BY written_at DESC, known_id")
    rows.sort(key=lambda row: not row.reason)
    by_source = ([row for row in rows if row.source == source] for source in ("approved", "dismissed"))
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_source)))
    return [Example(row.text, row.source == "approved", row.reason) for row in in_turn][:limit]


def nearest_instructions(db: Database, texts: Sequence[str], limit: int = 3) -> list[list[str]]:
    """For each text, the instruction lines and approved memories that come closest to saying it."""
    from memory_pipeline.text.similarity import similarities

    lines = db.column("SELECT DISTINCT text FROM known_memories WHERE source != 'dismissed' ORDER BY text")
    if not lines or not texts:
        return [[] for _ in texts]
    return [
        [lines[index] for index in (-row).argsort(kind="stable")[:limit] if row[index] >= _RELATED]
        for row in similarities(texts, lines, db)
    ]
