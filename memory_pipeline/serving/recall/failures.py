"""Finds what is known about a failed call. Every error reads a little like every pitfall, so matches must be exact."""

import re

from memory_pipeline.serving.recall import snapshot
from memory_pipeline.serving.recall.snapshot import FIXES, MEMORIES, Item, Snapshot, marks
from memory_pipeline.serving.recall.text_features import terms_of
from memory_pipeline.text.words import STOP_WORDS, words

_MOST_SIGNATURES = 50
_MOST_OUTPUT = 1200
_CANDIDATES = 10
_RAREST_TERMS = 16
_BOILERPLATE = terms_of("exit code 1 2 error failed output")


def fixes_for(db: Snapshot, command: str, output: str, paths: list[str]) -> tuple[list[Item], bool]:
    """The memories on this failure, best first, and whether a person approved them."""
    from memory_pipeline.miners.pitfalls.signatures import signatures

    found = signatures(command, output, paths)[:_MOST_SIGNATURES]
    keys = list(map(snapshot.failure_key, found))
    approved = snapshot.filed_under(db, MEMORIES, keys, _CANDIDATES) or _by_wording(db, command, output, found)
    return (approved, True) if approved else (snapshot.filed_under(db, FIXES, keys, 1), False)


def _by_wording(db: Snapshot, command: str, output: str, signatures: list[str]) -> list[Item]:
    """For memories that were not mined here: those that quote the message, and pitfalls that give its gist."""
    kinds = ("lint:", "tool:", "module:", "variable:", "hook:", "task:", "ignored:")
    subjects = [signature.partition(":")[2].split()[-1] for signature in signatures if signature.startswith(kinds)]
    message = output if len(output) <= _MOST_OUTPUT else output[: _MOST_OUTPUT // 2] + output[-_MOST_OUTPUT // 2 :]
    said = f" {' '.join(words(message))} "
    asked = f" {' '.join(words(command[:_MOST_OUTPUT]))} "
    gist = terms_of(message) - terms_of(asked) - _BOILERPLATE
    is_unnamed = all(signature.startswith("error:") for signature in signatures)

    def is_about(memory: Item) -> bool:
        if memory.kind == "pitfall" and any(_names(memory.text, subject) for subject in subjects):
            return True
        if memory.kind == "pitfall" and is_unnamed and len(gist & terms_of(memory.text)) >= max(2, len(gist) / 2):
            return True
        return any(phrase in said and phrase not in asked for phrase in _phrases(memory))

    return list(filter(is_about, _candidates(db, gist | terms_of(" ".join(subjects)))))


def _candidates(db: Snapshot, terms: set[str]) -> list[Item]:
    """The memories that hold most of these terms, each counted by its rarity."""
    rows = db.execute(
        f"""SELECT number FROM (SELECT * FROM frequencies WHERE shelf = ? AND key IN ({marks(list(terms))})
                                ORDER BY count, key LIMIT {_RAREST_TERMS})
            JOIN postings USING (shelf, key) GROUP BY number
            ORDER BY sum(1.0 / count) DESC, number LIMIT {_CANDIDATES}""",
        (MEMORIES, *terms),
    )
    return [item for (number,) in rows.fetchall() for item in snapshot.items(db, MEMORIES, "AND number = ?", (number,))]


def _names(text: str, subject: str) -> bool:
    return len(subject) > 1 and f" {' '.join(words(subject))} " in f" {' '.join(words(text))} "


def _phrases(memory: Item) -> list[str]:
    """What the memory may be quoting: its quoted passages and, in a pitfall, any four words in a row."""
    quoted = [span for _, span in re.findall(r"(?<!\w)([`\"'])(.+?)\1(?!\w)", memory.text) if " " in span]
    found = [words(span) for span in quoted if len(span) >= 12]
    if memory.kind == "pitfall":
        prose = [word for word in memory.text.split() if "/" not in word]
        runs = [words(" ".join(prose[start : start + 4])) for start in range(len(prose) - 3)]
        found += [run for run in runs if len(set(run) - STOP_WORDS) >= 2]
    return [f" {' '.join(run)} " for run in found if run]
