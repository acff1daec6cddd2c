"""The figures of an evaluation, and those of the stages that work message by message."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from memory_pipeline.models.evaluation.golden import Golden, MessageKey
from memory_pipeline.store.database import Database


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


def _by_message(outcomes: Iterable[tuple[MessageKey, bool]]) -> dict[str, bool]:
    return {"/".join(key): ok for key, ok in outcomes}


def _classification(stage: str, name: str, truth: Mapping[MessageKey, bool], chosen: set[MessageKey]) -> list[Measure]:
    precision = share(stage, f"{name} precision", _by_message((key, ok) for key, ok in truth.items() if key in chosen))
    recall = share(stage, f"{name} recall", _by_message((key, key in chosen) for key, ok in truth.items() if ok))
    if not recall:
        return precision
    p, r = precision[0].value if precision else 0.0, recall[0].value
    return [*precision, *recall, Measure(stage, f"{name} F1", 2 * p * r / (p + r) if p + r else 0.0, len(truth))]


def score_stages(db: Database, golden: Golden) -> list[Measure]:
    turns = [turn for turn in golden.turns if not turn.machine]
    machine = [turn.key for turn in golden.turns if turn.machine]
    human = _keys(db, "messages WHERE author = 'human'")
    corrections = {turn.key: turn.correction for turn in turns}
    research = {delegation.key: delegation.research for delegation in golden.delegations}
    return [
        *share("sessions", "human turns found", _by_message((turn.key, turn.key in human) for turn in turns)),
        *share("sessions", "machine turns not taken as human", _by_message((key, key not in human) for key in machine)),
        *_classification(
            "human_corrections", "correction", corrections, _keys(db, "human_corrections WHERE is_correction")
        ),
        *_screen(db, "human_corrections", "human_corrections", {turn.key: turn.durable for turn in turns}),
        *_screen(db, "fact_extractions", "fact_candidates", {m.key: m.grade for m in golden.agent_messages}),
        *_classification("research_questions", "research request", research, _keys(db, "research_questions")),
        *_stale_lines(db, golden),
    ]


def _keys(db: Database, source: str) -> set[MessageKey]:
    return set(db.tuples(f"SELECT session_id, message_id FROM {source}"))


def _screen(db: Database, stage: str, table: str, grades: Mapping[MessageKey, int]) -> list[Measure]:
    screened = db.connection.table(table).select("session_id, message_id, kept, sent_chars, chars").df()
    screened = screened.set_index(["session_id", "message_id"])
    labelled = screened[screened.index.isin(list(grades))]
    if labelled.empty:
        return []
    kept = set(labelled.index[labelled["kept"]])
    sent = float(labelled["sent_chars"].sum() / labelled["chars"].sum())
    return [
        *share(stage, "grade-2 messages kept", _by_message((key, key in kept) for key in grades if grades[key] == 2)),
        Measure(stage, "share of the text sent", sent, len(labelled)),
    ]


def _stale_lines(db: Database, golden: Golden) -> list[Measure]:
    if not golden.stale_lines:
        return []
    wanted = {stale.line for stale in golden.stale_lines}
    rows = db.tuples("SELECT DISTINCT file, line FROM memory_health WHERE finding = 'stale' AND line > 0 ORDER BY ALL")
    # Labels give lines of one file without naming it: it is the one that they fit best.
    labelled = max((file for file, _ in rows), key=lambda file: sum((file, n) in rows for n in wanted), default=None)
    flagged = [line for file, line in rows if file == labelled]
    found = {f"line {stale.line}: {stale.names}": stale.line in flagged for stale in golden.stale_lines}
    right = {f"{labelled}:{line}": line in wanted for line in flagged}
    stage = "memory_health"
    return share(stage, "stale lines found", found) + share(stage, "flagged lines that are stale", right)


def score_spending(db: Database, stage: str, which_calls: str) -> list[Measure]:
    sessions = db.value("SELECT count(*) FROM sessions WHERE NOT is_subagent")
    [totals] = db.records(
        f"""SELECT sum(input_tokens) AS "input tokens", sum(output_tokens) AS "output tokens", sum(cost_usd) AS dollars
            FROM llm_calls WHERE {which_calls}"""
    )
    return [
        Measure(stage, f"{unit} a session", total / sessions, sessions)
        for unit, total in totals.items()
        if total and sessions
    ]
