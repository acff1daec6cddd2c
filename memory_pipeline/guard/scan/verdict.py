"""Tells an undoing from the ordinary work that also removes recent lines: moving, rewriting, deleting a feature."""

import re

from memory_pipeline.guard.scan.candidates import Candidate
from memory_pipeline.guard.scan.delta import NEARLY_ALL, Hunk, Keys, Undoing, union, weight

_IMPORT = re.compile(rb"(?:import|from[\w.]+import|use[\w:]+::|#include|using|require)|\w*\"[\w.@/-]+\"$")
_GRAM = 5


def is_undoing(candidate: Candidate) -> bool:
    found = candidate.undoing
    is_merge = len(candidate.commit.parents) > 1
    whole_file = found.share >= NEARLY_ALL
    size = weight(found.removed) + weight(found.restored)
    if candidate.patch.new_blob and candidate.patch.new_blob == candidate.earlier_patch.old_blob:
        return not _moved(candidate)
    if not candidate.earlier_patch.old_blob:
        return _drops_new_file(candidate)
    if not candidate.patch.new_blob or _moved(candidate):
        return False
    if is_merge:
        return candidate.takes_one_side or (size >= 8 and (bool(found.restored) or not _rewritten(candidate)))
    nearby, in_file = _other_work(candidate, found.around), _other_work(candidate, _sides(candidate))
    same_author = candidate.commit.has_author_of(candidate.earlier)
    if found.reverses:
        if same_author:
            return nearby.weight <= size if whole_file else _sides(candidate).weight == size and found.share >= 0.5
        return whole_file or (nearby.weight <= size and (found.share >= 0.25 or weight(in_file.removed) <= size))
    if not whole_file:
        # Part of a change, only removed or only put back: telling only where little else in the file gives way.
        if same_author or size < 20 or _only_imports(candidate):
            return not same_author and _sides(candidate).weight == size
        return not nearby.weight and weight(in_file.removed) <= size and not _only_comments(found)
    if found.restored:
        return nearby.weight <= 4 * size and not (same_author and nearby.weight)
    if weight(nearby.removed) > size / 4 or _rewritten(candidate):
        return False
    return not nearby.added or (not same_author and not in_file.removed)


def _sides(candidate: Candidate) -> Hunk:
    return union(delta.sides for delta in candidate.whole_commit if delta.patch is candidate.patch)


def _other_work(candidate: Candidate, lines: Hunk) -> Hunk:
    """Those of the commit's lines that undo no recent change."""
    recent = union(delta.sides for delta in candidate.recent if delta.patch.old_blob)
    return Hunk(lines.removed - recent.added, lines.added - recent.removed)


def _drops_new_file(candidate: Candidate) -> bool:
    if candidate.patch.new_blob or _moved(candidate):
        return False
    return len(candidate.commit.parents) > 1 or not candidate.commit.has_author_of(candidate.earlier)


def _moved(candidate: Candidate) -> bool:
    """Whether the lines went to another file of the same commit, or came from one."""
    found = candidate.undoing
    elsewhere = union(delta.sides for delta in candidate.whole_commit if delta.patch is not candidate.patch)
    moved = weight(found.removed & elsewhere.added) + weight(found.restored & elsewhere.removed)
    return 2 * moved > weight(found.removed) + weight(found.restored)


def _rewritten(candidate: Candidate) -> bool:
    """Whether the lines that took their place resemble those removed."""
    removed = _grams(candidate.undoing.removed)
    return 2 * len(removed & _grams(candidate.undoing.around.added)) > len(removed)


def _grams(keys: Keys) -> set[bytes]:
    return {key[start : start + _GRAM] for key in keys for start in range(len(key) - _GRAM + 1)}


def _only_comments(found: Undoing) -> bool:
    return all(key.startswith((b"//", b"/*", b"#")) for key in found.removed | found.restored)


def _only_imports(candidate: Candidate) -> bool:
    """Imports come and go with the code that uses them."""
    return all(_IMPORT.match(key) for key in candidate.undoing.removed | candidate.undoing.restored)
