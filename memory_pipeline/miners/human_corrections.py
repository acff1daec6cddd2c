"""The `human_corrections` stage: which of a person's turns push back, and what in them should last."""

from collections.abc import Iterator

from memory_pipeline.miners import turns
from memory_pipeline.miners.episodes import REDONE, Chosen, episodes_of
from memory_pipeline.miners.extraction import Extraction, Statement, extract, mark_screened
from memory_pipeline.miners.steps import load_events, pending_batches
from memory_pipeline.models.classifier.scorers import scorer, weights_version
from memory_pipeline.models.classifier.tidying import tidy
from memory_pipeline.models.tasks import EXTRACT_RULES
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.episodes import Episode
from memory_pipeline.store.tables.screening import HumanCorrection, RuleExtraction
from memory_pipeline.text.polarity import STANDING

_STAGE = "human_corrections"
# For a calibrated probability, F1 is highest at a threshold of half that F1.
CORRECTION_THRESHOLD = 0.3
STANDS_AS_A_RULE = 0.4
"""From this probability on, a sentence that says that it is to stand is proposed in the person's own words."""
_WORTH_A_CANDIDATE = 0.3


def mine_corrections(context: StageContext) -> Outcome:
    db = context.db
    for batch in pending_batches(context, _STAGE, weights_version()):
        screened = [_screened(turn) for events in load_events(db, batch).values() for turn in turns.turns_in(events)]
        with context.finishing(_STAGE, batch, weights_version()):
            db.replace(HumanCorrection, (row for row, _ in screened), REDONE, [batch])
            db.replace(Episode, (episode for _, episode in screened), f"source = 'turn' AND ({REDONE})", [batch])
    extraction = extract(context, EXTRACT_RULES, episodes_of(context, ["turn"]))
    rows = db.select(HumanCorrection, "SEMI JOIN messages USING (session_id, message_id)")
    for row, scores in mark_screened(rows, extraction):
        row.p_durable, row.p_correction = scores.p_lasting, scores.p_correction
        row.is_correction = scores.p_correction >= CORRECTION_THRESHOLD
    with db.transaction():
        db.replace(HumanCorrection, rows)
        db.replace(RuleExtraction, {(r.session_id, r.message_id, r.text): r for r in _rules(extraction)}.values())
    extraction.outcome.counts["corrections"] = sum(row.is_correction for row in rows)
    extraction.outcome.counts["statements"] = db.value("SELECT count(*) FROM rule_extractions")
    return extraction.outcome


def _screened(turn: turns.Turn) -> tuple[HumanCorrection, Episode]:
    features = turns.features(turn)
    p_correction, p_durable = scorer("correction").probability(features), scorer("lasting").probability(features)
    row = HumanCorrection(
        session_id=turn.said.session_id,
        message_id=turn.said.message_id,
        p_correction=p_correction,
        p_durable=p_durable,
        is_correction=p_correction >= CORRECTION_THRESHOLD,
        chars=len(turn.said.text),
    )
    return row, turns.episode_of(turn, p_durable)


def _rules(extraction: Extraction) -> Iterator[RuleExtraction]:
    for chosen, answer in extraction.answered:
        yield from (_rule(chosen, statement, answer.call_id) for statement in answer.value)
    for chosen in extraction.unanswered:
        yield from (_rule(chosen, statement, None) for statement in _quotations(chosen.episode))


def _quotations(episode: Episode) -> Iterator[Statement]:
    """The sentences that may be rules as they stand; failing those, the best of a turn that a model could word."""
    for place, (quote, alone) in enumerate(zip(episode.quotes, episode.alone, strict=True)):
        is_likely = alone >= _WORTH_A_CANDIDATE or (place == 0 and alone > 0 and episode.score >= _WORTH_A_CANDIDATE)
        if is_likely and (text := tidy(quote)):
            strength = max(alone, episode.score / 2)
            outright = alone >= STANDS_AS_A_RULE and bool(STANDING.search(quote))
            yield Statement(kind="rule", text=text, quote=quote, strength=strength, outright=outright)


def _rule(chosen: Chosen, statement: Statement, call_id: str | None) -> RuleExtraction:
    return RuleExtraction(
        session_id=chosen.episode.session_id,
        message_id=chosen.episode.message_id,
        kind="fact" if statement.kind == "pitfall" else statement.kind,
        text=statement.text,
        reasoning=statement.reasoning or _occasion(chosen.episode),
        quote=statement.quote,
        paths=list(statement.paths),
        strength=statement.strength,
        outright=statement.outright or (call_id is not None and chosen.episode.alone[0] >= _WORTH_A_CANDIDATE),
        tier="builtin" if call_id is None else "model",
        call_id=call_id,
    )


def _occasion(episode: Episode) -> str:
    return "Said on stopping the agent." if "stopped" in episode.lines else "Said during a session."
