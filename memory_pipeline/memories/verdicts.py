"""Puts the best memories before the model judge, and lays its verdicts over the built-in results."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from memory_pipeline.memories import ranking
from memory_pipeline.memories.judging import Case
from memory_pipeline.miners.model_tiers.factories import judge_for
from memory_pipeline.models.backlog import earlier_round_waits
from memory_pipeline.stage import StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.judgements import Verdict
from memory_pipeline.store.tables.memories import Memory, Shard
from memory_pipeline.text.clustering import cluster
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.similarity import statement_vectors

_RELATED = 0.35
_SMALL_ROUND = 60
_FULL_ROUND = 150
# What the judge has not seen must not outrank what it has passed.
_UNJUDGED_DISCOUNT = 0.5
_OBJECTIONS = {
    "in_code": "The code says it plainly.",
    "generic": "It would be true of any project.",
    "one_off": "It was about one task.",
    "unclear": "It does not stand on its own.",
    "unsupported": "Its evidence does not bear it out.",
}

ShardsOf = Mapping[str, Sequence[Shard]]


def ask_judge(context: StageContext, memories: Sequence[Memory], shards_of: ShardsOf) -> int:
    """Returns how many memories wait for a verdict."""
    judge = judge_for(context)
    if judge is None or earlier_round_waits(context, "memories"):
        return 0
    small = context.settings.judge_only
    eligible = [memory for memory in memories if small or memory.status == "proposed"]
    best = sorted(eligible, key=lambda memory: (memory.status != "proposed", -memory.score, memory.memory_id))
    judged = set(
        context.db.tuples("SELECT memory_id, evidence_key FROM verdicts WHERE version = ?", [judge.verdict_version])
    )
    cases = [
        Case(memory, shards_of[memory.memory_id], key)
        for memory in _related_together(best[: _SMALL_ROUND if small else _FULL_ROUND], context.db)
        if (memory.memory_id, key := _evidence_key(memory, shards_of[memory.memory_id])) not in judged
    ]
    verdicts = judge.judge(cases) if cases else []
    context.db.upsert(verdicts)
    return len(cases) - len(verdicts)


def apply_verdicts(db: Database, memories: list[Memory], shards_of: ShardsOf, now: datetime | None) -> list[Memory]:
    verdicts = {verdict.memory_id: verdict for verdict in db.select(Verdict)}
    for memory in memories:
        if verdict := verdicts.get(memory.memory_id):
            _apply(verdict, memory, shards_of[memory.memory_id], now)
        elif verdicts:
            memory.score *= _UNJUDGED_DISCOUNT
    return memories


def _related_together(memories: Sequence[Memory], db: Database) -> list[Memory]:
    """Each memory follows the best one on its subject, since the judge finds duplicates only within one request."""
    groups = cluster(statement_vectors([memory.text for memory in memories], db), _RELATED)
    return [memories[number] for group in groups for number in group]


def _evidence_key(memory: Memory, shards: Sequence[Shard]) -> str:
    """One more sighting of a well-attested memory is not worth paying for; twice the sessions is."""
    return content_id(shards[0].text, str(memory.sessions.bit_length()))


def _apply(verdict: Verdict, memory: Memory, shards: Sequence[Shard], now: datetime | None) -> None:
    memory.kind, memory.personal, memory.call_id = verdict.kind, verdict.personal, verdict.call_id
    if verdict.text:
        memory.text, memory.tier = verdict.text, "model"
    memory.score = ranking.score(memory, shards, ranking.judged_worth(verdict.worth, shards), now)
    if verdict.objection == "none":
        memory.reasoning = verdict.reasoning or memory.reasoning
        memory.status, memory.status_reason = ranking.standing(shards, verdict.worth)
    elif verdict.objection == "known":
        memory.status, memory.status_reason = "known", verdict.reasoning
    else:
        memory.status, memory.score = "candidate", memory.score / 10
        memory.status_reason = _OBJECTIONS.get(verdict.objection, f"It repeats {verdict.duplicate_of or 'another'}.")
