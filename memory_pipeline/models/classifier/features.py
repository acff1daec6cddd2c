"""What the models see of a sentence and of a message. Training and screening both come through here."""

from collections.abc import Iterable, Sequence
from math import sqrt

from memory_pipeline.models.classifier.cues import cues
from memory_pipeline.models.classifier.tokens import grams, tokens
from memory_pipeline.models.classifier.units import Unit
from memory_pipeline.models.tiers import Passage
from memory_pipeline.text.sentences import sentences

Features = dict[str, tuple[float, Iterable[str]]]
"""For each group of features, the value that they share and their names."""


_NAMES = {"CODE", "NAME", "PATH"}
_PERSONS = {"i", "we", "you", "us", "our", "my", "please"}


def sentence_features(passage: Passage, unit: Unit) -> Features:
    text, marker = unit.sentence.text, unit.sentence.marker[:1]
    shape = [
        f"words {_scale(len(unit.words))}",
        f"message {_scale(len(passage.text))}",
        f"marker {1 if marker.isdigit() else marker}",
        f"ends {text[-1] if text[-1] in '.?:!*|' else ''}",
        f"case {text[0].isupper()}",
    ]
    features: Features = {"word": _bag(unit.grams), "cue": (1.0, unit.cues), "shape": (1.0, shape)}
    return as_foreign(features) if unit.foreign else features


def message_features(passage: Passage, units: Sequence[Unit]) -> Features:
    features: Features = {
        "word": _bag(set().union(*(unit.grams for unit in units))),
        "cue": _bag(set().union(*(unit.cues for unit in units)), damping=0.5),
        "shape": (1.0, _shape(passage, units)),
    }
    if passage.speaker == "human":
        reply = [(s.text, tokens(s.text)) for s in sentences(passage.after[:240])[:3]]
        ends = [*units[:2], *units[-1:]]
        features |= {
            "style": (1.0, _style(passage.text, units)),
            "opening": _bag(grams(units[0].words[:4]) if units else ()),
            "opening cue": (1.0, units[0].cues if units else ()),
            "asked or told": (1.0, {f"{cue} {unit.words[-1:] == ['?']}" for unit in ends for cue in unit.cues}),
            "before": _bag(tokens(passage.before[-160:])),
            "reply": _bag(gram for _, words in reply for gram in grams(words)),
            "reply opening": _bag(grams(reply[0][1][:4]) if reply else ()),
            "reply cue": (1.0, {cue for text, words in reply for cue in cues("reply", text, words)}),
        }
    return as_foreign(features) if is_foreign_message(units) else features


def is_foreign_message(units: Sequence[Unit]) -> bool:
    return 2 * sum(unit.foreign for unit in units) >= len(units) > 0


def as_foreign(features: Features) -> Features:
    """Where the words are unknown, the cues have to do their work too, so they get weights of their own."""
    return {f"foreign {group}" if group.endswith("cue") else group: found for group, found in features.items()}


def _style(text: str, units: Sequence[Unit]) -> list[str]:
    """Mostly tells what a person typed from a review, a plan or a log that they pasted."""
    words = [word for unit in units for word in unit.words]
    names = sum(word in _NAMES for word in words) / (len(words) + 1)
    persons = sum(word in _PERSONS for word in words) / (len(words) + 1)
    flags = {
        "typeset": "—" in text or "→" in text,
        "bold": "**" in text,
        "indented": "\n  " in text,
        "lower case": text[:1].islower(),
        "formal": text[:1].isupper() and text.rstrip().endswith("."),
        "all capitalised": len(units) > 2 and not any(unit.sentence.text[0].islower() for unit in units),
        "impersonal": not persons and len(words) > 25,
        "barely personal": persons < 0.015 and len(words) > 40,
        "personal": persons > 0.06,
        "only questions": all(unit.words[-1:] == ["?"] for unit in units),
        "no question": "?" not in text and "？" not in text,
    }
    return [*_raised(flags), *(f"names over {share}" for share in (0, 0.05, 0.12) if names > share)]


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
    # In bytes, since a character of an unspaced script says as much as three letters.
    length = len(passage.text.encode(errors="replace"))
    return [
        *_raised(flags),
        *(f"longer than {size}" for size in (15, 30, 60, 120, 240, 480, 960, 1920) if length > size),
        *(f"reply over {size}" for size in (0, 200, 600, 1500) if len(passage.after) > size),
        *(f"calls over {count}" for count in (0, 3, 10, 30) if passage.effort > count),
    ]


def _raised(flags: dict[str, bool]) -> list[str]:
    return [name for name, raised in flags.items() if raised]


def _bag(names: Iterable[str], damping: float = 1.0) -> tuple[float, Iterable[str]]:
    """Each name once, scaled down as they grow in number so that length alone decides nothing."""
    distinct = set(names)
    return 1 / sqrt(len(distinct) + 3) ** damping, distinct


def _scale(count: int) -> int:
    return min(count.bit_length(), 12)
