"""Memories, instruction sentences and ledger wordings as vectors that compare with each other."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from memory_pipeline.store.database import Database
from memory_pipeline.text.encoder import Vectors
from memory_pipeline.text.similarity import statement_vectors

_ROWS_AT_ONCE = 512
_NEIGHBOURS = 5


class Space:
    def __init__(self, texts: Iterable[str], db: Database | None) -> None:
        self._row = {text: row for row, text in enumerate(sorted(set(texts)))}
        self._vectors = statement_vectors(list(self._row), db)

    def of(self, texts: Iterable[str]) -> Vectors:
        return self._vectors[[self._row[text] for text in texts]]

    def nearest(self, left: Sequence[str], right: Sequence[str], least: float) -> Iterator[list[tuple[int, float]]]:
        """For each of `left`, the few of `right` that are at least this alike, closest first, by index."""
        others = self.of(right).T
        for start in range(0, len(left), _ROWS_AT_ONCE):
            for row in self.of(left[start : start + _ROWS_AT_ONCE]) @ others:
                close = np.flatnonzero(row >= least)
                best = close[np.argsort(-row[close], kind="stable")[:_NEIGHBOURS]]
                yield [(int(index), round(float(row[index]), 3)) for index in best]
