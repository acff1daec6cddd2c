"""What the models see of a sentence and of a message. Training and screening both come through here."""

from collections.abc import Iterable, Sequence
from math import sqrt

from memory_pipeline.mining.classifier.cues import cues
from memory_pipeline.mining.classifier.tokens import grams, tokens
from memory_pipeline.mining.classifier.units import Unit
from memory_pipeline.mining.tiers import Passage
from memory_pipeline.text.sentences import sentences

Features = dict[str, tuple[float, Iterable[str]]]
"""For each group of features, the value that they share and their names."""


def sentence_features(passage: Passage, unit: Unit) -> Features:
    text = unit.sentence.text
    shape = [
        f"words {_scale(len(unit.words))}",
        f"message {_scale(len(passage.text))}",
        f"marker {unit.sentence.marker[:1] if not unit.sentence.marker[:1].isdigit() else 1}",
        f"ends {text[-1] if text[-1] in '.?:!*|' else ''}",
        f"case {text[0].isupper()}",
    ]
    return {"word": _bag(grams(unit.words)), "cue": (1.0, unit.cues), "shape": (1.0, shape)}


def message_features(passage: Passage, units: Sequence[Unit]) -> Features:
    features: Features = {
        "word": _bag(gram for unit in units for gram in grams(unit.words)),
        "cue": _bag((cue for unit in units for cue in unit.cues), damping=0.5),
        "shape": (1.0, _shape(passage, units)),
    }
    if passage.speaker == "human":
        reply = [(s.text, tokens(s.text)) for s in sentences(passage.after[:240])[:3]]
        features |= {
            "opening": _bag(grams(units[0].words[:4]) if units else ()),
            "opening cue": (1.0, units[0].cues if units else ()),
            "reply": _bag(gram for _, words in reply for gram in grams(words)),
            "reply opening": _bag(grams(reply[0][1][:4]) if reply else ()),
            "reply cue": (1.0, {cue for text, words in reply for cue in cues("reply", text, words)}),
        }
    return features


def _shape(passage: Passage, units: Sequence[Unit]) -> list[str]:
    flags = {
        "opens session": passage.opens_session,
        "interrupted": passage.interrupted,
        "undone": passage.undone,
        "closes turn": passage.closes_turn,
        "was asked": "?" in passage.before[-200:],
        "asks": passage.text.rstrip().endswith(("?", "？")),
        "has code": "```" in passage.text,
        "has headings": any(unit.sentence.marker.startswith("#") for unit in units),
        "after edit": passage.activity.startswith("edited"),
        "refused": passage.via == "rejection",
        "mid turn": passage.via == "queued",
    }
    return [
        *(name for name, raised in flags.items() if raised),
        *(f"longer than {size}" for size in (15, 30, 60, 120, 240, 480, 960, 1920) if len(passage.text) > size),
        *(f"calls over {count}" for count in (0, 3, 10, 30) if passage.effort > count),
    ]


def _bag(names: Iterable[str], damping: float = 1.0) -> tuple[float, Iterable[str]]:
    """Each name once, scaled down as they grow in number so that length alone decides nothing."""
    distinct = set(names)
    return 1 / sqrt(len(distinct) + 3) ** damping, distinct


def _scale(count: int) -> int:
    return min(count.bit_length(), 12)
