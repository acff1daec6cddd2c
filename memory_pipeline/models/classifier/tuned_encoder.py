"""A three-layer encoder, fine-tuned to tell a lasting rule from a one-off request. It ships in the package."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memory_pipeline.models.classifier.units import Unit

MODEL_FILE, VOCABULARY_FILE = "encoder.onnx", "vocabulary.txt"
SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
_UNKNOWN, _START, _END = 1, 2, 3
_MOST_TOKENS, _MOST_PER_UNIT = 64, 48
# The first sentence shows who is speaking: a person, or a review that they pasted.
_OPENING_BONUS = 2.0


@dataclass(frozen=True)
class Excerpt:
    ids: list[int]
    spans: dict[int, slice]
    """Where the tokens of each unit that it holds are, by the unit's place in its message."""


def excerpt(units: Sequence[Unit], log_odds: Sequence[float], vocabulary: dict[str, int]) -> Excerpt:
    """The likeliest units that fit, in their own order."""
    chosen, room = [], _MOST_TOKENS
    for place in sorted(range(len(units)), key=lambda place: -log_odds[place] - _OPENING_BONUS * (place == 0)):
        if 0 < (size := min(len(units[place].words), _MOST_PER_UNIT)) <= room:
            chosen.append(place)
            room -= size
    ids, spans = [_START], {}
    for place in sorted(chosen):
        added = [vocabulary.get(word, _UNKNOWN) for word in units[place].words[:_MOST_PER_UNIT]]
        spans[place] = slice(len(ids), len(ids) + len(added))
        ids += added
    return Excerpt([*ids, _END], spans)


class TunedEncoder:
    def __init__(self, folder: Path) -> None:
        from memory_pipeline.text.encoder import onnx_session

        words = (folder / VOCABULARY_FILE).read_text(encoding="utf-8").split()
        self._vocabulary = {word: place for place, word in enumerate(words)}
        self._session = onnx_session(folder / MODEL_FILE)

    def log_odds(self, units: Sequence[Unit], unit_log_odds: Sequence[float]) -> tuple[float, dict[int, float]]:
        """That the turn holds something lasting, and that each unit that was read is the one that says it."""
        import numpy as np

        read = excerpt(units, unit_log_odds, self._vocabulary)
        # One turn at a time: a quantised model scales by its batch, so a batch would make a score depend on others.
        per_token = self._session.run(None, {"ids": np.array([read.ids], dtype=np.int64)})[0][0]
        return float(per_token[:, 0].mean()), {
            place: float(per_token[at, 1].mean()) for place, at in read.spans.items()
        }
