"""The `human_corrections` stage: which of a person's turns push back, and what in them should last."""

from memory_pipeline.miners.repetition import keep_typed_sentences, repeated_instructions
from memory_pipeline.miners.screening import REDONE, Screened, screen_and_extract
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.store.tables.screening import HumanCorrection, RuleExtraction
from memory_pipeline.text.ids import content_id

# For a calibrated probability, F1 is highest at a threshold of half that F1.
CORRECTION_THRESHOLD = 0.32


def mine_corrections(context: StageContext) -> Outcome:
    db = context.db

    def store(session_ids: list[str], results: list[Screened]) -> None:
        db.replace(HumanCorrection, map(_correction, results), REDONE, [session_ids])
        db.replace(RuleExtraction, (row for result in results for row in _rules(result)), REDONE, [session_ids])

    outcome = screen_and_extract(context, "human_corrections", "human", store)
    keep_typed_sentences(context)
    outcome.counts["corrections"] = db.value("SELECT count(*) FROM human_corrections WHERE is_correction")
    outcome.counts["statements"] = db.value("SELECT count(*) FROM rule_extractions")
    return outcome


def sightings(context: StageContext) -> list[Shard]:
    extracted = context.db.select(RuleExtraction, "ORDER BY session_id, message_id, text")
    return [
        Shard(
            shard_id=content_id(row.kind, row.session_id, row.message_id, row.text),
            kind=row.kind,
            text=row.text,
            reasoning=row.reasoning,
            session_id=row.session_id,
            message_id=row.message_id,
            quote=row.quote,
            tier=row.tier,
            call_id=row.call_id,
            paths=row.paths,
            strength=row.strength,
            outright=row.outright,
        )
        for row in (*extracted, *repeated_instructions(context.db))
    ]


def _correction(result: Screened) -> HumanCorrection:
    scores = result.scores.value
    return HumanCorrection(
        session_id=result.passage.session_id,
        message_id=result.passage.message_id,
        p_correction=scores.p_correction,
        p_durable=scores.p_lasting,
        is_correction=scores.p_correction >= CORRECTION_THRESHOLD,
        kept=result.kept,
        sent_chars=result.sent_chars,
        chars=len(result.passage.text),
        tier=result.screen_tier,
        call_id=result.scores.call_id,
    )


def _rules(result: Screened) -> list[RuleExtraction]:
    return [
        RuleExtraction(
            session_id=result.passage.session_id,
            message_id=result.passage.message_id,
            kind=statement.kind,
            text=statement.text,
            reasoning=statement.reasoning,
            quote=statement.quote,
            paths=list(statement.paths),
            strength=statement.strength,
            outright=statement.outright,
            tier=result.extract_tier,
            call_id=result.statements.call_id,
        )
        for statement in result.statements.value
    ]
