"""The built-in Screen and Extract tiers, as a stage uses them."""

from memory_pipeline.mining.classifier import model
from memory_pipeline.mining.classifier.statements import statements
from memory_pipeline.mining.tiers import Passage, Scores, Speaker, Statement
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import is_unspaced

# Raise it when a change to the code here changes a score or a statement.
_CODE_VERSION = "1"
_LEAST_FROM_MODEL = 0.2
_SHORTEST_UNFAMILIAR = 8


class BuiltinTiers:
    def __init__(self, speaker: Speaker) -> None:
        models = model.load_models(model.classifier_folder())
        self._model = models[speaker]
        self.version = content_id(_CODE_VERSION, repr(self._model.blends), repr(self._model.least_yield))

    def read(self, passage: Passage) -> model.Reading:
        return model.read(self._model, passage)

    def keeps(self, passage: Passage, scores: Scores, *, by_model: bool) -> bool:
        if by_model:
            return scores.p_lasting >= _LEAST_FROM_MODEL
        # The classifier has seen too little of other scripts to rule a person's turn out.
        if passage.speaker == "human" and sum(map(is_unspaced, passage.sent)) >= _SHORTEST_UNFAMILIAR:
            return True
        return model.expected_yield(passage, scores.p_lasting) >= self._model.least_yield

    def extract(self, reading: model.Reading) -> list[Statement]:
        return statements(reading)
