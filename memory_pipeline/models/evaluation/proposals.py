"""Scores a ranked list of memories, whichever method made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from memory_pipeline.models.evaluation.golden import Golden, MessageKey, Wanted
from memory_pipeline.models.evaluation.measures import Measure, share
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.similarity import similarities

# With shared evidence, this much likeness stands for "says the same thing".
SAME_POINT = 0.35


@dataclass(frozen=True)
class Proposal:
    name: str
    kind: str
    text: str
    status: str
    cites: set[MessageKey]
    worth: float
    """As the pipeline saw it, before any person's decision."""
    personal: bool = False

    @property
    def is_offered(self) -> bool:
        return self.status in ("proposed", "approved")

    def is_right(self, worthwhile: set[MessageKey]) -> bool:
        """Whether at least half of its citations are labelled as worth keeping."""
        return 2 * len(self.cites & worthwhile) >= len(self.cites)


def mined_proposals(db: Database) -> list[Proposal]:
    rows = db.tuples(
        """SELECT memory_id, kind, text, status, cites, worth, personal FROM memories JOIN (
               SELECT memory_id, list((c.session_id, c.message_id)) AS cites,
                      coalesce(max(harm) / 9, max(strength)) AS worth
               FROM citations c JOIN shards USING (shard_id) LEFT JOIN verifications USING (memory_id)
               GROUP BY memory_id
           ) USING (memory_id) ORDER BY rank"""
    )
    return [Proposal(name, kind, text, status, set(cites), *rest) for name, kind, text, status, cites, *rest in rows]


def ungrouped_proposals(shards: Sequence[Shard]) -> list[Proposal]:
    keyed = (((shard.session_id, shard.message_id), shard) for shard in shards)
    return [Proposal("/".join(key), shard.kind, shard.text, "proposed", {key}, shard.strength) for key, shard in keyed]


def score_proposals(stage: str, proposals: Sequence[Proposal], golden: Golden) -> list[Measure]:
    def offered(found: list[Proposal]) -> bool:
        return any(proposal.is_offered for proposal in found)

    def with_status(status: str) -> list[Wanted]:
        return [memory for memory in golden.memories if memory.status == status]

    best = _matches([memory for memory in with_status("current") if memory.grade == 2], proposals)
    pitfalls = _matches([pitfall for pitfall in golden.pitfalls if pitfall.grade == 2], proposals)
    by_sessions = sorted(golden.questions, key=lambda question: -len({m.session_id for m in question.evidence}))
    questions = _matches(by_sessions[:10], [proposal for proposal in proposals if proposal.kind == "pointer"])
    measures = [
        *_precision(stage, proposals, golden),
        *share(stage, "grade-2 memories found", {text: bool(found) for text, found in best.items()}),
        *share(stage, "grade-2 memories proposed", {text: offered(found) for text, found in best.items()}),
        *share(stage, "grade-2 pitfalls found", {text: bool(found) for text, found in pitfalls.items()}),
        *share(stage, "10 most researched questions found", {text: bool(found) for text, found in questions.items()}),
    ]
    for status in ("already_in_instructions", "superseded"):
        unwanted = _matches(with_status(status), proposals)
        name = f"{status.replace('_', ' ')}, and not proposed"
        measures += share(stage, name, {text: not offered(found) for text, found in unwanted.items()})
    return measures + _order(stage, best, _matches(with_status("dismissed"), proposals))


def _order(stage: str, wanted: dict[str, list[Proposal]], dismissed: dict[str, list[Proposal]]) -> list[Measure]:
    """Of all pairs of a wanted and a dismissed memory, the share in which the wanted one was valued more."""
    good, bad = ([max(p.worth for p in found) for found in side.values() if found] for side in (wanted, dismissed))
    wins = [(first > second) + (first == second) / 2 for first, second in product(good, bad)]
    return [Measure(stage, "approved valued above dismissed", sum(wins) / len(wins), len(wins))] if wins else []


def _precision(stage: str, proposals: Sequence[Proposal], golden: Golden) -> list[Measure]:
    if not golden.turns:
        return []
    worthwhile = golden.worthwhile()

    def right(chosen: Sequence[Proposal]) -> dict[str, bool]:
        return {proposal.name: proposal.is_right(worthwhile) for proposal in chosen}

    open_ones = [proposal for proposal in proposals if proposal.status in ("proposed", "candidate")]
    rules = share(stage, "top 10 rules right", right([p for p in open_ones if p.kind == "rule"][:10]))
    # Where only human turns are labelled, every other kind would count as wrong.
    return share(stage, "precision at 20", right(open_ones[:20])) + rules if golden.agent_messages else rules


def _matches(wanted: Sequence[Wanted], proposals: Sequence[Proposal]) -> dict[str, list[Proposal]]:
    """For each golden entry, the proposals that cite some of its evidence and make the same point."""
    evidence = [{mention.key for mention in entry.evidence} for entry in wanted]
    citing = [proposal for proposal in proposals if any(proposal.cites & keys for keys in evidence)]
    likeness = similarities([entry.text for entry in wanted], [proposal.text for proposal in citing])
    return {
        entry.text or "/".join(entry.evidence[0].key): [
            proposal
            for proposal, score in zip(citing, scores, strict=True)
            if proposal.cites & keys and (score >= SAME_POINT or not entry.text)
        ]
        for entry, keys, scores in zip(wanted, evidence, likeness, strict=True)
    }
