"""Which memories belong with a prompt or a file."""

import re

from memory_pipeline.repo.worktree import read_text
from memory_pipeline.serving.recall.search import Query, fitting
from memory_pipeline.serving.recall.snapshot import MEMORIES, Item, Snapshot

_MOST_SOURCE = 100_000


def file_query(db: Snapshot, shelf: str, root: str, text: str, file: str) -> Query:
    return Query(db, shelf, text, file, (read_text(root, file) or "")[:_MOST_SOURCE] if file else "")


def for_prompt(db: Snapshot, root: str, prompt: str) -> list[Item]:
    mentioned = re.search(r"(?<![\w/:.])[\w.-]+(?:/[\w.-]+)+\.\w+", prompt[:2000])
    query = file_query(db, MEMORIES, root, prompt, mentioned[0][:250] if mentioned else "")
    return [match.item for match in fitting(query.matches())]


def by_fit(db: Snapshot, root: str, path: str, memories: list[Item]) -> list[Item]:
    """Those that name the file first, then by how well they fit its name, folder and content."""
    subject = " ".join(path.rsplit(".", 1)[0].split("/")[-2:])
    matches = file_query(db, MEMORIES, root, subject, path).scored([item.number for item in memories])
    return sorted((match.item for match in matches), key=lambda item: path not in item.paths)
