"""Settles opposite statements: the newer supersedes the older, unless two people simply disagree."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from memory_pipeline.memories.catalogue import Catalogue
from memory_pipeline.memories.standing.attaching import ShardsOf
from memory_pipeline.store.tables.curation import Reversal
from memory_pipeline.store.tables.memories import Memory
from memory_pipeline.text.polarity import DIRECTIVE
from memory_pipeline.text.words import cut_middle

_CHANGE_OF_RULE = re.compile(
    r"\b(?:any ?more|instead|no longer|from now on|going forward|(?:chang|switch|mov)(?:ed|ing) (?:to|from|the))\b"
    r"|\b(?:we|please|let['’]s|now|actually,?) use\b|不再|改用|改成",
    re.I,
)


@dataclass(frozen=True)
class _Side:
    memory: Memory
    people: frozenset[str]
    last_said: datetime
    approved: bool

    def __str__(self) -> str:
        when = f" on {self.last_said:%Y-%m-%d}" if self.last_said > datetime.min else ""
        who = ", ".join(sorted(self.people)) or "someone"
        return f'{who} said{when}: "{cut_middle(self.memory.text, 200)}" ({self.memory.memory_id})'


def settle_reversals(
    catalogue: Catalogue, pairs: Iterable[tuple[str, str, bool]], shards_of: ShardsOf
) -> list[Reversal]:
    """Gives each side its status and reason. Each pair comes with whether a model found it."""
    counted: dict[tuple[str, ...], tuple[_Side, _Side]] = {}
    for first, second, is_judged in sorted(pairs):
        ids = tuple(sorted({first, second} & catalogue.by_id.keys()))
        if len(ids) == 2:
            older, newer = sorted((_side(catalogue, i, shards_of) for i in ids), key=lambda side: side.last_said)
            if _counts(older, newer, is_judged=is_judged):
                counted[ids] = older, newer
    reversals = []
    for older, newer in sorted(counted.values(), key=lambda pair: pair[1].last_said):
        # Someone else's word counts as a reversal only if it was approved, or announces a change.
        has_say = newer.approved or newer.people & older.people or _CHANGE_OF_RULE.search(newer.memory.text)
        supersedes = newer.last_said > older.last_said and bool(has_say)
        if supersedes:
            older.memory.status, older.memory.status_reason = "superseded", f"Reversed: {newer}"
        else:
            for side, other in ((older, newer), (newer, older)):
                if side.memory.status != "superseded":
                    side.memory.status_reason = f"People disagree: {other}"
        reversals.append(
            Reversal(
                memory_id=older.memory.memory_id,
                newer_id=newer.memory.memory_id,
                supersedes=supersedes,
                detail=f"{older}. Then {newer}.",
            )
        )
    return reversals


def _counts(older: _Side, newer: _Side, *, is_judged: bool) -> bool:
    """Whether the pair is sure enough to act on. A dismissed statement reverses nothing."""
    if "dismissed" in (older.memory.status, newer.memory.status):
        return False
    if is_judged or newer.approved:
        return True
    if not (DIRECTIVE.search(newer.memory.text) or _CHANGE_OF_RULE.search(newer.memory.text)):
        return False
    return newer.memory.status != "candidate" or bool(newer.people & older.people)


def _side(catalogue: Catalogue, memory_id: str, shards_of: ShardsOf) -> _Side:
    memory, entry = catalogue.by_id[memory_id], catalogue.decision(memory_id)
    people = {shard.person for shard in shards_of.get(memory_id, ())} or {entry.by if entry else ""}
    last_said = memory.last_seen or datetime.min
    # An approval is no new statement, unless it was given with the contradiction in view.
    if entry and entry.confirms:
        last_said = max(last_said, entry.naive_time)
    return _Side(memory, frozenset(people - {""}), last_said, memory.status == "approved")
