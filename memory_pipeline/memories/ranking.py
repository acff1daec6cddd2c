"""Scores a group of shards, and puts memories in the order in which a maintainer should read them."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from memory_pipeline.store.tables.memories import Memory, Shard, Status

_HALF_LIFE_DAYS = 90
_LEAST_CONFIDENCE = 0.35
# Below this, a lone quotation with a "should" or a "not" in it is nearly always about the task at hand.
_LEAST_FOR_ONE_QUOTATION = 0.5
CANDIDATE_STRENGTH = 0.33
"""What a miner gives a line that is true, but not worth room in an instruction file."""
# With no model the line is the best quotation, and other sightings cannot mend its wording.
_MOST_FROM_AGREEMENT = 1.15
# Each further memory of a kind counts a little less, so that the top of the list is not all of one kind.
_REPEAT_DISCOUNT = 0.97
_STATUS_ORDER: tuple[Status, ...] = ("proposed", "candidate", "approved", "known", "stale", "superseded", "dismissed")


def confidence(shards: Sequence[Shard]) -> float:
    """How likely the memory is worth keeping. Each further witness adds less, since their errors are alike."""
    strongest: dict[str, float] = {}
    for shard in shards:
        strongest[shard.witness_id] = max(shard.strength, strongest.get(shard.witness_id, 0.0))
    ordered = sorted(strongest.values(), reverse=True)
    if shards[0].topic:
        return ordered[0]  # Its miner has weighed the group as a whole.
    together = 1 - math.prod(1 - strength / number for number, strength in enumerate(ordered, start=1))
    only_quoted = all(shard.tier == "builtin" for shard in shards)
    return min(together, _MOST_FROM_AGREEMENT * ordered[0]) if only_quoted else together


def fitness_to_lead(shard: Shard) -> float:
    """Of a group's quotations, one that is short and worded as a standing rule makes the best line."""
    if shard.tier != "builtin" or shard.topic:
        return shard.strength
    return shard.strength * (1.15 if shard.outright else 1.0) * math.pow(max(80, len(shard.text)) / 80, -0.2)


def judged_worth(verdict: float, shards: Sequence[Shard]) -> float:
    """The judge has counted the sessions already, so its word weighs more; the best sighting breaks its many ties."""
    return math.pow(verdict, 1.25) * math.pow(max(shard.strength for shard in shards), 0.35)


def standing(shards: Sequence[Shard], worth: float) -> tuple[Status, str]:
    """Whether the evidence is enough to propose the memory, and if not, what it lacks."""
    least, lack = _LEAST_CONFIDENCE, "It needs a clearer sign that it is worth a line in every session."
    if len({shard.witness_id for shard in shards}) <= 1:
        if not any(shard.outright and shard.kind in ("rule", "decision") for shard in shards):
            return "candidate", "Only one session shows it. It needs a second, or a person who states it as a rule."
        if all(shard.tier == "builtin" for shard in shards):
            least, lack = (
                _LEAST_FOR_ONE_QUOTATION,
                "Said once, perhaps about one task. It needs a second session.",
            )
    return ("proposed", "") if worth >= least else ("candidate", lack)


def score(memory: Memory, shards: Sequence[Shard], worth: float, now: datetime | None) -> float:
    """`now` is the latest session's time, so that the same transcripts always give the same order."""
    support = 1 + 0.2 * math.log2(memory.sessions) + 0.2 * math.log2(memory.people)
    rediscovery = 1 + 0.03 * math.log2(1 + sum(shard.effort for shard in shards) / len(shards))
    age_days = max(0, (now - memory.last_seen).days) if now and memory.last_seen else 0
    recency = 0.75 + 0.25 * math.pow(0.5, age_days / _HALF_LIFE_DAYS)
    # What a person had to say cost their attention, and cannot be found in the code.
    from_a_person = 1.3 if memory.kind in ("rule", "decision") else 1.0
    return round(worth**2 * support * rediscovery * recency * from_a_person, 4)


def ranked(memories: Sequence[Memory]) -> list[Memory]:
    """Sets `rank`: proposals first, then what lacks evidence, then what is settled."""
    seen: Counter[tuple[str, str]] = Counter()
    discounted = {}
    for memory in sorted(memories, key=lambda memory: (-memory.score, memory.memory_id)):
        discounted[memory.memory_id] = memory.score * _REPEAT_DISCOUNT ** min(seen[memory.status, memory.kind], 20)
        seen[memory.status, memory.kind] += 1
    ordered = sorted(memories, key=lambda m: (_STATUS_ORDER.index(m.status), -discounted[m.memory_id], m.memory_id))
    for rank, memory in enumerate(ordered, start=1):
        memory.rank = rank
    return ordered
