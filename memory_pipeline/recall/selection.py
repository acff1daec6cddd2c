"""Which memories belong with a prompt, a file or a failed command."""

import re

from memory_pipeline.guard.checkout import read_text
from memory_pipeline.recall import snapshot
from memory_pipeline.recall.search import ENOUGH, Query, fitting
from memory_pipeline.recall.snapshot import MEMORIES, Item, Snapshot

_MOST_PER_FILE = 40
_MOST_SOURCE = 100_000


def file_query(db: Snapshot, shelf: str, root: str, text: str, file: str) -> Query:
    return Query(db, shelf, text, file, (read_text(root, file) or "")[:_MOST_SOURCE] if file else "")


def for_prompt(db: Snapshot, root: str, prompt: str) -> list[Item]:
    mentioned = (word.strip("@`'\"(),.:;?!") for word in prompt[:2000].split() if "/" in word)
    file = next((path for path in mentioned if path.replace("/", "").isprintable() and "." in path[-8:]), "")
    return [match.item for match in fitting(file_query(db, MEMORIES, root, prompt, file[:250]).matches())]


def for_file(db: Snapshot, root: str, path: str, regions: list[str], request: str = "") -> list[Item]:
    """The memories that name the file or belong to one of `regions`, by how well they fit it and the request."""
    keys = [snapshot.path_key(path), snapshot.name_key(path.rpartition("/")[2])]
    naming = snapshot.filed_under(db, MEMORIES, keys, _MOST_PER_FILE)
    # A bare name, such as `index.ts`, speaks for this file only if nothing places the memory elsewhere.
    found = [item for item in naming if path in item.paths or (not item.paths and holds(item.region, path))]
    named = {item.number for item in found}
    for region in regions:
        clauses = "AND region = ? ORDER BY evidence DESC, at DESC LIMIT ?"
        found += snapshot.items(db, MEMORIES, clauses, (region, max(0, _MOST_PER_FILE - len(found))))
    if len(found) < 2:
        return found
    subject = " ".join(path.rsplit(".", 1)[0].split("/")[-2:])
    matches = file_query(db, MEMORIES, root, f"{subject} {request}", path).scored([item.number for item in found])
    return sorted((match.item for match in matches), key=lambda item: item.number not in named)


def for_failure_text(db: Snapshot, command: str, output: str) -> list[Item]:
    """Pitfalls that read like this failure, and any memory that quotes its message."""
    matches = Query(db, MEMORIES, f"{command[:200]}\n{output[-400:]}").matches()[:10]
    return [
        match.item
        for match in matches
        if (match.item.kind == "pitfall" and match.score >= ENOUGH) or _quotes(match.item.text, command, output)
    ]


def holds(region: str, path: str) -> bool:
    return not region or f"{path}/".startswith(f"{region}/")


def _quotes(text: str, command: str, output: str) -> bool:
    spans = re.findall(r"[`\"]([^`\"]*)[`\"]", text)
    return any(len(span) >= 12 and " " in span and span in output and span not in command for span in spans)
