"""The model tier that the settings name for each job, or None. Nothing heavy loads unless one is named."""

from typing import TYPE_CHECKING

from memory_pipeline.stage import StageContext

if TYPE_CHECKING:
    from memory_pipeline.memories.judging import Judge
    from memory_pipeline.miners.research.tier import Researcher
    from memory_pipeline.models.tiers import Extract, Screen, Speaker


def screen_for(context: StageContext, speaker: "Speaker") -> "Screen | None":
    if not (model := context.settings.screen_model) or context.settings.judge_only:
        return None
    from memory_pipeline.miners.model_tiers.screening import ModelScreen

    return ModelScreen(context, model, speaker)


def extract_for(context: StageContext, speaker: "Speaker") -> "Extract | None":
    if not (model := context.settings.extract_model or context.settings.model) or context.settings.judge_only:
        return None
    from memory_pipeline.miners.model_tiers.extraction import ModelExtract

    return ModelExtract(context, model, speaker)


def researcher_for(context: StageContext) -> "Researcher | None":
    if not (model := context.settings.model) or context.settings.judge_only:
        return None
    from memory_pipeline.miners.model_tiers.documents import ModelResearcher

    return ModelResearcher(context, model)


def judge_for(context: StageContext) -> "Judge | None":
    if not (model := context.settings.model):
        return None
    from memory_pipeline.memories.model_judge import ModelJudge

    return ModelJudge(context, model)
