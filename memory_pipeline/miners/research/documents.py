"""Finds the tracked document that already explains a subject."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from posixpath import basename, dirname, splitext

from memory_pipeline.miners.research.phrases import key_of
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.text.phrasing import is_plain
from memory_pipeline.text.words import STOP_WORDS

PROSE = (".md", ".mdx", ".rst", ".adoc")
# Agents are given instruction files anyway; the others tell of the past, the future or someone else's code.
_NOT_DOCUMENTATION = re.compile(
    r"(?i)(?:^|/)(?:\.[^/]+|node_modules|vendor(?:ed)?|third[_-]?party|external|pods|plans?|specs|proposals?|brainstorms?"
    r"|archived?|postmortems?|blog|drafts?|skills|prompts|claude[^/]*|testdata|fixtures|examples?"
    r"|tasks|i18n|locales?|versioned_docs)/"
    r"|(?:^|/)(?:agents|claude|gemini|skill|changelog|changes|history|news|release[_-]?notes|licen[cs]e|code_of_conduct"
    r"|todo|vision)\.[^/]*$|^security\.md$|(?:^|[/_-])(?:plans?|sprint|roadmap)[._-][^/]*$|\d{4}-\d\d-\d\d"
)
_HEADING = re.compile(r"(?m)^(?:(?:#{1,4}|={1,4}|title:) +(.{1,200})|(\w.{0,200})\n[=~-]{3,}\s*$)")
_CODE_BLOCK = re.compile(r"(?ms)^```.*?(?:^```|\Z)")
_MAX_DOCUMENTS, _SHORTLIST, _SAMPLE = 1000, 12, 100
_LEAST_MENTIONS, _MANY = 4, 4
_ANSWERS = 3.0
"""The score from which a document counts as an answer."""


class Document:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        headings = (marked or underlined for marked, underlined in _HEADING.findall(_CODE_BLOCK.sub("", text)))
        self.headings = [set(key_of(heading).split()) for heading in headings]
        self.name = set(key_of(splitext(basename(path))[0]).split())
        self.folder = set(key_of(basename(dirname(path))).split())
        self.title = self.name.union(*self.headings[:1])

    @cached_property
    def _lower(self) -> str:
        return self.text.lower()

    def mentions(self, key: str) -> int:
        return len(mention_pattern(key).findall(self._lower))

    def score(self, key: str, opened: float, code: Sequence[str]) -> float:
        """How well it covers a subject, given the share of investigations that opened it and where they ended up."""
        terms = set(key.split())
        # A section named "Stop" in a document on hooks is about the stop hook.
        sections = sum(bool(terms & heading) and terms <= heading | self.name for heading in self.headings)
        names_code = sum(basename(path) in self.text for path in code) / max(len(code), 1)
        mentions = self.mentions(key)
        half_its_name = len(terms & self.name) * 2 >= len(self.name - STOP_WORDS) and names_code >= 0.5
        if sections and (key.split()[-1] in self.name | self.folder or half_its_name):
            mentions = max(mentions, min(map(self.mentions, terms)))
        # Any document may use a single word often, so that word has to be the document's own subject.
        dwells_on_it = mentions >= _LEAST_MENTIONS and (len(terms) > 1 or terms <= self.name)
        was_the_answer = mentions and opened > 0.5 and names_code >= 0.5
        if not (dwells_on_it or was_the_answer):
            return min(mentions, _LEAST_MENTIONS) / _LEAST_MENTIONS
        # A front page mentions everything, and explains how to use it, not how it works.
        front_page = "/" not in self.path and not self.name & {"architectur", "design"}
        evidence = 2 * (terms <= self.title) + min(sections, 2) + 2 * opened + 2 * names_code
        return min(math.log2(mentions), 5) * 0.7 + evidence - 2 * front_page


class Library:
    def __init__(self, checkout: Checkout) -> None:
        paths = [path for path in checkout.tree.files if path.endswith(PROSE) and not _NOT_DOCUMENTATION.search(path)]
        shallowest = sorted(filter(is_plain, paths), key=lambda path: (path.count("/"), path))[:_MAX_DOCUMENTS]
        self.documents = {path: Document(path, text) for path in shallowest if (text := checkout.text(path))}
        self._headed: dict[str, Counter[str]] = defaultdict(Counter)
        for path, document in self.documents.items():
            for term in (term for heading in (document.name, *document.headings) for term in heading):
                self._headed[term][path] += 1

    def ranked(self, key: str, opened: dict[str, float], code: Sequence[str]) -> list[tuple[float, str]]:
        """Documents by how well they cover a subject, best first.

        `opened` gives the share of its investigations that read each file, and `code` is where they found the answer.
        """
        headed = sum((self._headed.get(term, Counter()) for term in key.split()), Counter[str]())
        shortlist = {path for path, _ in headed.most_common(_SHORTLIST)} | (opened.keys() & self.documents.keys())
        scores = {path: self.documents[path].score(key, opened.get(path, 0), code) for path in shortlist}
        # A name that many documents use is the domain's, and is explained only by one that is named after it.
        sampled = islice(self.documents.values(), _SAMPLE if max(scores.values(), default=0) >= _ANSWERS else 0)
        if sum(document.mentions(key) >= _LEAST_MENTIONS for document in sampled) > _MANY:
            scores = {
                path: s if set(key.split()) <= self.documents[path].title else s / 2 for path, s in scores.items()
            }
        return sorted(((score, path) for path, score in scores.items()), key=lambda pair: (-pair[0], pair[1]))


def best_answer(ranked: list[tuple[float, str]]) -> str | None:
    return ranked[0][1] if ranked and ranked[0][0] >= _ANSWERS else None


def mention_pattern(key: str) -> re.Pattern[str]:
    """Finds a phrase in lower-case text, with any ending and however its words are joined."""
    return re.compile(r"[a-z]{0,6}[ _-]?".join(map(re.escape, key.split())))
