"""The noun phrases that may name what a request is about."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from memory_pipeline.text.words import STOP_WORDS, stem, words

_TOKEN = re.compile(r"[\w.~@*-]*/[\w./~@*-]*|[\w-]+(?:\.\w+)+|(?P<word>[A-Za-z][A-Za-z0-9_-]+)|[^\s`*]")


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


# The words of asking and of programming at large, which name no subject.
_EMPTY = _stems(
    """across add affect already analyse analysis analyze answer anything app application approach architecture area
    around assumption audit available based behavior behaviour between bug call case change check class code
    codebase come complete comprehensive constant contain content convention correctly create current currently
    decide deep define definition describe detail determine different directly directory document during end
    entire especially etc every everything exact exactly examine example exist existing exists exploration explore
    feature field figure file find fire first fix flow focus folder follow full fully function general give given
    good handle handling happen help identify implement implementation important include info information
    infrastructure inside inspect instead interact investigate investigation involve issue itself keep key know
    layout learn level line list live locate location logic look main many map mechanism method module monorepo
    move name new note number occur open organize overall overview package part particularly pass path pattern per
    pick place plan point problem project properly provide purpose question quick reach read reference related
    relevant repo report repository research return review run scope search see send sent set setup show side
    signature similar site source specific specifically start struct structure summarize summary support system
    take task tell thorough thoroughly thoroughness three through tool trace trigger try two type under understand
    usage use used user uses using value variable verify via vs way within without work write written"""
)
_VAGUE_ALONE = _stems(
    """api branch card claude cli command commit component config configuration context core data doc documentation
    error event flag guide helper input interface internal lib message model object option output page result root
    script server service src state test tool util"""
)
_JOINT = re.compile(r"[a-z][A-Z]|_")
_MAX_TERMS, _MAX_PHRASES, _MAX_LETTERS = 3, 40, 40
TITLE, LEAD, DETAIL = 3, 2, 1


@lru_cache(maxsize=50_000)
def key_of(phrase: str) -> str:
    """Equal for spellings of one phrase, such as `SessionState` and "session states"."""
    return " ".join(map(stem, words(phrase)))


def prominent_phrases(title: str, lead: str, details: Sequence[str]) -> dict[str, int]:
    """Each phrase as first written, with a weight that grows with every place that it stands in."""
    weights: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for text, weight in ((title, TITLE), (lead, LEAD), *((detail, DETAIL) for detail in details)):
        for key, phrase in {key_of(phrase): phrase for phrase in _phrases(text)}.items():
            weights[key] += weight
            spelling.setdefault(key, phrase)
    return {spelling[key]: weight for key, weight in weights.most_common(_MAX_PHRASES)}


def _phrases(text: str) -> Iterator[str]:
    """Every two or three neighbouring words of a noun group, and a single word where it says it all."""
    tokens = (token["word"] or "" for token in _TOKEN.finditer(text))
    for names_something, group in groupby(tokens, _names_something):
        run = list(group) if names_something else []
        telling = [word for word in run if key_of(word) not in _VAGUE_ALONE]
        for end, word in enumerate(run, 1):
            for start in range(max(0, end - _MAX_TERMS), end):
                phrase = " ".join(run[start:end])
                is_whole = end - start > 1 or telling == [word] or is_identifier(word)
                if is_whole and key_of(phrase).count(" ") < _MAX_TERMS and not word.endswith("ed"):
                    yield phrase


def is_identifier(phrase: str) -> bool:
    return " " not in phrase and bool(_JOINT.search(phrase))


def _names_something(word: str) -> bool:
    is_empty = word.lower() in STOP_WORDS or key_of(word) in _EMPTY or word.endswith(("ally", "tly", "ely"))
    return 0 < len(word) <= _MAX_LETTERS and not is_empty
