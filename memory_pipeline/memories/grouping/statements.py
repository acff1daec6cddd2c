"""Groups freely worded shards. A model's answer on a pair stands; embeddings decide the pairs that it has not seen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import combinations, product

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.judgements import ShardRelation
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.clustering import Pair, agglomerate, close_pairs, mean_similarity
from memory_pipeline.text.polarity import convention, may_differ, opposed
from memory_pipeline.text.similarity import statement_vectors
from memory_pipeline.text.words import terms

# Within one team everything is on related subjects, so shared terms tell more than usual.
_BY_MEANING = 0.5
_WORTH_ASKING = 0.3
_SAME_SUBJECT = 0.45
_REWORDING = 0.46
# An agent's findings about one module share most of their words without being the same finding.
_REWORDED_FACT = 0.58
# A quotation that may be no rule at all has to come closer, since a team's errands all share its rules' words.
_SURELY_MEANT, _RESTATED, _LOOSELY_ALIKE = 0.45, 0.5, 0.4
_SOME_TERMS, _MOST_TERMS, _FEWEST_TERMS, _AMPLE_TERMS = 0.4, 0.66, 2, 5
_SPEAKS_FOR_GROUP = 0.65
_SAME_WORDS = 0.6
_UNMISTAKABLE = 0.65
_VERBATIM = 0.99
_RELATED = 0.12
_LIKELY_MEANT = 0.3
_MEMBERS_COMPARED = 12


@dataclass(frozen=True)
class Contradiction:
    first: Shard
    second: Shard
    call_id: str | None


class Statements:
    def __init__(self, shards: Sequence[Shard], db: Database) -> None:
        self._shards = shards
        self._vectors = statement_vectors([shard.text for shard in shards], db, _BY_MEANING)
        self._pairs = close_pairs(self._vectors, _WORTH_ASKING)
        self._number = {shard.shard_id: number for number, shard in enumerate(shards)}
        self._answers: dict[int, dict[int, ShardRelation]] = {}

    def shortlist(self, per_shard: int = 4) -> list[tuple[Shard, Shard]]:
        """The pairs worth a model's look, closest first."""
        uses = [0] * len(self._shards)
        chosen = []
        for pair in self._pairs:
            if pair.similarity < _VERBATIM and min(uses[pair.first], uses[pair.second]) < per_shard:
                uses[pair.first] += 1
                uses[pair.second] += 1
                chosen.append((self._shards[pair.first], self._shards[pair.second]))
        return chosen

    def learn(self, relations: Sequence[ShardRelation]) -> None:
        for relation in relations:
            first, second = self._number.get(relation.shard_id), self._number.get(relation.other_id)
            if first is not None and second is not None:
                self._answers.setdefault(first, {})[second] = self._answers.setdefault(second, {})[first] = relation

    def groups(self) -> list[list[Shard]]:
        verbatim = [pair[1:] for pair in self._pairs if pair.similarity >= _VERBATIM]
        answered = [(first, second) for first, second, answer in self._answered() if answer.relation == "same"]
        guessed = [
            pair[1:]
            for pair in self._pairs
            if not self._only_guessed(pair)
            and pair.similarity >= (_UNMISTAKABLE if self._model_saw(pair) else _REWORDING)
        ]
        # The strongest quotations gather their support first, so that weak ones cannot draw a group off its point.
        quoted = sorted(
            (pair[1:] for pair in self._pairs if self._only_guessed(pair) and pair.similarity >= _LOOSELY_ALIKE),
            key=lambda link: sorted(-self._shards[number].strength for number in link),
        )
        groups = agglomerate(len(self._shards), [*verbatim, *answered, *guessed, *quoted], self._may_join)
        joined = agglomerate(len(groups), self._said_together(groups), lambda left, right: len(left) == 1)
        members = (sorted(number for group in together for number in groups[group]) for together in joined)
        return [[self._shards[number] for number in group] for group in members]

    def contradictions(self) -> list[Contradiction]:
        found = [
            Contradiction(self._shards[first], self._shards[second], answer.call_id)
            for first, second, answer in self._answered()
            if answer.relation == "opposite"
        ]
        guessed = filter(self._seems_contradictory, [*self._pairs, *self._on_one_convention()])
        return found + [Contradiction(self._shards[pair.first], self._shards[pair.second], None) for pair in guessed]

    def _said_together(self, groups: list[list[int]]) -> list[tuple[int, int]]:
        """Pairs of groups that are two sentences of one rule: quoted from the same messages, more than once."""
        in_message = defaultdict(set)
        for number, group in enumerate(groups):
            for shard in (self._shards[member] for member in group):
                if shard.tier == "builtin":
                    in_message[shard.session_id, shard.message_id].add(number)
        shared = Counter(pair for numbers in in_message.values() for pair in combinations(sorted(numbers), 2))
        return [
            (first, second)
            for (first, second), messages in shared.most_common()
            if messages > 1
            and mean_similarity(self._vectors, groups[first], groups[second]) >= _RELATED
            and not self._any_may_differ(groups[first], groups[second])
        ]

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
        votes = [
            answer.relation
            for item in right
            for other, answer in self._answers.get(item, {}).items()
            if other in on_left
        ]
        if votes:
            return "opposite" not in votes and votes.count("same") * 2 > len(votes)
        only_facts = all(self._shards[number].kind == "fact" for number in (left[0], right[0]))
        similarity = mean_similarity(self._vectors, left, right)
        if only_facts or not self._are_quotations(left[0], right[0]):
            alike = similarity >= (_REWORDED_FACT if only_facts else _REWORDING)
        else:
            leads = product(self._strongest(left), self._strongest(right))
            alike = similarity >= _LOOSELY_ALIKE and any(self._restate(*pair) for pair in leads)
        return alike and not self._any_may_differ(left, right)

    def _only_guessed(self, pair: Pair) -> bool:
        return self._are_quotations(pair.first, pair.second) and not self._model_saw(pair)

    def _are_quotations(self, *numbers: int) -> bool:
        return all(self._shards[number].tier == "builtin" for number in numbers)

    def _strongest(self, group: list[int]) -> list[int]:
        """The members that could lead the group. Support must say what one of them says."""
        best = nlargest(_MEMBERS_COMPARED, group, key=lambda number: self._shards[number].strength)
        least = _SPEAKS_FOR_GROUP * self._shards[best[0]].strength
        return [number for number in best if self._shards[number].strength >= least]

    def _restate(self, first: int, second: int) -> bool:
        similarity = float(self._vectors[first] @ self._vectors[second])
        weaker, stronger = sorted((self._shards[first], self._shards[second]), key=lambda shard: shard.strength)
        if "fact" in (weaker.kind, stronger.kind) and similarity < _REWORDED_FACT:
            return False
        if similarity < _LOOSELY_ALIKE or similarity >= _UNMISTAKABLE:
            return similarity >= _UNMISTAKABLE
        said, repeated = set(terms(stronger.text)), set(terms(weaker.text))
        shared = len(said & repeated)
        if weaker.strength >= _SURELY_MEANT:
            # The words of a team's commonest rule are so common there that they weigh little in the vectors.
            contained = shared >= max(_AMPLE_TERMS, _MOST_TERMS * min(len(said), len(repeated)))
            return similarity >= _REWORDING or contained
        return similarity >= _RESTATED and shared >= min(_AMPLE_TERMS, max(_FEWEST_TERMS, _SOME_TERMS * len(said)))

    def _any_may_differ(self, left: list[int], right: list[int]) -> bool:
        wordings = ({self._shards[number].text for number in side[:_MEMBERS_COMPARED]} for side in (left, right))
        return any(may_differ(first, second) for first, second in product(*wordings) if first != second)

    def _seems_contradictory(self, pair: Pair) -> bool:
        """Cautious, since the older side of a contradiction is retired."""
        both = self._shards[pair.first], self._shards[pair.second]
        # Two passing remarks often pull opposite ways, each for its own task.
        in_passing = self._are_quotations(pair.first, pair.second) and not all(shard.outright for shard in both)
        return (
            pair.similarity >= (_SAME_WORDS if in_passing else _SAME_SUBJECT)
            and not self._model_saw(pair)
            and both[0].message_id != both[1].message_id
            and all(shard.kind in ("rule", "decision") and shard.strength >= _LIKELY_MEANT for shard in both)
            and opposed(both[0].text, both[1].text)
        )
