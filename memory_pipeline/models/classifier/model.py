"""The trained classifier: what it is made of, how it is stored, and how it scores a passage."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.models.classifier.features import Features, is_foreign_message, message_features, sentence_features
from memory_pipeline.models.classifier.tokens import FOREIGN_LETTER
from memory_pipeline.models.classifier.tuned_encoder import TunedEncoder
from memory_pipeline.models.classifier.units import Unit, units
from memory_pipeline.models.tiers import Passage, Scores, Speaker
from memory_pipeline.text.ids import content_id

FOLDER_VARIABLE = "MEMORY_PIPELINE_CLASSIFIER"
SHIPPED = Path(__file__).parent / "trained"
WEIGHTS_FILE = "weights.json"
ENCODED = "lasting, with the encoder"
WEIGHT_UNIT = 0.001
_FEWEST_FOREIGN_LETTERS = 5
_NO_SENTENCE = -6.0
# The encoder costs as much as all the rest, so it does not see what the linear models are sure is nothing.
_LEAST_FOR_ENCODER = -4.5

STANDING_CUES = {"always", "never", "future", "remember", "prohibit", "custom", "repeated", "deliberate"}
_UNMISTAKABLE_CUES = {"always", "never", "future", "prohibit"}
_WITHOUT_CONTEXT = 0.55
_CUE_FAMILIES: dict[Speaker, dict[str, set[str]]] = {
    "human": {
        "standing": STANDING_CUES,
        "obliges": {"must", "prefer"},
        "way of working": {"process", "checks", "craft"},
    },
    "agent": {},
}

Signals = dict[str, float]
"""The log-odds that the parts of the classifier give one message."""


class Linear(msgspec.Struct):
    bias: float
    weights: dict[str, dict[str, int]]
    """By group and name, in whole WEIGHT_UNITs so that a sum does not depend on its order."""

    def log_odds(self, features: Features) -> float:
        return self.bias + WEIGHT_UNIT * sum(
            value * sum(map(self.weights[group].get, names, repeat(0)))
            for group, (value, names) in features.items()
            if group in self.weights
        )


class Blend(msgspec.Struct):
    """Turns signals into one calibrated probability."""

    bias: float
    weights: dict[str, float]

    def probability(self, signals: Signals) -> float:
        return sigmoid(self.bias + sum(weight * signals[name] for name, weight in self.weights.items()))


class SpeakerModel(msgspec.Struct):
    sentence: Linear
    message: dict[str, Linear]
    """For `lasting` and, on a person's turns, `correction`."""
    blends: dict[str, Blend]
    least_yield: float
    """A message is kept when its `expected_yield` reaches this."""


@dataclass(frozen=True)
class Reading:
    passage: Passage
    units: list[Unit]
    p_units: list[float]
    """The probability that each unit states a rule or fact."""
    scores: Scores


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def expected_yield(passage: Passage, p_lasting: float) -> float:
    """What a hundred characters of this message are worth: a long one must be likelier than a short one to be sent."""
    return 100 * p_lasting / (len(passage.sent) + _OVERHEAD[passage.speaker])


# A message is sent with its context, so even the shortest costs something.
_OVERHEAD: dict[Speaker, int] = {"human": 150, "agent": 400}


def unit_signals(passage: Passage, found: list[Unit], log_odds: list[float], scores: Scores) -> list[Signals]:
    p = min(max(scores.p_lasting, 0.001), 0.999)
    prose = sum(len(unit.sentence.text) for unit in found)
    of_message = {"message": math.log(p / (1 - p)), "length": min(2.0, math.log(max(1.0, prose / 200)))}
    best = max(log_odds, default=0.0)
    return [
        of_message
        | {"own": own, "behind the best": own - best}
        | {name: float(not unit.cues.isdisjoint(cues)) for name, cues in _CUE_FAMILIES[passage.speaker].items()}
        for unit, own in zip(found, log_odds, strict=True)
    ]


class Classifier:
    """One speaker's models."""

    def __init__(self, model: SpeakerModel, folder: Path) -> None:
        self.model = model
        self._folder = folder

    @classmethod
    def load(cls, speaker: Speaker) -> "Classifier":
        folder = Path(os.environ.get(FOLDER_VARIABLE) or SHIPPED)
        try:
            stored = msgspec.json.decode((folder / WEIGHTS_FILE).read_bytes(), type=dict[Speaker, msgspec.Raw])
            return cls(msgspec.json.decode(stored[speaker], type=SpeakerModel), folder)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(
                f"Cannot read the classifier in {folder}: {error}. "
                f"Unset {FOLDER_VARIABLE}, or set it to a folder that scripts/train_classifier.py wrote."
            ) from error

    @property
    def version(self) -> str:
        # The blends are fitted last, so they change with any retraining.
        return content_id(repr(self.model.blends), repr(self.model.least_yield))

    def read(self, passage: Passage) -> Reading:
        found = units(passage)
        return self.reading(passage, found, *self.signals(passage, found))

    def reading(self, passage: Passage, found: list[Unit], signals: Signals, unit_log_odds: list[float]) -> Reading:
        scores = self.scores(signals)
        per_unit = unit_signals(passage, found, unit_log_odds, scores)
        p_units = [self.model.blends["unit"].probability(each) for each in per_unit]
        if passage.speaker == "human":
            # Most long turns are pasted, so length counts against a sentence. It must not bury an unmistakable rule.
            for place, (unit, own) in enumerate(zip(found, unit_log_odds, strict=True)):
                if unit.cues & _UNMISTAKABLE_CUES:
                    p_units[place] = max(p_units[place], _WITHOUT_CONTEXT * sigmoid(own))
        return Reading(passage, found, p_units, scores)

    def signals(self, passage: Passage, found: list[Unit]) -> tuple[Signals, list[float]]:
        """The message's signals, and the log-odds that each of its units carries a rule or fact."""
        unit_log_odds = [self.model.sentence.log_odds(sentence_features(passage, unit)) for unit in found]
        features = message_features(passage, found)
        signals = {name: linear.log_odds(features) for name, linear in self.model.message.items()}
        signals["sentence"] = max(unit_log_odds, default=_NO_SENTENCE)
        promising = signals["lasting"] + signals["sentence"] > _LEAST_FOR_ENCODER
        if ENCODED in self.model.blends and promising and not is_foreign_message(found):
            signals["encoder"], encoded = self._encoder.log_odds(found, unit_log_odds)
            signals["encoder sentence"] = max(encoded.values(), default=_NO_SENTENCE)
            # A unit that did not fit in the excerpt is judged by how the others fared.
            shift = signals["encoder sentence"] - signals["sentence"] - 1
            unit_log_odds = [(own + encoded.get(place, own + shift)) / 2 for place, own in enumerate(unit_log_odds)]
        return signals, unit_log_odds

    def scores(self, signals: Signals) -> Scores:
        blends = self.model.blends
        lasting = blends[ENCODED if "encoder" in signals else "lasting"].probability(signals)
        correction = blends["correction"].probability(signals) if "correction" in blends else 0.0
        return Scores(p_lasting=round(lasting, 4), p_correction=round(correction, 4))

    def keeps(self, passage: Passage, scores: Scores) -> bool:
        # The classifier has seen too little of other scripts to rule a person's turn out.
        if passage.speaker == "human" and len(FOREIGN_LETTER.findall(passage.sent)) >= _FEWEST_FOREIGN_LETTERS:
            return True
        return expected_yield(passage, scores.p_lasting) >= self.model.least_yield

    @cached_property
    def _encoder(self) -> TunedEncoder:
        return TunedEncoder(self._folder)
