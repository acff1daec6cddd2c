"""Keeps a memory's id as its group grows, merges, splits or is worded anew."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from memory_pipeline.store.tables.memories import Citation, Shard
from memory_pipeline.text.ids import content_id

_ID_LENGTH = 10


def assign_ids(
    groups: Sequence[Sequence[Shard]], earlier: Mapping[str, str], earlier_citations: Sequence[Citation]
) -> tuple[list[str], dict[str, str]]:
    """Each group's id, and an alias for each earlier id that was absorbed. `earlier` maps shard ids to memory ids.

    A group lists its shards oldest first. An earlier id goes to the group that holds most of its shards.
    """
    present = {shard.shard_id for group in groups for shard in group}
    # When a model's shard replaces a built-in one, only the message is the same.
    replaced = defaultdict(list)
    for citation in earlier_citations:
        if citation.shard_id not in present:
            replaced[citation.session_id, citation.message_id].append(citation.memory_id)

    overlap: Counter[tuple[str, int]] = Counter()
    for number, group in enumerate(groups):
        for shard in group:
            if shard.shard_id in earlier:
                overlap[earlier[shard.shard_id], number] += 2
            elif len(heirs := replaced.get((shard.session_id, shard.message_id), [])) == 1:
                overlap[heirs[0], number] += 1

    ids: dict[int, str] = {}
    heir_of: dict[str, int] = {}
    for (memory_id, number), _ in sorted(overlap.items(), key=lambda item: (-item[1], item[0])):
        if memory_id not in heir_of:
            heir_of[memory_id] = number
            ids.setdefault(number, memory_id)
    taken = set(heir_of)
    for number, group in enumerate(groups):
        if number not in ids:
            memory_id = content_id(group[0].kind, group[0].topic or group[0].shard_id, length=_ID_LENGTH)
            while memory_id in taken:
                memory_id = content_id(memory_id, length=_ID_LENGTH)
            taken.add(ids.setdefault(number, memory_id))
    aliases = {memory_id: ids[number] for memory_id, number in heir_of.items() if ids[number] != memory_id}
    return [ids[number] for number in range(len(groups))], aliases
