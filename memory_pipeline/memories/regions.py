"""Places a memory in the folder that it is about, using the heat map."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.repo.tree import ancestors
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Kind, Shard

_DOCUMENT = re.compile(r"(?:^|/)docs?(?:/|$)|\.(?:mdx?|rst|txt)$")
_MOST = 0.75
_ENOUGH_SESSIONS = 3
_UNUSUAL_SHARE = 0.25


class Regions:
    def __init__(self, db: Database) -> None:
        self._tracked = listed_tree(db).folders
        heat: dict[str, Counter[str]] = defaultdict(Counter)
        for session_id, path, weight in db.tuples("SELECT session_id, path, reads + 3 * edits FROM code_touches"):
            heat[session_id][path.rpartition("/")[0]] += weight
        self._worked_in = {session_id: self._holding_most(folders) for session_id, folders in heat.items()}
        self._sessions_in = Counter(folder for home in self._worked_in.values() for folder in ancestors(home))

    def of(self, kind: Kind, shards: Sequence[Shard]) -> str:
        """A memory that is placed too deep is never seen, so the whole repository is the default."""
        # A pointer or pitfall is needed before the agent reaches the path that it names, and so is a rule on documents.
        code = [[path for path in shard.paths if not _DOCUMENT.search(path)] for shard in shards]
        if 2 * sum(map(bool, code)) > len(shards) and kind not in ("pointer", "pitfall"):
            return self._holding_most(Counter(self._folder(path) for paths in code for path in paths))
        homes = [self._worked_in.get(witness, "") for witness in {shard.witness_id for shard in shards}]
        folder = self._holding_most(Counter(homes))
        # Sessions that met it all worked in one folder: telling, unless most sessions work there.
        unusual = self._sessions_in[folder] <= _UNUSUAL_SHARE * len(self._worked_in)
        return folder if len(homes) >= _ENOUGH_SESSIONS and unusual else ""

    def _folder(self, path: str) -> str:
        return path if path in self._tracked else path.rpartition("/")[0]

    def _holding_most(self, weights: Counter[str]) -> str:
        """The deepest tracked folder that holds most of the weight."""
        within: Counter[str] = Counter()
        for folder, weight in weights.items():
            within.update(dict.fromkeys(self._tracked.intersection(ancestors(folder)), weight))
        needed = _MOST * weights.total()
        return max((folder for folder, weight in within.items() if weight >= needed), key=len, default="")
