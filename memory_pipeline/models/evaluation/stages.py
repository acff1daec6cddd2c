"""Scores the stages that work message by message."""

from collections.abc import Mapping

from memory_pipeline.models.evaluation.golden import Golden, MessageKey
from memory_pipeline.models.evaluation.measure import Measure, by_message, classification, share
from memory_pipeline.store.database import Database


def score_stages(db: Database, golden: Golden) -> list[Measure]:
    turns = [turn for turn in golden.turns if not turn.machine]
    machine = [turn.key for turn in golden.turns if turn.machine]
    human = _keys(db, "messages WHERE author = 'human'")
    corrections = {turn.key: turn.correction for turn in turns}
    research = {delegation.key: delegation.research for delegation in golden.delegations}
    return [
        *share("sessions", "human turns found", by_message((turn.key, turn.key in human) for turn in turns)),
        *share("sessions", "machine turns not taken as human", by_message((key, key not in human) for key in machine)),
        *classification(
            "human_corrections", "correction", corrections, _keys(db, "human_corrections WHERE is_correction")
        ),
        *_screen(db, "human_corrections", "human_corrections", {turn.key: turn.durable for turn in turns}),
        *_screen(db, "fact_extractions", "fact_candidates", {m.key: m.grade for m in golden.agent_messages}),
        *classification("research_questions", "research request", research, _keys(db, "research_questions")),
        *_stale_lines(db, golden),
    ]


def _keys(db: Database, source: str) -> set[MessageKey]:
    return set(db.tuples(f"SELECT session_id, message_id FROM {source}"))


def _screen(db: Database, stage: str, table: str, grades: Mapping[MessageKey, int]) -> list[Measure]:
    rows = [
        row
        for row in db.tuples(f"SELECT session_id, message_id, kept, sent_chars, chars FROM {table}")
        if row[:2] in grades
    ]
    if not rows:
        return []
    kept = {row[:2] for row in rows if row[2]}
    return [
        *share(stage, "grade-2 messages kept", by_message((key, key in kept) for key in grades if grades[key] == 2)),
        Measure(stage, "share of the text sent", sum(row[3] for row in rows) / sum(row[4] for row in rows), len(rows)),
    ]


def _stale_lines(db: Database, golden: Golden) -> list[Measure]:
    if not golden.stale_lines:
        return []
    wanted = {stale.line for stale in golden.stale_lines}
    rows = db.tuples("SELECT DISTINCT file, line FROM memory_health WHERE finding = 'stale' AND line > 0 ORDER BY ALL")
    # Labels give lines of one file without naming it: it is the one that they fit best.
    labelled = max((file for file, _ in rows), key=lambda file: sum((file, n) in rows for n in wanted), default=None)
    flagged = [(file, line) for file, line in rows if file == labelled]
    found = {line for _, line in flagged}
    return [
        *share(
            "memory_health",
            "stale lines found",
            {f"line {s.line}: {s.names}": s.line in found for s in golden.stale_lines},
        ),
        *share(
            "memory_health",
            "flagged lines that are stale",
            {f"{file}:{line}": line in wanted for file, line in flagged},
        ),
    ]
