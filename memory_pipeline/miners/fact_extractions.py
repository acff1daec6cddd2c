"""The `fact_extractions` stage: what agents found out with effort."""

from memory_pipeline.miners.screening import REDONE, Screened, screen_and_extract
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.store.tables.screening import FactCandidate, FactExtraction
from memory_pipeline.text.ids import content_id


def mine_facts(context: StageContext) -> Outcome:
    db = context.db

    def store(session_ids: list[str], results: list[Screened]) -> None:
        db.replace(FactCandidate, map(_candidate, results), REDONE, [session_ids])
        db.replace(FactExtraction, (row for result in results for row in _facts(result)), REDONE, [session_ids])

    outcome = screen_and_extract(context, "fact_extractions", "agent", store)
    outcome.counts["facts"] = db.value("SELECT count(*) FROM fact_extractions")
    return outcome


def sightings(context: StageContext) -> list[Shard]:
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
            strength=row.p_fact,
            effort=row.effort,
        )
        for row in context.db.select(FactExtraction, "ORDER BY session_id, message_id, text")
    ]


def _candidate(result: Screened) -> FactCandidate:
    return FactCandidate(
        session_id=result.passage.session_id,
        message_id=result.passage.message_id,
        p_fact=result.scores.value.p_lasting,
        kept=result.kept,
        sent_chars=result.sent_chars,
        chars=len(result.passage.text),
        tier=result.screen_tier,
        call_id=result.scores.call_id,
    )


def _facts(result: Screened) -> list[FactExtraction]:
    return [
        FactExtraction(
            session_id=result.passage.session_id,
            message_id=result.passage.message_id,
            # Only a person can make a rule: an agent may be repeating what a tool or a web page told it.
            kind="fact" if statement.kind == "rule" else statement.kind,
            text=statement.text,
            reasoning=statement.reasoning,
            quote=statement.quote,
            paths=list(statement.paths),
            p_fact=statement.strength,
            effort=result.passage.effort,
            tier=result.extract_tier,
            call_id=result.statements.call_id,
        )
        for statement in result.statements.value
    ]
