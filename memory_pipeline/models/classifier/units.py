"""Cuts a message into the units that are scored and quoted: sentences, and short lists with their lead-in."""

import re
from dataclasses import dataclass, replace

from memory_pipeline.models.classifier.cues import cues
from memory_pipeline.models.classifier.tokens import grams, is_foreign, tokens
from memory_pipeline.models.tiers import Passage, Speaker
from memory_pipeline.text.sentences import Sentence, sentences

LONGEST_QUOTE = 360
# Past this, a message is mostly something pasted or a long report, and the writer's own point is at either end.
_HEAD, _TAIL = 3000, 1500
_LONGEST_ITEM = 80
_STANDS_ALONE = re.compile(r"^(?:never|always|no|do ?n[o'’]?t)\b|[.。]$", re.IGNORECASE)


@dataclass(frozen=True)
class Unit:
    sentence: Sentence
    words: list[str]
    grams: set[str]
    cues: set[str]
    foreign: bool


def units(passage: Passage) -> list[Unit]:
    return [_unit(passage.speaker, sentence) for sentence in quotable(passage.text, passage.speaker)]


def quotable(text: str, speaker: Speaker) -> list[Sentence]:
    found = [s for s in sentences(text) if s.start < _HEAD or s.end > len(text) - _TAIL]
    return _with_lists_joined(text, found) if speaker == "human" else found


def _unit(speaker: Speaker, sentence: Sentence) -> Unit:
    text = sentence.text[: 2 * LONGEST_QUOTE]
    words = tokens(text)
    return Unit(
        sentence, words, set(grams(words)), cues(speaker, text, words), not text.isascii() and is_foreign(words)
    )


def _with_lists_joined(text: str, found: list[Sentence]) -> list[Sentence]:
    """Joins "Before each release:" and the few short steps under it, which mean nothing apart."""
    joined: list[Sentence] = []
    in_list = False
    for sentence in found:
        if (
            in_list
            and sentence.marker
            and len(sentence.text) <= _LONGEST_ITEM
            and not _STANDS_ALONE.search(sentence.text)
            and sentence.end - joined[-1].start <= LONGEST_QUOTE
        ):
            joined[-1] = replace(joined[-1], text=text[joined[-1].start : sentence.end], end=sentence.end)
        else:
            joined.append(sentence)
            in_list = sentence.text.rstrip("\\").endswith((":", "："))
    return joined
