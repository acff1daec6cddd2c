"""Works out which earlier changes a new version of a file would undo. It reads nothing and decides nothing."""

from memory_pipeline.guard.entries import Change
from memory_pipeline.guard.lines import Hunk, Line, counts, net_lines


class Conflict:
    def __init__(self, change: Change) -> None:
        self.change = change
        self.removed: set[int] = set()
        """Lines that the change wrote and that the new version lacks."""
        self.restored: set[int] = set()
        """Lines that it took out and that the new version has."""
        self.is_elsewhere = False
        """Whether the change has yet to reach this checkout."""
        self.is_rewrite = False
        """Whether new lines take the place of those removed, and none of the old ones come back."""

    @property
    def takes_all(self) -> bool:
        change = self.change
        return self.removed == {line[1] for line in change.wrote} and self.restored == {line[1] for line in change.took}


def undone_here(changes: list[Change], before: list[int], hunks: list[Hunk]) -> list[Conflict]:
    """The changes in `before` that `hunks` take back. A line belongs to the last change that wrote or removed it."""
    went, came = net_lines(hunks)
    present = counts(before)
    going, coming = _by_hash(went), _by_hash(came)
    replaced = {value for hunk in hunks if any(new in coming for new in hunk.added) for value in hunk.removed}
    found = []
    for change in reversed(changes):
        if not going and not coming:
            break
        if not any(value in going for h in change.hunks for value in h.added) and not any(
            value in coming for h in change.hunks for value in h.removed
        ):
            continue
        conflict = Conflict(change)
        for line in change.wrote:
            if line[1] in going and (present[line[1]] == 1 or line in going[line[1]]):
                conflict.removed.add(line[1])
        for line in change.took:
            if any(_same_place(line, new, line[1] in present) for new in coming.get(line[1], ())):
                conflict.restored.add(line[1])
        for value in conflict.removed:
            del going[value]
        for value in conflict.restored:
            del coming[value]
        conflict.is_rewrite = not conflict.restored and conflict.removed <= replaced
        if conflict.removed or conflict.restored:
            found.append(conflict)
    return found


def lacking(change: Change, here: dict[int, int], there: dict[int, int] | None) -> Conflict | None:
    """The part of a change made elsewhere that a version lacks. `there` counts the lines of its own file now."""
    conflict = Conflict(change)
    conflict.is_elsewhere = True
    for _, value, _ in change.wrote:
        if here.get(value, 0) < (1 if there is None else there.get(value, 0)):
            conflict.removed.add(value)
    for _, value, _ in change.took:
        if here.get(value) == 1 if there is None else here.get(value, 0) > there.get(value, 0):
            conflict.restored.add(value)
    return conflict if conflict.removed or conflict.restored else None


def is_in_effect(change: Change, here: dict[int, int]) -> bool:
    return any(line[1] in here for line in change.wrote) or any(line[1] not in here for line in change.took)


def _same_place(old: Line, new: Line, is_common: bool) -> bool:
    return old == new if is_common else old[0] == new[0] or old[2] == new[2]


def _by_hash(lines: list[Line]) -> dict[int, set[Line]]:
    grouped: dict[int, set[Line]] = {}
    for line in lines:
        grouped.setdefault(line[1], set()).add(line)
    return grouped
