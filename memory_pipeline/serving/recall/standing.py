"""The decisions that an agent should know of before it edits a file."""

from memory_pipeline.errors import UserError
from memory_pipeline.serving.recall import snapshot
from memory_pipeline.serving.recall.freshness import open_current
from memory_pipeline.serving.recall.snapshot import marks

_MOST = 10


def standing_decisions(state: str, root: str, path: str) -> list[tuple[str, str, str]]:
    """The id, text and reasoning of approved decisions that name the file, or whose folder (not the root) holds it."""
    try:
        db = open_current(root, state)
    except UserError:
        return []  # The gate must still work. Recall meets the same fault at this event, and logs it.
    regions = snapshot.regions_of(path)
    naming = snapshot.filed_under(db, snapshot.MEMORIES, [snapshot.path_key(path)], 10 * _MOST)
    clauses = f"AND region IN ({marks(regions)}) AND +kind = 'decision' ORDER BY length(region) DESC, at DESC LIMIT ?"
    found = naming + snapshot.items(db, snapshot.MEMORIES, clauses, (*regions, _MOST))
    db.close()
    current = (item for item in found if item.kind == "decision" and item.holds_in(root))
    decisions = {item.id: (item.id, item.text, item.reasoning) for item in current}
    return list(decisions.values())[:_MOST]
