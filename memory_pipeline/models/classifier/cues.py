"""Finds the cues of `cues.toml` in a sentence."""

import re
import tomllib
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import Literal

from memory_pipeline.text.words import is_unspaced

Voice = Literal["human", "reply", "agent"]


def cues(voice: Voice, text: str, words: list[str]) -> set[str]:
    """The names of the cues in `text`, whose tokens are `words`."""
    by_first_word, unspaced = _phrases(voice)
    marked = ["^", *words]
    found = {
        name
        for place, word in enumerate(marked)
        for phrase, name in by_first_word.get(word, ())
        if marked[place : place + len(phrase)] == phrase
    }
    if not text.isascii():
        found.update(name for phrase, name in unspaced if phrase in text)
    return found


@cache
def _phrases(voice: Voice) -> tuple[dict[str, list[tuple[list[str], str]]], list[tuple[str, str]]]:
    spaced, unspaced = defaultdict(list), []
    listed = tomllib.loads(files(__package__).joinpath("cues.toml").read_text(encoding="utf-8"))[voice]
    for name, phrases in listed.items():
        for phrase in re.split(r",\s*", phrases):
            if is_unspaced(phrase):
                unspaced.append((phrase, name))
            else:
                spaced[phrase.split()[0]].append((phrase.split(), name))
    return spaced, unspaced
