"""What the three kinds of advice (on paths, lint rules and commands) are made from and what they give back."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from memory_pipeline.store.tables.pitfalls import Failure

Key = TypeVar("Key", bound=Hashable)


class Met(NamedTuple):
    """A failure, and who met it. Lists of these are kept oldest first."""

    failure: Failure
    witness_id: str

    @property
    def kind(self) -> str:
        return self.failure.signature.partition(":")[0]

    @property
    def subject(self) -> str:
        return self.failure.signature.partition(":")[2]


@dataclass(frozen=True)
class Advice:
    topic: str
    text: str
    strength: float
    evidence: Sequence[Met]
    paths: Sequence[str] = ()


def witnesses(evidence: Iterable[Met]) -> int:
    return len({met.witness_id for met in evidence})


def grouped(evidence: Iterable[Met], key: Callable[[Met], Key]) -> dict[Key, list[Met]]:
    groups = defaultdict(list)
    for met in evidence:
        groups[key(met)].append(met)
    return dict(groups)


def votes(evidence: Iterable[Met], choices: Callable[[Met], Iterable[str]]) -> list[tuple[str, int]]:
    """Each choice with the number of independent sessions that made it, the commonest first."""
    voters = defaultdict(set)
    for met in evidence:
        for choice in choices(met):
            voters[choice].add(met.witness_id)
    return sorted(((choice, len(who)) for choice, who in voters.items()), key=lambda vote: (-vote[1], vote[0]))
