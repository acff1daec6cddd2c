"""Tells whether the instruction files, as they stand now, say a memory already."""

from memory_pipeline.repo.worktree import read_text
from memory_pipeline.serving.recall.snapshot import Item, Snapshot, regions_of
from memory_pipeline.text.words import STOP_WORDS, stem, words

# Read even if the snapshot has not met them yet.
_USUAL_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_SHARE_OF_WORDS = 0.85
_SPAN = 1.6
"""How much longer than the memory a passage may be and still count as saying it."""


class Instructions:
    def __init__(self, db: Snapshot, root: str) -> None:
        self._db, self._root = db, root
        self._texts: dict[str, str] = {}

    def say(self, item: Item) -> bool:
        """Whether a file that is loaded in the memory's region holds nearly all of its words, in its order."""
        regions = ["", *regions_of(item.region)]
        paths = {f"{region}/{name}".removeprefix("/") for region in regions for name in _USUAL_FILES}
        paths |= {path for path, region in self._db.execute("SELECT * FROM instruction_files") if region in regions}
        texts = [text for path in paths if (text := self._text(path))]
        wanted = [stem(word) for word in words(item.text) if word not in STOP_WORDS] if texts else []
        return any(_holds(text, wanted, int(_SPAN * len(item.text))) for text in texts)

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = (read_text(self._root, path) or "").lower()
        return self._texts[path]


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
