"""Which lines may go into a pull request, where everybody sees them before anybody has reviewed them.

A line leaves only if its wording rests on more than one sighting, and it points to nobody. The rest wait for `review`.
"""

from collections import Counter
from pathlib import Path

from memory_pipeline.memories.personal import CLAUSE_END, CODE, Particulars
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Memory
from memory_pipeline.text.words import terms


class Discretion:
    def __init__(self, root: Path, db: Database) -> None:
        self._db, self._particulars = db, Particulars(Checkout(root, listed_tree(db)), db)

    def objection(self, memory: Memory) -> str | None:
        """Why the line must wait for a person to read it, if it must."""
        if self._is_lone_quotation(memory):
            return "its words were said in only one session"
        if self._particulars.point_to_somebody(memory.text):
            return "it may say something personal"
        return None

    def _is_lone_quotation(self, memory: Memory) -> bool:
        sightings = self._db.tuples(
            """SELECT witness_id, list(quote) FROM grouped_memories JOIN shards USING (shard_id)
               WHERE memory_id = ? GROUP BY ALL""",
            [memory.memory_id],
        )
        said = [set(terms(" ".join(quotes))) for _, quotes in sightings]
        line = set(terms(memory.text))
        if memory.tier == "model" and not any(line <= words for words in said):
            return False
        if memory.tier == "builtin" and memory.kind in ("pitfall", "pointer"):  # Worded by their miners.
            return False
        # A remark that one session added to a shared rule is still a lone quotation.
        witnesses = Counter(term for words in said for term in words)
        clauses = [set(terms(clause)) for clause in CLAUSE_END.split(CODE.sub(" ", memory.text))]
        return len(said) < 2 or any(len(c) > 2 and all(witnesses[term] < 2 for term in c) for c in clauses)
