"""The Extract tier, by a model."""

from collections.abc import Sequence
from functools import partial

from memory_pipeline.miners.model_tiers.asking import passage_item, tier_result, with_stand_ins
from memory_pipeline.miners.model_tiers.grounding import Grounds, locate_quote
from memory_pipeline.models import tasks
from memory_pipeline.models.gateway import ask
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.tiers import Done, Failed, Passage, Speaker, Statement, Waiting
from memory_pipeline.repo.names import names_in
from memory_pipeline.stage import StageContext
from memory_pipeline.text.words import one_line, shortened

OCCASION = "It came up"
_LONGEST_STATEMENT = 400
_USUAL_STATEMENT, _USUAL_QUOTE = 130, 110
_USUAL_YIELD: dict[Speaker, float] = {"human": 0.27, "agent": 0.35}
"""The share of kept passages in which a model finds something."""


class ModelExtract:
    def __init__(self, context: StageContext, model: str, speaker: Speaker) -> None:
        self._context, self._model, self._speaker = context, model, speaker
        self._task: tasks.Task[tasks.Found] = tasks.EXTRACT_RULES if speaker == "human" else tasks.EXTRACT_FACTS
        self.version = task_version(self._task.name, model)

    def __call__(self, passages: Sequence[Passage]) -> list[Done[list[Statement]] | Waiting | Failed]:
        answers = ask(self._context, self._task, self._model, [passage_item(passage) for passage in passages])
        grounds = Grounds(self._context.db)
        results = [
            tier_result(answer, partial(statements, grounds, passage))
            for passage, answer in zip(passages, answers, strict=True)
        ]
        if self._context.dry_run:
            yielding = len(passages) * _USUAL_YIELD[self._speaker]
            return with_stand_ins(results, lambda place: [_stand_in(passages[place])] if place < yielding else [])
        return results


def statements(grounds: Grounds, passage: Passage, entries: Sequence[tasks.Found]) -> list[Statement]:
    """The entries that the passage bears out."""
    from_person = passage.speaker == "human"
    evidence = (passage.text, passage.before, passage.after, passage.activity, *passage.paths)
    found = []
    for entry in entries:
        text, why = one_line(entry.text), one_line(entry.why)
        # Looked up in the passage alone, so that nothing in its context can pass for the person's word.
        quote = locate_quote(entry.quote, passage.text)
        if quote and 0 < len(text) <= _LONGEST_STATEMENT and not grounds.unfounded(text, evidence):
            # A fact about a command or a tool holds everywhere, whichever files the agent had open.
            about_code = not from_person and bool(names_in(text))
            found.append(
                Statement(
                    kind="fact" if entry.kind == "rule" and not from_person else entry.kind,
                    text=text,
                    reasoning=why if why and not grounds.unfounded(why, evidence) else _occasion(passage),
                    quote=quote,
                    paths=tuple(grounds.paths_named(text)) or (passage.paths[:3] if about_code else ()),
                    strength=entry.worth / 10,
                    outright=isinstance(entry, tasks.FoundInTurn) and entry.standing,
                )
            )
    return found


def _occasion(passage: Passage) -> str:
    """For a statement that comes with no reason."""
    return f"{OCCASION} after the agent had {passage.activity}." if passage.activity else f"{OCCASION} in passing."


def _stand_in(passage: Passage) -> Statement:
    """A statement of the usual size."""
    return Statement(
        kind="rule" if passage.speaker == "human" else "fact",
        text=shortened(f"{passage.text} {passage.after}", _USUAL_STATEMENT),
        reasoning=_occasion(passage),
        quote=passage.text[:_USUAL_QUOTE],
        strength=0.6,
        outright=passage.speaker == "human",
    )
