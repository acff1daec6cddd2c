"""A group as the verifying model is shown it: the claim, its evidence, and what contradicts it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.episodes import Episode
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import shortened

_MOST_EVIDENCE, _EVIDENCE_CHARS, _CLAIM_CHARS = 2, 520, 400


@dataclass(frozen=True)
class Case:
    memory_id: str
    lead: Shard
    sessions: int
    lines: list[tuple[str, str]]
    """Other wordings, evidence and opposite statements, each with its label."""
    session_ids: list[str]
    """The sessions whose words it shows."""

    @property
    def claim(self) -> dict[str, object]:
        return {"kind": self.lead.kind, "sessions": self.sessions, "claim": shortened(self.lead.text, _CLAIM_CHARS)}

    @property
    def evidence_key(self) -> str:
        """One more sighting of a well-attested claim is not worth paying for; twice the sessions is."""
        opposites = (text for label, text in self.lines if "opposite" in label)
        return content_id(self.lead.text, str(self.sessions.bit_length()), *opposites)


def promise(shards: Sequence[Shard]) -> float:
    """How likely a group is to deserve a line, before anything is checked. Counting only breaks ties."""
    return shards[0].strength + 0.04 * math.log2(len({shard.witness_id for shard in shards}))


def cases_of(db: Database, groups: Mapping[str, Sequence[Shard]], chosen: Sequence[str]) -> list[Case]:
    cited = db.select(Episode, "SEMI JOIN shards USING (session_id, message_id)")
    episodes = {(episode.session_id, episode.message_id): episode.lines for episode in cited}
    opposed = defaultdict(list)
    for first, second in db.tuples("SELECT memory_id, other_id FROM memory_conflicts ORDER BY ALL"):
        opposed[first].append(second)
        opposed[second].append(first)
    cases = []
    for memory_id in chosen:
        shards = groups[memory_id]
        other = [shard for shard in shards if shard.text != shards[0].text][:1]
        clearest = sorted([shards[0], *other, *shards], key=lambda s: (s.session_id, s.message_id) not in episodes)
        shown = list({(s.session_id, s.message_id): s for s in clearest}.items())[:_MOST_EVIDENCE]
        opposites = [groups[other_id] for other_id in opposed[memory_id][:2]]
        lines = [("also", shortened(shard.text, _CLAIM_CHARS)) for shard in other]
        lines += [("evidence", _evidence(episodes.get(key) or {"asked": shard.quote})) for key, shard in shown]
        lines += [
            (f"the opposite, said {'later' if _latest(them) > _latest(shards) else 'earlier'}", them[0].text)
            for them in opposites
        ]
        quoted = (*other, *(shard for _, shard in shown), shards[0], *(them[0] for them in opposites))
        sessions = len({shard.witness_id for shard in shards})
        cases.append(Case(memory_id, shards[0], sessions, lines, sorted({shard.session_id for shard in quoted})))
    return cases


def _evidence(lines: Mapping[str, str]) -> str:
    """Each line gets an even share, and what a short one leaves goes to the longer ones."""
    shown = {label: text for label, text in lines.items() if label not in ("before", "sessions")}
    room = _EVIDENCE_CHARS
    for place, label in enumerate(sorted(shown, key=lambda label: len(shown[label]))):
        shown[label] = shortened(shown[label], room // (len(shown) - place))
        room -= len(shown[label])
    return " | ".join(f"{label}: {text}" for label, text in shown.items())


def _latest(shards: Sequence[Shard]) -> datetime:
    return max(shard.timestamp or datetime.min for shard in shards)
