"""Which memories belong with a prompt, a file or a failed command."""

import re

from memory_pipeline.guard.checkout import read_text
from memory_pipeline.recall.search import Query, fitting
from memory_pipeline.recall.snapshot import MEMORIES, Item, Snapshot

_ENOUGH_FOR_FAILURE = 0.45
"""Above a prompt's bar, since every error message shares some words with every pitfall."""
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


def for_failure_text(db: Snapshot, command: str, output: str, *, is_certain: bool) -> list[Item]:
    """Memories that quote the message and, if the command certainly failed, pitfalls that read like this failure."""
    matches = Query(db, MEMORIES, f"{command[:200]}\n{output[-400:]}").matches()[:10]
    alike = [match for match in fitting(matches, _ENOUGH_FOR_FAILURE) if is_certain and match.item.kind == "pitfall"]
    return [match.item for match in matches if match in alike or _quotes(match.item.text, command, output)]


def _quotes(text: str, command: str, output: str) -> bool:
    spans = re.findall(r"[`\"]([^`\"]*)[`\"]", text)
    return any(len(span) >= 12 and " " in span and span in output and span not in command for span in spans)
