"""Takes episodes to statements: a model's where it has answered, now or in an earlier run, else the best quotation."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

import msgspec

from memory_pipeline.miners.episodes import Chosen, within_allowance
from memory_pipeline.miners.grounding import Grounds, locate_quote
from memory_pipeline.models import tasks
from memory_pipeline.models.gateway import Answer, ask
from memory_pipeline.models.prompts import task_version
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.screening import FactCandidate, HumanCorrection, ModelResult
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import is_unspaced, one_line, shortened, terms

T = TypeVar("T")
E = TypeVar("E", bound=tasks.Entry)
Screened = TypeVar("Screened", HumanCorrection, FactCandidate)

_JEV = re.compile(r"(?<![a-z])(?:open)?jev(?![a-z])")
_UNLISTED, _PASSES_SCREEN = 0.03, 0.2
_LONGEST_STATEMENT = 400
# For a dry run: the share of episodes in which a model finds something, and the size of what it writes.
_USUAL_YIELD, _USUAL_STATEMENT = 0.1, 190


class Scores(msgspec.Struct, kw_only=True):
    """A screening model's answer."""

    p_lasting: float
    p_correction: float = 0.0


class Statement(msgspec.Struct, kw_only=True):
    kind: Literal["rule", "fact", "decision", "pitfall"]
    text: str
    reasoning: str = ""
    quote: str
    """Words that stand in the episode's message exactly."""
    paths: tuple[str, ...] = ()
    strength: float
    outright: bool = False
    """Whether a person stated it as a standing rule."""
    drawn_from: tuple[str, ...] = ()
    """Every message that it was worded from, so that forgetting any of them removes it."""


class Kept(NamedTuple, Generic[T]):
    value: T
    call_id: str | None


@dataclass
class Extraction:
    kept: list[Chosen]
    """The episodes that a model reads, or would if one were named."""
    screened: dict[tuple[str, str], Kept[Scores]]
    answered: list[tuple[Chosen, Kept[list[Statement]]]]
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def unanswered(self) -> list[Chosen]:
        answered = {chosen.key for chosen, _ in self.answered}
        return [chosen for chosen in self.kept if chosen.key not in answered]


def extract(context: StageContext, task: tasks.Task[tasks.Lesson], best_first: Sequence[Chosen]) -> Extraction:
    settings, outcome = context.settings, Outcome({"episodes": len(best_first), "failed": 0})
    screened, unscreened = _screen(context, task, best_first, outcome)

    def score(chosen: Chosen) -> float:
        return screened[chosen.key].value.p_lasting if chosen.key in screened else chosen.episode.score

    passed = (chosen for chosen in best_first if chosen.key not in screened or score(chosen) >= _PASSES_SCREEN)
    kept = within_allowance(context, sorted(passed, key=lambda chosen: -score(chosen)))
    outcome.counts["kept"] = len(kept)
    store = _Store(context, "extract", list[Statement], best_first)
    if (model := settings.extract_model or settings.model) and not settings.judge_only:
        grounds, named = Grounds(context.db), {chosen.name: chosen for chosen in best_first}
        # What the screen has yet to decide on is not paid for a second time in the meantime.
        wanted = [chosen for chosen in kept if chosen.key not in unscreened]
        waiting = store.ask(task, model, wanted, lambda one, answer: _statements(one, answer, named, grounds), outcome)
        if context.dry_run:
            for place, chosen in enumerate(chosen for chosen in wanted if chosen.key in waiting):
                store.answers[chosen.key] = Kept([_stand_in(chosen)] if place < _USUAL_YIELD * len(waiting) else [], "")
    answered = [(chosen, store.answers[chosen.key]) for chosen in best_first if chosen.key in store.answers]
    return Extraction(kept, screened, answered, outcome)


def mark_screened(rows: Sequence[Screened], extraction: Extraction) -> Iterator[tuple[Screened, Scores]]:
    """Sets which rows go on to a model. Yields those that a screening model has scored."""
    sent = {chosen.key: sum(map(len, chosen.episode.lines.values())) for chosen in extraction.kept}
    for row in rows:
        key = row.session_id, row.message_id
        row.kept, row.sent_chars = key in sent, min(row.chars, sent.get(key, 0))
        if screened := extraction.screened.get(key):
            row.tier, row.call_id = "model", screened.call_id
            yield row, screened.value


def _screen(
    context: StageContext, extracting: tasks.Task[tasks.Lesson], episodes: Sequence[Chosen], outcome: Outcome
) -> tuple[dict[tuple[str, str], Kept[Scores]], set[tuple[str, str]]]:
    """A screening model's scores, and the episodes that wait for one."""
    store, model = _Store(context, "screen", Scores, episodes), context.settings.screen_model
    if not model or context.settings.judge_only or extracting is tasks.EXTRACT_PITFALLS:
        return store.answers, set()
    task: tasks.Task[tasks.Screened]
    if extracting is tasks.EXTRACT_RULES:
        task = tasks.SCREEN_TURNS_JEV if _JEV.search(model) else tasks.SCREEN_TURNS
    else:
        task = tasks.SCREEN_REPLIES_JEV if _JEV.search(model) else tasks.SCREEN_REPLIES
    waiting = store.ask(task, model, episodes, lambda _, answer: _scores(answer.entries), outcome)
    return store.answers, set() if context.dry_run else waiting


