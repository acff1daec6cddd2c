"""Splits text into the terms by which two texts are compared. Hooks import this, so it loads nothing but `re`."""

import re
from functools import lru_cache  # Loaded by `re` already.

_WORDS_KEPT = 50_000
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Compiled on first use: its ranges take milliseconds, and most text is ASCII.
_RUN = f"[{_UNSPACED}]+|[^\\W_{_UNSPACED}]+"
_ASCII_RUN = re.compile("[A-Za-z0-9]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDING = re.compile(r"(?<=\w\w\w)(?:ations?|ings?|ied|ies|ed|es|(?<![su])s|e|y)$")

_COMMON = """
    a about actually after again all also am an and any are as at be because been before being both but by can could
    d did didn do does doesn don each else for from get go going had has have he her here him his how i if in into
    is isn it its just let lets like ll m make may maybe me might more most much must my need needs no not now of
    off ok okay on once one only or other our out over please re really s same she should shouldn so some still such
    sure t than that the their them then there these they thing things think this those to too up us ve very want
    was we well were what when where whether which while who why will with won would yeah yes yet you your"""
STOP_WORDS = frozenset(_COMMON.split())


def is_unspaced(text: str) -> bool:
    """Whether `text` starts in Chinese, Japanese or Korean script."""
    return "\u3040" <= text[:1] <= "\u9fff" or "\uac00" <= text[:1] <= "\ud7af"


def words(text: str) -> list[str]:
    """Lower-case words, with identifiers split at their humps and unspaced scripts in overlapping pairs."""
    return [word for run in _runs(text) for word in _words_of_run(run)]


@lru_cache(maxsize=_WORDS_KEPT)
def stem(word: str) -> str:
    """Strips common English endings: commits, committed and committing all give the same."""
    stripped = _ENDING.sub("", word)
    return stripped[:-1] if len(stripped) > 3 and stripped[-1] == stripped[-2] else stripped


def terms(text: str) -> list[str]:
    """The stems of the words that carry the subject."""
    return [term for run in _runs(text) for term in _terms_of_run(run)]


def _runs(text: str) -> list[str]:
    return _ASCII_RUN.findall(text) if text.isascii() else re.findall(_RUN, text)


@lru_cache(maxsize=_WORDS_KEPT)
def _words_of_run(run: str) -> list[str]:
    if is_unspaced(run):
        return [run[start : start + 2] for start in range(max(1, len(run) - 1))]
    return _HUMP.sub(" ", run).lower().split()


@lru_cache(maxsize=_WORDS_KEPT)
def _terms_of_run(run: str) -> list[str]:
    return [stem(word) for word in _words_of_run(run) if word not in STOP_WORDS]


def one_line(text: str) -> str:
    return " ".join(text.split())


def cut_middle(text: str, limit: int) -> str:
    """At most `limit` characters. The middle goes, since people put the point first or last."""
    if len(text) <= limit:
        return text
    gap = " […] "
    tail = (limit - len(gap)) // 2
    return text[: limit - len(gap) - tail] + gap + text[len(text) - tail :]


def shortened(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    return cut_middle(one_line(text), limit)
