"""The `memories` stage: words, places, judges and ranks each group, and records its citations."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from memory_pipeline.memories import ranking
from memory_pipeline.memories.regions import Regions
from memory_pipeline.memories.standing.settling import settle
from memory_pipeline.memories.verdicts import apply_verdicts, ask_judge
from memory_pipeline.models.classifier.spelling import mend_typos
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Citation, Memory, Shard
from memory_pipeline.text.words import terms


def build_memories(context: StageContext) -> Outcome:
    db = context.db
    shards_of = _groups(db)
    regions = Regions(db)
    now = db.value(f"SELECT max(ended_at) FROM sessions WHERE {context.in_dates('started_at')}")
    memories = [_memory(memory_id, shards, regions, now) for memory_id, shards in shards_of.items()]
    mend_typos(context, memories)

    waiting = ask_judge(context, memories, shards_of)
    memories = ranking.ranked(settle(context, apply_verdicts(db, memories, shards_of, now), shards_of))
    with db.transaction():
        db.replace(Memory, memories)
        db.replace(Citation, (c for m in memories for c in _citations(m.memory_id, shards_of.get(m.memory_id, []))))
    return Outcome(counts=dict(Counter(str(memory.status) for memory in memories)), waiting=waiting)


def _groups(db: Database) -> dict[str, list[Shard]]:
    memory_of = dict(db.tuples("SELECT shard_id, memory_id FROM grouped_memories"))
    groups = defaultdict(list)
    for shard in db.select(Shard, "SEMI JOIN grouped_memories USING (shard_id) ORDER BY timestamp DESC, shard_id"):
        groups[memory_of[shard.shard_id]].append(shard)
    return {memory_id: _most_telling_first(shards) for memory_id, shards in sorted(groups.items())}


def _most_telling_first(shards: list[Shard]) -> list[Shard]:
    """The strongest and most typical wording leads, and every witness is heard before any is heard twice."""
    if len(shards) > 2 and not shards[0].topic:
        terms_of = {shard.shard_id: set(terms(shard.text)) for shard in shards}
        shared = Counter(term for found in terms_of.values() for term in found)
        typical = {
            shard_id: sum(shared[term] - 1 for term in found) / (len(shards) * (len(found) + 2))
            for shard_id, found in terms_of.items()
        }
    elif shards[0].topic:
        # They share one wording, so the quote that is most to its point leads.
        point = set(terms(shards[0].text))
        typical = {shard.shard_id: len(point.intersection(terms(shard.quote))) / 100 for shard in shards}
    else:
        typical = {}
    best_first = sorted(
        shards, key=lambda s: (s.tier != "model", -ranking.fitness_to_lead(s) * (1 + typical.get(s.shard_id, 0)))
    )
    heard: Counter[str] = Counter()
    turn = {}
    for shard in best_first:
        turn[shard.shard_id] = heard[shard.witness_id]
        heard[shard.witness_id] += 1
    return sorted(best_first, key=lambda shard: turn[shard.shard_id])


def _memory(memory_id: str, shards: Sequence[Shard], regions: Regions, now: datetime | None) -> Memory:
    lead = shards[0]
    times = [shard.timestamp for shard in shards if shard.timestamp]
    worth = ranking.confidence(shards)
    status, status_reason = ranking.standing(shards, worth)
    memory = Memory(
        memory_id=memory_id,
        kind=lead.kind,
        text=lead.text,
        region=regions.of(lead.kind, shards),
        status=status,
        status_reason=status_reason,
        sessions=len({shard.witness_id for shard in shards}),
        people=len({shard.person for shard in shards}),
        reasoning=lead.reasoning,
        paths=[path for path, _ in Counter(path for shard in shards for path in shard.paths).most_common(8)],
        first_seen=min(times, default=None),
        last_seen=max(times, default=None),
        tier=lead.tier,
    )
    memory.score = ranking.score(memory, shards, worth, now)
    return memory


def _citations(memory_id: str, shards: Sequence[Shard]) -> list[Citation]:
    return [
        Citation(
            memory_id=memory_id,
            shard_id=shard.shard_id,
            session_id=shard.session_id,
            message_id=shard.message_id,
            quote=shard.quote,
            position=position,
        )
        for position, shard in enumerate(shards, start=1)
    ]
