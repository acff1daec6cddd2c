"""Learns from approvals and dismissals which undecided memories this team is likely to want.

It is a ridge regression from a memory's meaning, kind, form and speakers to the decision.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from memory_pipeline.memories.ledger import Entry
from memory_pipeline.memories.standing.attaching import ShardsOf
from memory_pipeline.store.tables.memories import Kind, Memory
from memory_pipeline.text.encoder import Vectors
from memory_pipeline.text.similarity import Space

_LATEST_DECISIONS = 400
_KIND_WEIGHT, _FORM_WEIGHT, _SPEAKER_WEIGHT = 0.7, 0.25, 0.5
_CAUTION = 3.0
_STRENGTH = 3.0
_ASSUMED_DECISIONS = 4
# Such a dismissal does not say that the team has no use for memories like it.
_NO_VERDICT = re.compile(r"\b(?:duplicate|dupe|already|same as|superseded|outdated|out of date)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Case:
    text: str
    traits: dict[str, float]


def score_factors(
    memories: Sequence[Memory], decided: Sequence[tuple[Entry, Memory]], shards_of: ShardsOf, space: Space
) -> list[float]:
    """What to multiply each score by. `decided` pairs each decision with its memory as mined, oldest first."""
    examples: list[tuple[_Case, float]] = []
    reasons: dict[str, float] = {}
    for entry, memory in decided[-_LATEST_DECISIONS:]:
        label = 1.0 if entry.action == "approve" else -1.0
        if label > 0 or not _NO_VERDICT.search(entry.reason):
            examples += [(_case(memory, shards_of), label)] if memory.text else []
            reasons |= {entry.reason: label} if entry.reason else {}
    # A reason is an example too: "lint noise" counts against memories about lint, and "no pointers" against that kind.
    for reason, label in reasons.items():
        named = {kind: _KIND_WEIGHT for kind in get_args(Kind) if f"{kind}s" in reason.lower()}
        examples.append((_Case(reason, named), label))
    if not examples:
        return [1.0] * len(memories)

    traits = sorted({trait for case, _ in examples for trait in case.traits})
    known = _features([case for case, _ in examples], traits, space)
    labels = np.array([label for _, label in examples])
    # A reviewer who approves nearly everything says little by one more approval.
    labels -= labels.sum() / (len(labels) + _ASSUMED_DECISIONS)
    weights = known.T @ np.linalg.solve(known @ known.T + _CAUTION * np.eye(len(labels)), labels)
    leaning = _features([_case(memory, shards_of) for memory in memories], traits, space) @ weights
    return [float(factor) for factor in np.exp(_STRENGTH * np.clip(leaning, -1, 1))]


def _case(memory: Memory, shards_of: ShardsOf) -> _Case:
    shards = shards_of.get(memory.memory_id, ())
    speakers = {shard.person for shard in shards}
    form = {
        "repeated": memory.sessions > 1,
        "outright": any(shard.outright for shard in shards),
        "short": len(memory.text) < 50,
        "long": len(memory.text) > 150,
        "names code": "`" in memory.text,
        "regional": bool(memory.region),
    }
    traits = {name: _FORM_WEIGHT if holds else -_FORM_WEIGHT for name, holds in form.items()}
    traits |= {f"said by {person}": _SPEAKER_WEIGHT / len(speakers) ** 0.5 for person in speakers}
    return _Case(memory.text, traits | {memory.kind: _KIND_WEIGHT})


def _features(cases: Sequence[_Case], traits: Sequence[str], space: Space) -> Vectors:
    by_trait = np.array([[case.traits.get(trait, 0.0) for trait in traits] for case in cases], dtype=np.float32)
    return np.hstack([space.of(case.text for case in cases), by_trait.reshape(len(cases), len(traits))])
