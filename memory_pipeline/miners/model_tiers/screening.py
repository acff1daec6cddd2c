"""The Screen tier, by Jev or by a chat model."""

import re
from collections.abc import Sequence

from memory_pipeline.miners.model_tiers.asking import passage_item, tier_result, with_stand_ins
from memory_pipeline.models import tasks
from memory_pipeline.models.gateway import ask
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.tiers import Done, Failed, Passage, Scores, Speaker, Waiting
from memory_pipeline.stage import StageContext

_JEV = re.compile(r"(?<![a-z])(?:open)?jev(?![a-z])")
_UNLISTED = 0.03
"""For a passage that the reply leaves out, as it is told to under 0.1."""
_USUALLY_PASSED: dict[Speaker, float] = {"human": 0.3, "agent": 0.2}


class ModelScreen:
    def __init__(self, context: StageContext, model: str, speaker: Speaker) -> None:
        self._context, self._model, self._speaker = context, model, speaker
        self._task: tasks.Task[tasks.Screened]
        if _JEV.search(model):
            self._task = tasks.SCREEN_TURNS_JEV if speaker == "human" else tasks.SCREEN_REPLIES_JEV
        else:
            self._task = tasks.SCREEN_TURNS if speaker == "human" else tasks.SCREEN_REPLIES
        self.version = task_version(self._task.name, self._model)

    def __call__(self, passages: Sequence[Passage]) -> list[Done[Scores] | Waiting | Failed]:
        answers = ask(self._context, self._task, self._model, [passage_item(passage) for passage in passages])
        results = [tier_result(answer, _scores) for answer in answers]
        if self._context.dry_run:
            passing = len(passages) * _USUALLY_PASSED[self._speaker]
            return with_stand_ins(results, lambda place: Scores(p_lasting=0.5 if place < passing else _UNLISTED))
        return results


def _scores(entries: list[tasks.Screened]) -> Scores:
    corrections = [entry.correction for entry in entries if isinstance(entry, tasks.ScreenedTurn)]
    return Scores(
        p_lasting=max((entry.lasting for entry in entries), default=_UNLISTED),
        p_correction=max(corrections, default=_UNLISTED),
    )
