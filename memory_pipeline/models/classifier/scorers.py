"""The shipped logistic regressions. `scripts/train_classifier.py` fits them on the features that the miners give."""

import math
import os
from collections.abc import Collection, Iterable
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Literal

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.text.ids import content_id

FOLDER_VARIABLE = "MEMORY_PIPELINE_CLASSIFIER"
WEIGHTS_FILE = "weights.json"
WEIGHT_UNIT = 0.001

Question = Literal["lasting", "correction", "rule", "finding", "failure"]
"""Whether a turn holds something lasting, or corrects the agent; whether a sentence is a rule that reads well alone;
and whether an agent's words, or a failure, hold a lesson."""
Features = dict[str, tuple[float, Collection[str]]]
"""For each group of features, the value that they share and their names."""


class Scorer(msgspec.Struct):
    bias: float
    weights: dict[str, dict[str, int]]
    """By group and name, in whole WEIGHT_UNITs so that a sum does not depend on its order."""

    def probability(self, features: Features) -> float:
        total = sum(
            value * sum(map(self.weights[group].get, names, repeat(0)))
            for group, (value, names) in features.items()
            if group in self.weights
        )
        return round(0.5 + 0.5 * math.tanh((self.bias + WEIGHT_UNIT * total) / 2), 4)


def bag(names: Iterable[str], weight: float = 1.0) -> tuple[float, Collection[str]]:
    """Each name once, scaled down as they grow in number so that length alone decides nothing."""
    distinct = set(names)
    return weight / math.sqrt(len(distinct) + 3), distinct


def scorer(question: Question) -> Scorer:
    return _read(_folder())[1][question]


def weights_version() -> str:
    return _read(_folder())[0]


def _folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or Path(__file__).parent)


@cache
def _read(folder: Path) -> tuple[str, dict[Question, Scorer]]:
    try:
        text = (folder / WEIGHTS_FILE).read_text(encoding="utf-8")
        return content_id(text), msgspec.json.decode(text, type=dict[Question, Scorer])
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(
            f"Cannot read the classifier in {folder}: {error}. "
            f"Unset {FOLDER_VARIABLE}, or set it to a folder that scripts/train_classifier.py wrote."
        ) from error
