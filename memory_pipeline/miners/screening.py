"""Takes one speaker's messages through the Screen and Extract tiers.

The built-in tiers see every message of a new or changed session. A model's answers, from this run or an earlier one,
then take the place of theirs, message by message.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memory_pipeline.miners.model_results import model_answers
from memory_pipeline.miners.model_tiers.factories import extract_for, screen_for
from memory_pipeline.miners.passages import load_passages
from memory_pipeline.models.classifier.model import Classifier
from memory_pipeline.models.classifier.statements import statements
from memory_pipeline.models.tiers import Done, Extract, Passage, Scores, Screen, Speaker, Statement
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Tier
from memory_pipeline.store.tables.screening import ModelResult
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import one_line

_LEAST_FROM_MODEL = 0.2
# For each session. A long session mostly repeats its findings, and would cost many times a short one.
_AGENT_MESSAGES_SENT = 5
_SESSIONS_AT_ONCE = 100
REDONE = "session_id IN (SELECT unnest(?)) OR session_id NOT IN (SELECT session_id FROM sessions)"
"""The rows that a stage replaces, given the sessions that it has just read."""


@dataclass(frozen=True, kw_only=True)
class Screened:
    passage: Passage
    scores: Done[Scores]
    screen_tier: Tier
    kept: bool
    statements: Done[list[Statement]]
    extract_tier: Tier

    @property
    def sent_chars(self) -> int:
        return len(self.passage.sent) if self.kept else 0


def screen_and_extract(
    context: StageContext, stage: str, speaker: Speaker, store: Callable[[list[str], list[Screened]], None]
) -> Outcome:
    """Hands `store` the sessions that were read and their results. A session stays pending while a message waits."""
    classifier = Classifier.load(speaker)
    screen, extract = screen_for(context, speaker), extract_for(context, speaker)
    version = content_id(classifier.version, screen.version if screen else "", extract.version if extract else "")
    pending = context.pending_sessions(stage, version)
    # A model gets the best candidates of all the sessions first, so with one they make a single batch.
    size = len(pending) + 1 if screen or extract else _SESSIONS_AT_ONCE
    outcome = Outcome({"screened": 0, "kept": 0, "failed": 0})
    # With nothing pending, one empty batch still clears the rows of sessions that are gone.
    for start in range(0, len(pending) or 1, size):
        session_ids = pending[start : start + size]
        passages = load_passages(context.db, session_ids, speaker)
        results, still_open = _through_tiers(context.db, passages, classifier, screen, extract)
        unfinished = {row.session_id for row in still_open}
        with context.finishing(stage, [s for s in session_ids if s not in unfinished], version):
            store(session_ids, results)
        outcome.counts["screened"] += len(results)
        outcome.counts["kept"] += sum(result.kept for result in results)
        outcome.counts["failed"] += sum(row.state == "failed" for row in still_open)
        outcome.waiting += len(still_open)
        context.progress(f"Screening {speaker} messages", start + len(session_ids), len(pending))
    return outcome


def _through_tiers(
    db: Database, passages: list[Passage], classifier: Classifier, screen: Screen | None, extract: Extract | None
) -> tuple[list[Screened], list[ModelResult]]:
    """Each passage's result, and the model's results that wait or have failed."""
    scores: dict[tuple[str, str], Done[Scores]] = {}
    quotations: dict[tuple[str, str], list[Statement]] = {}
    for passage in passages:
        reading = classifier.read(passage)
        scores[passage.key], quotations[passage.key] = Done(reading.scores), statements(reading)

    def best_first(candidates: Sequence[Passage]) -> list[Passage]:
        return sorted(candidates, key=lambda passage: -scores[passage.key].value.p_lasting)

    screened = model_answers(db, "screen", Scores, screen, passages, best_first(passages))
    scores |= screened.latest
    kept = {p.key for p in passages if p.key not in screened.latest and classifier.keeps(p, scores[p.key].value)}
    kept |= {key for key, answer in screened.latest.items() if answer.value.p_lasting >= _LEAST_FROM_MODEL}
    # What the screen has yet to decide on is not paid for a second time in the meantime.
    ready = kept - {(row.session_id, row.message_id) for row in screened.open}
    wanted, passed_over = _within_allowance(best_first([passage for passage in passages if passage.key in ready]))
    extracted = model_answers(db, "extract", list[Statement], extract, passages, wanted)
    # Bare quotations from a session's lesser messages would only dilute what a model made of its best.
    answered_sessions = {session_id for session_id, _ in extracted.latest}
    quotations |= {passage.key: [] for passage in passed_over if passage.session_id in answered_sessions}

    results = []
    for passage in passages:
        key = passage.key
        found = extracted.latest.get(key) or Done(quotations[key] if key in kept else [])
        results.append(
            Screened(
                passage=passage,
                scores=scores[key],
                screen_tier="model" if key in screened.latest else "builtin",
                kept=key in kept,
                statements=Done(_checked(found.value, passage), found.call_id),
                extract_tier="model" if key in extracted.latest else "builtin",
            )
        )
    return results, screened.open + extracted.open


def _within_allowance(best_first: Sequence[Passage]) -> tuple[list[Passage], list[Passage]]:
    """The passages that a model is paid to read, and the rest. A person's kept turns are all read."""
    sent: Counter[str] = Counter()
    wanted: list[Passage] = []
    passed_over: list[Passage] = []
    for passage in best_first:
        sent[passage.session_id] += passage.speaker == "agent"
        (wanted if sent[passage.session_id] <= _AGENT_MESSAGES_SENT else passed_over).append(passage)
    return wanted, passed_over


def _checked(found: list[Statement], passage: Passage) -> list[Statement]:
    """The statements that the passage bears out, once each."""
    checked: dict[str, Statement] = {}
    for statement in found:
        text = one_line(statement.text)
        if text and statement.quote.strip() and statement.quote in passage.text:
            checked.setdefault(text, replace(statement, text=text))
    return list(checked.values())
