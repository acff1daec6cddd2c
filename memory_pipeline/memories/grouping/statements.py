"""Groups freely worded shards. A model's answer on a pair stands; without one, only near repeats are the same."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.judgements import ShardRelation
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.clustering import Pair, agglomerate, close_pairs, mean_similarity
from memory_pipeline.text.polarity import convention, may_differ, opposed
from memory_pipeline.text.similarity import statement_vectors

# Within one team everything is on related subjects, so shared terms tell more than usual.
_BY_MEANING = 0.5
_WORTH_ASKING, _SAME_SUBJECT, _SAME_POINT = 0.3, 0.45, 0.55
_MEMBERS_COMPARED = 12


@dataclass(frozen=True)
class Contradiction:
    first: Shard
    second: Shard
    call_id: str | None


class Statements:
    def __init__(self, shards: Sequence[Shard], db: Database) -> None:
        """`shards` come oldest first, and the oldest with each wording stands for the others."""
        self._alike: dict[str, list[Shard]] = defaultdict(list)
        for shard in shards:
            self._alike[shard.text].append(shard)
        self._shards = [alike[0] for alike in self._alike.values()]
        self._vectors = statement_vectors(list(self._alike), db, _BY_MEANING)
        self._pairs = close_pairs(self._vectors, _WORTH_ASKING)
        self._number = {s.shard_id: number for number, alike in enumerate(self._alike.values()) for s in alike}
        self._answers: dict[int, dict[int, ShardRelation]] = {}

    def shortlist(self, per_shard: int = 4) -> list[tuple[Shard, Shard]]:
        """The pairs worth a model's look, closest first."""
        uses = [0] * len(self._shards)
        chosen = []
        for pair in self._pairs:
            if min(uses[pair.first], uses[pair.second]) < per_shard:
                uses[pair.first] += 1
                uses[pair.second] += 1
                chosen.append((self._shards[pair.first], self._shards[pair.second]))
        return chosen

    def learn(self, relations: Sequence[ShardRelation]) -> None:
        for relation in relations:
            first, second = self._number.get(relation.shard_id), self._number.get(relation.other_id)
            if first is not None and second is not None and first != second:
                self._answers.setdefault(first, {})[second] = self._answers.setdefault(second, {})[first] = relation

    def groups(self) -> list[list[Shard]]:
        answered = [(first, second) for first, second, answer in self._answered() if answer.relation == "same"]
        guessed = [pair[1:] for pair in self._pairs if pair.similarity >= _SAME_POINT and not self._model_saw(pair)]
        groups = agglomerate(len(self._shards), [*answered, *guessed], self._may_join)
        return [[shard for number in group for shard in self._alike[self._shards[number].text]] for group in groups]

    def contradictions(self) -> list[Contradiction]:
        found = [
            Contradiction(self._shards[first], self._shards[second], answer.call_id)
            for first, second, answer in self._answered()
            if answer.relation == "opposite"
        ]
        guessed = filter(self._seems_contradictory, [*self._pairs, *self._on_one_convention()])
        return found + [Contradiction(self._shards[pair.first], self._shards[pair.second], None) for pair in guessed]

    def _on_one_convention(self) -> list[Pair]:
        taking_sides = defaultdict(list)
        for number, shard in enumerate(self._shards):
            if subject := convention(shard.text):
                taking_sides[subject].append(number)
        latest = (numbers[-_MEMBERS_COMPARED:] for numbers in taking_sides.values())
        return [Pair(1.0, *pair) for numbers in latest for pair in combinations(numbers, 2)]

    def _answered(self) -> list[tuple[int, int, ShardRelation]]:
        return [
            (first, second, answer)
            for first, answers in sorted(self._answers.items())
            for second, answer in sorted(answers.items())
            if first < second
        ]

    def _model_saw(self, pair: Pair) -> bool:
        return pair.first in self._answers and pair.second in self._answers

    def _may_join(self, left: list[int], right: list[int]) -> bool:
        on_left = set(left)
        answers = (self._answers.get(item, {}).items() for item in right)
        if votes := [answer.relation for own in answers for other, answer in own if other in on_left]:
            return "opposite" not in votes and votes.count("same") * 2 > len(votes)
        wordings = ([self._shards[number].text for number in side[:_MEMBERS_COMPARED]] for side in (left, right))
        is_alike = mean_similarity(self._vectors, left, right) >= _SAME_POINT
        return is_alike and not any(may_differ(first, second) for first, second in product(*wordings))

    def _seems_contradictory(self, pair: Pair) -> bool:
        """Cautious, since the older side of a contradiction is retired. Passing remarks often pull opposite ways."""
        both = self._shards[pair.first], self._shards[pair.second]
        return (
            pair.similarity >= _SAME_SUBJECT
            and not self._model_saw(pair)
            and both[0].message_id != both[1].message_id
            and all(shard.kind in ("rule", "decision") and (shard.outright or shard.call_id) for shard in both)
            and opposed(both[0].text, both[1].text)
        )
