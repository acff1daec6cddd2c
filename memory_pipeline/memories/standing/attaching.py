"""Finds the mined memory that each ledger entry is about: by id, else by evidence, else by wording."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from memory_pipeline.memories.catalogue import Catalogue
from memory_pipeline.memories.ledger import Entry
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.memories import Memory, Shard
from memory_pipeline.text.encoder import embed
from memory_pipeline.text.polarity import may_differ, opposed
from memory_pipeline.text.similarity import Space, likeness
from memory_pipeline.text.words import is_unspaced

ShardsOf = Mapping[str, Sequence[Shard]]

_SAME_WORDING = 0.85
_REWORDING = 0.55
_SAME_SUBJECT = 0.3
_FINGERPRINT_REWORDING = 0.7
_MUCH_NEW_EVIDENCE = 4


def attach_entries(catalogue: Catalogue, shards_of: ShardsOf, space: Space, db: Database) -> None:
    mined = dict(catalogue.by_id)
    entries = list((catalogue.ledger.proposals | catalogue.ledger.decisions).values())
    unplaced = []
    for entry in entries:
        if entry.memory_id in mined:
            catalogue.attach(entry.memory_id, entry)
        else:
            unplaced.append(entry)
    evidence = _Evidence(mined, shards_of, space)
    alike = space.nearest([entry.text for entry in unplaced], [memory.text for memory in mined.values()], _SAME_WORDING)
    memories = list(mined.values())
    # Newest first: where two people decided on one memory under different ids, the later decision has it.
    for entry, close in reversed(list(zip(unplaced, alike, strict=True))):
        worded = [
            memories[index] for index, _ in close if entry.text and not may_differ(entry.text, memories[index].text)
        ]
        claims = [
            catalogue.aliases.get(entry.memory_id),
            evidence.memory_for(entry),
            *(memory.memory_id for memory in worded if _same_topic(entry.text, memory, shards_of)),
        ]
        free = (claim for claim in claims if claim and claim in mined and claim not in catalogue.attached)
        catalogue.attach(next(free, entry.memory_id), entry)
    _keep_rewordings_away(catalogue, mined, shards_of, space, db)
    _lapse_dismissals(catalogue, mined, shards_of)


def _same_topic(text: str, memory: Memory, shards_of: ShardsOf) -> bool:
    """Lines made from one template look alike whatever they are about, so their quoted names must agree too."""
    return not _is_templated(memory, shards_of) or all(name in text for name in memory.text.split("`")[1:2])


def _is_templated(memory: Memory, shards_of: ShardsOf) -> bool:
    return any(shard.topic and shard.tier == "builtin" for shard in shards_of.get(memory.memory_id, ())[:1])


class _Evidence:
    def __init__(self, mined: Mapping[str, Memory], shards_of: ShardsOf, space: Space) -> None:
        self._mined, self._shards_of, self._space = mined, shards_of, space
        self._by_shard: dict[str, str] = {}
        self._by_message: dict[str, set[str]] = defaultdict(set)
        for memory_id in mined:
            for shard in shards_of.get(memory_id, ()):
                self._by_shard[shard.shard_id] = memory_id
                self._by_message[f"{shard.session_id}/{shard.message_id}"].add(memory_id)

    def memory_for(self, entry: Entry) -> str | None:
        """The memory that holds most of the entry's sightings. One message can show several, so wording has a say."""
        if votes := Counter(self._by_shard[shard] for shard in entry.shards if shard in self._by_shard):
            return votes.most_common(1)[0][0]
        votes = Counter(found for message in entry.evidence for found in sorted(self._by_message.get(message, ())))
        scored = [(self._likeness(entry, self._mined[found]), count, found) for found, count in votes.items()]
        return max(((count * alike, found) for alike, count, found in scored if alike), default=(0, None))[1]

    def _likeness(self, entry: Entry, memory: Memory) -> float:
        if not entry.text:
            return float(entry.kind == memory.kind)
        left, right = self._space.of([entry.text, memory.text])
        alike = float(left @ right)
        return alike if alike >= _SAME_SUBJECT and not opposed(entry.text, memory.text) else 0.0


def _keep_rewordings_away(
    catalogue: Catalogue, mined: Mapping[str, Memory], shards_of: ShardsOf, space: Space, db: Database
) -> None:
    free = [memory for memory in mined.values() if memory.memory_id not in catalogue.attached]
    home = {link.entry_id: mined.get(link.memory_id) for link in catalogue.attached.values()}
    wordings: list[tuple[str, Entry]] = []
    unworded = []
    for entry in catalogue.ledger.dismissed:
        found = home.get(entry.entry_id)
        texts = {entry.text, found.text if found else ""} - {""}
        wordings += [(text, entry) for text in sorted(texts)]
        if not texts and entry.fingerprint:
            unworded.append(entry)
    close_to = space.nearest([memory.text for memory in free], [text for text, _ in wordings], _REWORDING)
    for memory, close in zip(free, close_to, strict=True):
        for text, entry in (wordings[index] for index, _ in close):
            if not may_differ(text, memory.text) and _same_topic(text, memory, shards_of):
                catalogue.attach(memory.memory_id, entry, is_rewording=True)
                break
    # To the encoder all text in an unspaced script is alike, and a fingerprint has no terms to tell it apart.
    legible = [memory for memory in free if unworded and not any(map(is_unspaced, memory.text))]
    vectors = embed([memory.text for memory in legible], db)
    for entry in unworded:
        for index in (likeness(entry.fingerprint, vectors) >= _FINGERPRINT_REWORDING).nonzero()[0]:
            memory = legible[index]
            if not _is_templated(memory, shards_of) and memory.memory_id not in catalogue.attached:
                catalogue.attach(memory.memory_id, entry, is_rewording=True)


def _lapse_dismissals(catalogue: Catalogue, mined: Mapping[str, Memory], shards_of: ShardsOf) -> None:
    """A dismissed memory comes back once it has been seen in as many sessions again, and in several at least."""
    kept_away = defaultdict(list)
    for link in catalogue.attached.values():
        if link.memory_id in mined:
            kept_away[link.entry_id].append(mined[link.memory_id])
    for entry in catalogue.ledger.dismissed:
        since = entry.seen_until or entry.naive_time
        witnesses = {
            memory.memory_id: {
                s.witness_id for s in shards_of[memory.memory_id] if (s.timestamp or datetime.min) > since
            }
            for memory in kept_away[entry.entry_id]
        }
        new = set().union(*witnesses.values())
        if len(new) >= max(_MUCH_NEW_EVIDENCE, entry.sessions):
            back = catalogue.by_id[max(sorted(witnesses), key=lambda memory_id: len(witnesses[memory_id]))]
            back.status = "proposed"
            back.status_reason = f"Seen in {len(new)} more sessions since. {back.status_reason}"