def _scores(entries: list[tasks.Screened]) -> Scores:
    corrections = [entry.correction for entry in entries if isinstance(entry, tasks.ScreenedTurn)]
    return Scores(
        p_lasting=max((entry.lasting for entry in entries), default=_UNLISTED),
        p_correction=max(corrections, default=_UNLISTED),
    )


class _Store(Generic[T]):
    """One step's answers, kept per message: each stays until a newer model or prompt has given another."""

    def __init__(
        self, context: StageContext, step: Literal["screen", "extract"], kind: type[T], episodes: Sequence[Chosen]
    ) -> None:
        self._context, self._step = context, step
        stored = {(r.session_id, r.message_id): r for r in context.db.select(ModelResult, "WHERE step = ?", [step])}
        self._rows = {
            chosen.key: row
            for chosen in episodes
            if (row := stored.get(chosen.key)) and row.text_hash == content_id(chosen.message)
        }
        self.answers: dict[tuple[str, str], Kept[T]] = {
            key: Kept(msgspec.json.decode(row.answer, type=kind), row.call_id)
            for key, row in self._rows.items()
            if row.answer is not None
        }

    def ask(
        self,
        task: tasks.Task[E],
        model: str,
        episodes: Sequence[Chosen],
        read: Callable[[Chosen, Answer[E]], T],
        outcome: Outcome,
    ) -> set[tuple[str, str]]:
        """Asks about those that this model and prompt have not answered. Returns those that wait or have failed."""
        base = task_version(task.name, model)

        def version(chosen: Chosen) -> str:
            # A failure is worth another look when twice as many sessions have met it.
            return base + "+" * (chosen.episode.sessions.bit_length() - 1)

        asked = [c for c in episodes if c.key not in self._rows or self._rows[c.key].version != version(c)]
        answers = ask(self._context, task, model, [chosen.item for chosen in asked])
        for chosen, answer in zip(asked, answers, strict=True):
            row = self._rows.setdefault(chosen.key, self._new_row(chosen))
            if isinstance(answer, Answer):
                self.answers[chosen.key] = kept = Kept(read(chosen, answer), answer.call_id)
                row.state, row.error, row.version, row.call_id = "done", None, version(chosen), answer.call_id
                row.answer = msgspec.json.encode(kept.value).decode()
            else:
                row.state, row.error = ("failed", answer.detail) if answer.reason == "failed" else ("waiting", None)
        rows = [self._rows[chosen.key] for chosen in asked]
        self._context.db.upsert(rows)
        outcome.counts["failed"] += sum(row.state == "failed" for row in rows)
        outcome.waiting += sum(row.state != "done" for row in rows)
        return {(row.session_id, row.message_id) for row in rows if row.state != "done"}

    def _new_row(self, chosen: Chosen) -> ModelResult:
        session_id, message_id = chosen.key
        return ModelResult(
            step=self._step,
            session_id=session_id,
            message_id=message_id,
            text_hash=content_id(chosen.message),
            state="waiting",
        )


def _statements(
    chosen: Chosen, answer: Answer[tasks.Lesson], named: Mapping[str, Chosen], grounds: Grounds
) -> list[Statement]:
    """The entries that cite the episode, and that the episodes which they cite bear out."""
    found = {}
    for entry in answer.entries:
        cited = [named[name] for number in entry.n if (name := answer.names.get(number, "")) in named]
        evidence = [text for one in cited for text in (one.message, *one.episode.lines.values())]
        # A person's point must stand in their own words, so that nothing around them can pass for those.
        quotable = [one.message for one in cited] if chosen.episode.source == "turn" else evidence
        text = one_line(entry.text)
        is_quoted = any(locate_quote(entry.quote, source) for source in quotable)
        # Models do mistype numbers, so an episode in the statement's own script must have a word in common with it.
        own = " ".join(chosen.episode.lines.values())
        is_related = any(map(is_unspaced, own)) or locate_quote(entry.quote, own) or set(terms(text)) & set(terms(own))
        if is_quoted and is_related and 0 < len(text) <= _LONGEST_STATEMENT and not grounds.unfounded(text, evidence):
            found[text] = Statement(
                kind=_kind(entry, chosen),
                text=text,
                quote=locate_quote(entry.quote, chosen.message) or _closest(text, chosen.episode.quotes),
                paths=tuple(grounds.paths_named(text)),
                strength=entry.worth / 10,
                drawn_from=tuple(one.name for one in cited),
            )
    return list(found.values())


def _kind(entry: tasks.Lesson, chosen: Chosen) -> Literal["rule", "fact", "decision", "pitfall"]:
    """Only a person can make a rule: an agent may be repeating what a tool or a web page told it."""
    if chosen.episode.source == "failure":
        return "pitfall"
    return entry.kind if entry.kind == "decision" or (entry.kind, chosen.episode.source) == ("rule", "turn") else "fact"


def _closest(text: str, quotes: Sequence[str]) -> str:
    wanted = set(terms(text))
    return max(quotes, key=lambda quote: len(wanted.intersection(terms(quote))))


def _stand_in(chosen: Chosen) -> Statement:
    """A statement of the usual size, so that a dry run can count the rounds that would follow."""
    text = shortened(" ".join(chosen.episode.lines.values()), _USUAL_STATEMENT)
    kind: Literal["pitfall", "fact"] = "pitfall" if chosen.episode.source == "failure" else "fact"
    return Statement(kind=kind, text=text, quote=chosen.episode.quotes[0], strength=0.6)
