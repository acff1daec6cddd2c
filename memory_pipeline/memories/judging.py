"""The Judge tier's interface: what grouping and ranking ask of a model. Without one, embeddings and scores decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from memory_pipeline.store.tables.judgements import ShardRelation, Verdict
from memory_pipeline.store.tables.memories import Memory, Shard


@dataclass(frozen=True)
class Case:
    """A memory as the built-in tier would propose it, with its evidence, the most telling first."""

    memory: Memory
    shards: Sequence[Shard]
    evidence_key: str
    """Changes when the evidence has changed enough to be worth judging again."""


class Judge(Protocol):
    """Each method gets only what is not answered yet, best first, and leaves out what waits or failed."""

    @property
    def relation_version(self) -> str:
        """Changes with the model or the grouping prompt."""

    @property
    def verdict_version(self) -> str:
        """Changes with the model or the judging prompt."""

    def relate(self, pairs: Sequence[tuple[Shard, Shard]]) -> list[ShardRelation]:
        """Whether the two shards of each pair say the same thing, opposite things or different things."""

    def judge(self, cases: Sequence[Case]) -> list[Verdict]:
        """Whether each memory deserves a line, and its wording."""
