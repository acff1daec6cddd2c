"""The trained classifier: what it is made of, how it is stored, and how it scores a passage."""

import math
import os
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from pathlib import Path

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.mining.classifier.features import Features, message_features, sentence_features
from memory_pipeline.mining.classifier.units import Unit, units
from memory_pipeline.mining.tiers import Passage, Scores, Speaker

FOLDER_VARIABLE = "MEMORY_PIPELINE_CLASSIFIER"
SHIPPED = Path(__file__).parent / "trained"
WEIGHTS_FILE = "weights.json"
WEIGHT_UNIT = 0.001
NO_SENTENCE = -6.0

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
    unit_log_odds: list[float]
    """That each unit is the one that carries a rule or fact."""
    scores: Scores


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def expected_yield(passage: Passage, p_lasting: float) -> float:
    """What a hundred characters of this message are worth: a long one must be likelier than a short one to be sent."""
    return 100 * p_lasting / (len(passage.sent) + _OVERHEAD[passage.speaker])


# A message is sent with its context, so even the shortest costs something.
_OVERHEAD: dict[Speaker, int] = {"human": 60, "agent": 1000}


def read(model: SpeakerModel, passage: Passage) -> Reading:
    found = units(passage)
    unit_log_odds = [model.sentence.log_odds(sentence_features(passage, unit)) for unit in found]
    features = message_features(passage, found)
    signals = {name: linear.log_odds(features) for name, linear in model.message.items()}
    signals["sentence"] = max(unit_log_odds, default=NO_SENTENCE)
    p = {name: round(blend.probability(signals), 4) for name, blend in model.blends.items()}
    return Reading(passage, found, unit_log_odds, Scores(p_lasting=p["lasting"], p_correction=p.get("correction", 0.0)))


def classifier_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or SHIPPED)


@cache
def load_models(folder: Path) -> dict[Speaker, SpeakerModel]:
    try:
        return msgspec.json.decode((folder / WEIGHTS_FILE).read_bytes(), type=dict[Speaker, SpeakerModel])
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(
            f"Cannot read the classifier in {folder}: {error}. "
            f"Unset {FOLDER_VARIABLE}, or set it to a folder that scripts/train_classifier.py wrote."
        ) from error
