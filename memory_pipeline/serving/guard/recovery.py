"""Finds logged work that has gone from a worktree without a logged edit having removed it, and puts it back."""

from dataclasses import dataclass
from pathlib import Path

from memory_pipeline.files import write_whole
from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving.guard import entries, lines, recording
from memory_pipeline.serving.guard.entries import Change
from memory_pipeline.serving.guard.lines import Hunk
from memory_pipeline.serving.guard.visit import Visit


@dataclass(frozen=True)
class Loss:
    change: Change
    hunk: Hunk
    text: str
    """The lines that the hunk added, as the log keeps them."""

    @property
    def is_intact(self) -> bool:
        """False where a secret was redacted or the text was not kept."""
        return lines.hashes(self.text) == self.hunk.added


def losses(visit: Visit, path: str, text: str) -> list[Loss]:
    """The hunks written in this worktree, on this branch, that `text` lacks. Oldest first."""
    here, branch = set(lines.hashes(text)), checkout.head(visit.root)[0]
    query = "SELECT at, session_id FROM entries WHERE path = ? AND kind = ?"
    # A command that lost others' lines is not itself work to bring back.
    blamed = set(visit.log.execute(query, (path, entries.LOSS)))
    found = []
    # By the session that removed them on purpose; "" stands for an edit that the gate let through.
    retired: dict[str, set[int]] = {"": set()}
    revived: set[int] = set()
    for change in reversed(entries.changes(visit, path)):
        if change.worktree != visit.root or change.branch != branch:
            continue
        if change.kind == entries.SHELL and (change.at, change.session_id) in blamed:
            continue
        wrote, took = {line[1] for line in change.wrote}, {line[1] for line in change.took}
        own = retired.setdefault(change.session_id, set())
        for hunk, written in reversed(list(zip(change.hunks, entries.added_texts(visit, change), strict=True))):
            added = wrote.intersection(hunk.added) - retired[""] - own
            is_back = not wrote.intersection(hunk.added) and bool(took.intersection(hunk.removed) & here - revived)
            if added - here or (is_back and change.kind == entries.EDIT):
                found.append(Loss(change, hunk, written))
            else:
                (own if change.kind == entries.SHELL else retired[""]).update(hunk.removed)
        revived |= wrote if change.kind != entries.SHELL else set()
    return found[::-1]


def restore(visit: Visit, path: str, lost: list[Loss]) -> list[Loss]:
    """Replays the hunks on the file as it now stands. Returns those that could not be put back."""
    file = Path(visit.root, path)
    original = file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""
    line_end = "\r\n" if "\r\n" in original else "\n"
    current = [f"{line}\n" for line in lines.split(original)]
    failed = []
    for loss in lost:
        place = _place(loss.hunk, _hashes("".join(current))) if loss.is_intact else None
        if place is None:
            failed.append(loss)
        else:
            current[place] = [line + line_end for line in lines.split(loss.text)]
    if len(failed) < len(lost):
        write_whole(file, "".join(current).encode(errors="surrogateescape"), new_file_mode=0o644)
        recording.remember(visit, path, _hashes("".join(current)))
        entries.append(visit, entries.RECOVERY, path, note=" ".join(sorted({loss.change.session_id for loss in lost})))
    return failed


def _hashes(text: str) -> list[int]:
    return lines.hashes(text.encode(errors="surrogateescape").decode(errors="replace"))


def _place(hunk: Hunk, now: list[int]) -> slice | None:
    """Where the hunk belongs: in place of what it removed, else next to the lines that stood around it."""
    size = len(hunk.removed)
    if any(value > 0 for value in hunk.removed):
        starts = [i for i, value in enumerate(now) if value == hunk.removed[0] and now[i : i + size] == hunk.removed]
        if starts:
            start = max(starts, key=lambda start: _fit(hunk, now, start, start + size))
            return slice(start, start + size)
        size = 0
    starts = [index + 1 for index, value in enumerate(now) if value == hunk.above] if hunk.above else [0]
    starts = [start + offset for start in starts for offset in range(_punctuation_run(now, start) + 1)]
    starts += [index for index, value in enumerate(now) if value == hunk.below]
    if not starts or not hunk.added:
        return None
    start = max(starts, key=lambda start: _fit(hunk, now, start, start))
    return slice(start, start + size if now[start : start + size] == hunk.removed else start)


def _fit(hunk: Hunk, now: list[int], start: int, end: int) -> tuple[int, bool, int]:
    above, gap, below = lines.surroundings(now, start, end)
    return (above == hunk.above) + (below == hunk.below), gap == hunk.gap, -abs(start - hunk.start)


def _punctuation_run(now: list[int], start: int) -> int:
    return next((index for index in range(start, len(now)) if now[index] > 0), len(now)) - start
