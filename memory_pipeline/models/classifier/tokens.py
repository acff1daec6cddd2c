"""Reduces text to its manner of speaking: words stay, while code, paths and numbers become placeholders."""

import re
from itertools import pairwise

_TOKEN = re.compile(
    r"""(?P<CODE>`[^`\n]{1,200}`)
      | (?P<INSTRUCTIONS>(?i:claude|agents|gemini)\.(?i:md))
      | (?P<URL>https?://\S+)
      | [\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]
      | (?P<PATH>[~.@]?/?[A-Za-z0-9_-]+(?:[./][A-Za-z0-9_*-]{2,})+|/[a-z][a-z-]+)
      | (?P<NAME>[A-Za-z][a-z0-9]+[A-Z][A-Za-z0-9]*|[A-Za-z0-9]+_[A-Za-z0-9_]+|--[a-z][a-z-]+)
      | (?P<NUMBER>[0-9][0-9a-f]*)
      | [^\W\d_\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+(?:['’][a-z]{1,2})?
      | [?!:,.;|{(=？。，：！] | [\U0001f300-\U0001faff]""",
    re.VERBOSE,
)
_NEGATED = "do does did is are was were should would could have has".split()
_SPELLED_OUT = {
    **{f"{verb}nt": (verb, "not") for verb in _NEGATED},
    "cant": ("can", "not"),
    "cannot": ("can", "not"),
    "wont": ("will", "not"),
    "youre": ("you", "are"),
    "im": ("i", "am"),
    "thats": ("that", "is"),
    "lets": ("let", "us"),
    "pls": ("please",),
    "u": ("you",),
    "？": ("?",),
    "。": (".",),
    "，": (",",),
    "：": (":",),
    "！": ("!",),
}
_ENDINGS = {"s": ["is"], "d": ["would"], "ll": ["will"], "re": ["are"], "ve": ["have"]}


def tokens(text: str) -> list[str]:
    """Lower-case words, upper-case placeholders and punctuation. Unspaced scripts give one token a character."""
    found: list[str] = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup:
            found.append(match.lastgroup)
        else:
            word, _, ending = match[0].lower().replace("’", "'").partition("'")
            found += _SPELLED_OUT.get(word + ending) or [word, *_ENDINGS.get(ending, ())]
    return found


def grams(text: str) -> list[str]:
    """Each token and each pair, the start of the text counting as a token."""
    words = tokens(text)
    return words + [f"{first} {second}" for first, second in pairwise(["^", *words])]
