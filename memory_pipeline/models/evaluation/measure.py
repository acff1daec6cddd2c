"""One figure of an evaluation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from memory_pipeline.models.evaluation.golden import MessageKey


@dataclass(frozen=True)
class Measure:
    stage: str
    name: str
    value: float
    cases: int
    misses: list[str] = field(default_factory=list)
    """`session_id/message_id` for a message, else the golden wording or a memory's id."""


def share(stage: str, name: str, passed: Mapping[str, bool]) -> list[Measure]:
    """The share of the cases that passed; nothing where there are no cases."""
    misses = [case for case, ok in passed.items() if not ok]
    return [Measure(stage, name, 1 - len(misses) / len(passed), len(passed), misses)] if passed else []


def by_message(outcomes: Iterable[tuple[MessageKey, bool]]) -> dict[str, bool]:
    return {"/".join(key): ok for key, ok in outcomes}


def classification(stage: str, name: str, truth: Mapping[MessageKey, bool], chosen: set[MessageKey]) -> list[Measure]:
    precision = share(stage, f"{name} precision", by_message((key, ok) for key, ok in truth.items() if key in chosen))
    recall = share(stage, f"{name} recall", by_message((key, key in chosen) for key, ok in truth.items() if ok))
    if not recall:
        return precision
    p, r = precision[0].value if precision else 0.0, recall[0].value
    return [*precision, *recall, Measure(stage, f"{name} F1", 2 * p * r / (p + r) if p + r else 0.0, len(truth))]
