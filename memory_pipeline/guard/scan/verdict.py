"""Tells an undoing from the ordinary work that also removes recent lines: moving, rewriting, deleting a feature."""

import re

from memory_pipeline.guard.scan.candidates import Candidate
from memory_pipeline.guard.scan.delta import NEARLY_ALL, Hunk, Keys, union, weight

_IMPORT = re.compile(rb"(?:import|from[\w.]+import|use[\w:]+::|#include|using|require)|[\w.@/-]+$")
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
    other_work = _other_work(candidate)
    same_author = candidate.commit.has_author_of(candidate.earlier)
    if found.reverses:
        if same_author:
            return other_work.weight <= (size if whole_file else 0) and found.share >= 0.25
        return whole_file or other_work.weight <= size
    if not whole_file and (size < 20 or same_author or _only_imports(candidate)):
        return False
    if found.restored:
        return whole_file or other_work.weight <= size
    if weight(other_work.removed) > size / 4 or _rewritten(candidate):
        return False
    return not other_work.added or (whole_file and not same_author)


def _other_work(candidate: Candidate) -> Hunk:
    """What the commit does in the same places that undoes no recent change."""
    recent = union(delta.sides for delta in candidate.recent if delta.patch.old_blob)
    around = candidate.undoing.around
    return Hunk(around.removed - recent.added, around.added - recent.removed)


def _drops_new_file(candidate: Candidate) -> bool:
    if candidate.patch.new_blob or _moved(candidate):
        return False
    return len(candidate.commit.parents) > 1 or not candidate.commit.has_author_of(candidate.earlier)


def _moved(candidate: Candidate) -> bool:
    """Whether the lines went to another file of the same commit, or came from one."""
    found = candidate.undoing
    elsewhere = union(delta.sides for delta in candidate.whole_commit if delta.patch is not candidate.patch)
    # Lines that the earlier commit had moved here go back where they came from when it is undone.
    origins = union(delta.sides for delta in candidate.earlier_commit if delta.patch is not candidate.earlier_patch)
    moved = weight(found.removed & elsewhere.added - origins.removed)
    moved += weight(found.restored & elsewhere.removed - origins.added)
    return 2 * moved > weight(found.removed) + weight(found.restored)


def _rewritten(candidate: Candidate) -> bool:
    """Whether the lines that took their place resemble those removed."""
    removed = _grams(candidate.undoing.removed)
    return 2 * len(removed & _grams(candidate.undoing.around.added)) > len(removed)


def _grams(keys: Keys) -> set[bytes]:
    return {key[start : start + _GRAM] for key in keys for start in range(len(key) - _GRAM + 1)}


def _only_imports(candidate: Candidate) -> bool:
    """Imports come and go with the code that uses them."""
    return all(_IMPORT.match(key) for key in candidate.undoing.removed | candidate.undoing.restored)
