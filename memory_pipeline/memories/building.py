"""The `memories` stage: gives each group its wording, status and rank, and records its citations."""

from collections import Counter
from collections.abc import Sequence

from memory_pipeline.memories import ranking
from memory_pipeline.memories.grouping.groups import load_groups
from memory_pipeline.memories.standing.settling import settle
from memory_pipeline.memories.verification.cases import promise
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.judgements import Verification
from memory_pipeline.store.tables.memories import Citation, Memory, Shard


def build_memories(context: StageContext) -> Outcome:
    db = context.db
    shards_of = load_groups(db)
    verifications = {row.memory_id: row for row in db.select(Verification)}
    memories = [_memory(key, shards, verifications.get(key)) for key, shards in shards_of.items()]
    memories = ranking.ranked(settle(context, memories, shards_of))
    with db.transaction():
        db.replace(Memory, memories)
        db.replace(Citation, (c for m in memories for c in _citations(m.memory_id, shards_of.get(m.memory_id, []))))
    return Outcome(counts=dict(Counter(str(memory.status) for memory in memories)))


def _memory(memory_id: str, shards: Sequence[Shard], verification: Verification | None) -> Memory:
    lead = shards[0]
    times = [shard.timestamp for shard in shards if shard.timestamp]
    memory = Memory(
        memory_id=memory_id,
        kind=lead.kind,
        text=lead.text,
        status="candidate",
        status_reason=ranking.UNVERIFIED,
        sessions=len({shard.witness_id for shard in shards}),
        people=len({shard.person for shard in shards}),
        score=round(promise(shards) / 4, 4),
        reasoning=lead.reasoning,
        paths=[path for path, _ in Counter(path for shard in shards for path in shard.paths).most_common(8)],
        first_seen=min(times, default=None),
        last_seen=max(times, default=None),
        tier=lead.tier,
    )
    if verification:
        ranking.apply_verification(memory, verification)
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
