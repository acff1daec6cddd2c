"""Whether something is already said in nearly the same words. Hooks import this, so it loads little."""

from collections.abc import Iterator, Sequence

from memory_pipeline.repo.loading import loaded_by_any
from memory_pipeline.repo.worktree import read_text
from memory_pipeline.text.words import STOP_WORDS, stem, words

_SAME_TERMS = 0.8
_LATEST_WITH_A_TERM = 50
_SHARE_OF_WORDS = 0.85
_SPAN = 1.6
"""How much longer than the memory a passage may be and still count as saying it."""


class Instructions:
    """The instruction files as they stand now. `known` pairs each file that a run found with its region."""

    def __init__(self, root: str, known: Sequence[tuple[str, str]]) -> None:
        self._root, self._known = root, known
        self._texts: dict[str, str] = {}

    def say(self, memory: str, region: str) -> bool:
        """Whether a file that is loaded in the memory's region holds nearly all of its words, in its order."""
        texts = [text for path in loaded_by_any(region, self._known) if (text := self._text(path))]
        wanted = [stem(word) for word in words(memory) if word not in STOP_WORDS] if texts else []
        return any(_holds(text, wanted, int(_SPAN * len(memory))) for text in texts)

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = (read_text(self._root, path) or "").lower()
        return self._texts[path]


def near_twins(term_sets: Sequence[frozenset[str]]) -> Iterator[list[int]]:
    """For each line, given as its terms, the earlier lines that have nearly the same ones."""
    by_term: dict[str, list[int]] = {term: [] for own in term_sets for term in own}
    for index, own in enumerate(term_sets):
        # Near twins share one of any few of their terms, so only the least used need be looked up.
        rarest = sorted(own, key=lambda term: (len(by_term[term]), term))[: len(own) // 5 + 2]
        earlier = (other for term in rarest for other in by_term[term][-_LATEST_WITH_A_TERM:])
        yield [other for other in earlier if len(own & term_sets[other]) >= _SAME_TERMS * len(own | term_sets[other])]
        for term in own:
            by_term[term].append(index)


def _holds(text: str, wanted: list[str], span: int) -> bool:
    # Substring searches only: splitting a long file into words would take a hook too long.
    spare = int(len(wanted) * (1 - _SHARE_OF_WORDS))
    for skipped, first in enumerate(wanted[: min(spare, 1) + 1]):
        start = -1
        while (start := text.find(first, start + 1)) >= 0:
            if _in_order(text[start : start + span], wanted[skipped:], spare - skipped):
                return True
    return False


def _in_order(passage: str, wanted: list[str], spare: int) -> bool:
    position = 0
    for term in wanted:
        found = passage.find(term, position)
        position = max(position, found + 1)
        spare -= found < 0
        if spare < 0:
            return False
    return True
