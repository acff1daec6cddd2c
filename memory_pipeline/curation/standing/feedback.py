"""Learns from approvals and dismissals which undecided memories this team is likely to want."""

import re
from collections.abc import Sequence
from typing import get_args

import numpy as np

from memory_pipeline.curation.ledger import Entry
from memory_pipeline.curation.standing.space import Space
from memory_pipeline.store.tables.memories import Kind, Memory
from memory_pipeline.text.encoder import Vectors

_KINDS: tuple[Kind, ...] = get_args(Kind)
_LATEST_DECISIONS = 400
_KIND_WEIGHT = 0.5
_CAUTION = 1.5
_STRENGTH = 1.5
# Such a dismissal does not say that the team has no use for memories like it.
_NO_VERDICT = re.compile(r"\b(?:duplicate|dupe|already|same as|superseded|outdated|out of date)\b", re.IGNORECASE)


def score_factors(memories: Sequence[Memory], decided: Sequence[tuple[Entry, str]], space: Space) -> list[float]:
    """What to multiply each score by. `decided` pairs each decision with its wording, oldest first.

    A ridge regression from meaning, terms and kind to the decision. A reason is an example in its own right:
    "lint noise" counts against other memories about lint, and one that names a kind counts against that kind.
    """
    examples: list[tuple[str, str, float]] = []
    for entry, text in decided[-_LATEST_DECISIONS:]:
        label = 1.0 if entry.action == "approve" else -1.0
        if label > 0 or not _NO_VERDICT.search(entry.reason):
            examples += [(text, entry.kind, label)] if text else []
            named = next((kind for kind in _KINDS if f"{kind}s" in entry.reason.lower()), "")
            examples += [(entry.reason, named, label)] if entry.reason else []
    if not examples:
        return [1.0] * len(memories)
    texts, kinds, labels = zip(*dict.fromkeys(examples), strict=True)
    known = _features(texts, kinds, space)
    weights = known.T @ np.linalg.solve(known @ known.T + _CAUTION * np.eye(len(labels)), np.array(labels))
    leaning = _features([memory.text for memory in memories], [memory.kind for memory in memories], space) @ weights
    return [float(factor) for factor in np.exp(_STRENGTH * np.clip(leaning, -1, 1))]


def _features(texts: Sequence[str], kinds: Sequence[str], space: Space) -> Vectors:
    by_kind = np.array([[kind == known for known in _KINDS] for kind in kinds], dtype=np.float32)
    return np.hstack([space.of(texts), _KIND_WEIGHT * by_kind.reshape(len(kinds), len(_KINDS))])
