"""The `grouped_memories` stage."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from memory_pipeline.memories.grouping.identity import assign_ids
from memory_pipeline.memories.grouping.relations import relate
from memory_pipeline.memories.grouping.statements import Contradiction, Statements
from memory_pipeline.models.backlog import earlier_round_waits
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.tasks import GROUP
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.judgements import ShardRelation
from memory_pipeline.store.tables.memories import Citation, GroupedMemory, MemoryAlias, MemoryConflict, Shard


def group_shards(context: StageContext) -> Outcome:
    db = context.db
    by_topic: dict[tuple[str, str], list[Shard]] = defaultdict(list)
    free: list[Shard] = []
    for shard in db.select(Shard, "ORDER BY timestamp, shard_id"):
        # Lines that code worded from one template look alike, whatever they are about.
        is_templated = shard.topic and (shard.tier == "builtin" or shard.kind == "pointer")
        (by_topic[shard.kind, shard.topic or ""] if is_templated else free).append(shard)

    statements = Statements(free, db)
    waiting = _ask_model(context, statements)
    statements.learn(db.select(ShardRelation))
    groups = [*by_topic.values(), *statements.groups()]
    _store(db, groups, statements.contradictions())
    return Outcome(counts={"groups": len(groups)}, waiting=waiting)


def load_groups(db: Database) -> dict[str, list[Shard]]:
    """Each group's shards: the strongest wording leads, and every witness is heard before any is heard twice."""
    memory_of = dict(db.tuples("SELECT shard_id, memory_id FROM grouped_memories"))
    groups = defaultdict(list)
    heard: Counter[tuple[str, str]] = Counter()
    best_first = "ORDER BY tier = 'builtin', strength DESC, text, timestamp, shard_id"
    for shard in db.select(Shard, f"SEMI JOIN grouped_memories USING (shard_id) {best_first}"):
        memory_id = memory_of[shard.shard_id]
        groups[memory_id].append((heard[memory_id, shard.witness_id], shard))
        heard[memory_id, shard.witness_id] += 1
    return {
        key: [shard for _, shard in sorted(turns, key=lambda turn: turn[0])] for key, turns in sorted(groups.items())
    }


def _ask_model(context: StageContext, statements: Statements) -> int:
    """Has the model relate the shards that it has not seen to their neighbours. Returns how many pairs wait."""
    model = context.settings.model
    if not model or context.settings.judge_only or earlier_round_waits(context, "grouped_memories"):
        return 0
    answered = context.db.select(ShardRelation, "WHERE version = ?", [task_version(GROUP.name, model)])
    seen = {shard_id for relation in answered for shard_id in (relation.shard_id, relation.other_id)}
    pairs = [pair for pair in statements.shortlist() if not {pair[0].shard_id, pair[1].shard_id} <= seen]
    relations = relate(context, model, pairs) if pairs else []
    context.db.upsert(relations)
    return max(0, len(pairs) - len(relations))


def _store(db: Database, groups: Sequence[Sequence[Shard]], contradictions: Sequence[Contradiction]) -> None:
    earlier = dict(db.tuples("SELECT shard_id, memory_id FROM grouped_memories"))
    orphaned = db.select(Citation, "WHERE shard_id NOT IN (SELECT shard_id FROM shards) ORDER BY memory_id")
    ids, aliases = assign_ids(groups, earlier, orphaned)
    group_of = dict(zip(ids, groups, strict=True))
    memory_of = {shard.shard_id: memory_id for memory_id, group in group_of.items() for shard in group}

    for old in db.select(MemoryAlias):
        aliases.setdefault(old.alias, aliases.get(old.memory_id, old.memory_id))

    conflicts: dict[tuple[str, str], MemoryConflict] = {}
    for found in contradictions:
        sides = {memory_of[found.first.shard_id], memory_of[found.second.shard_id]}
        if len(sides) == 2:
            older, newer = sorted(sides, key=lambda side: (group_of[side][-1].timestamp or datetime.min, side))
            conflicts.setdefault((newer, older), MemoryConflict(memory_id=newer, other_id=older, call_id=found.call_id))

    with db.transaction():
        db.replace(GroupedMemory, (GroupedMemory(memory_id=m, shard_id=s) for s, m in memory_of.items()))
        db.replace(MemoryAlias, (MemoryAlias(alias=a, memory_id=m) for a, m in aliases.items() if a not in group_of))
        db.replace(MemoryConflict, conflicts.values())
