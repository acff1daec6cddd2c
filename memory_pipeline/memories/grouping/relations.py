"""Asks which shortlisted shards repeat each other and which contradict."""

from collections.abc import Iterator, Sequence

from memory_pipeline.models.gateway import Answer, ask
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import GROUP, Cluster
from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.judgements import Relation, ShardRelation
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.clustering import agglomerate
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import cut_middle

_STATEMENT_CHARS = 240

Pair = tuple[Shard, Shard]


def relate(context: StageContext, model: str, pairs: Sequence[Pair]) -> list[ShardRelation]:
    """A request lists each statement once, however many pairs it is in, and the reply names whole groups."""
    ordered = _neighbours_together(pairs)
    answers = ask(context, GROUP, model, [_item(pair) for pair in ordered])
    shard_named = {_name(shard): shard for pair in pairs for shard in pair}
    found: dict[frozenset[str], ShardRelation] = {}
    beyond_shortlist: list[tuple[Pair, Relation, str]] = []
    asked: list[tuple[Pair, Relation, str]] = []
    for pair, answer in zip(ordered, answers, strict=True):
        if isinstance(answer, Answer):
            asked.append((pair, _relation(answer), answer.call_id))
            beyond_shortlist += _volunteered(answer, shard_named)
    version = task_version(GROUP.name, model)
    for (first, second), relation, call_id in [*asked, *beyond_shortlist]:
        row = ShardRelation(
            shard_id=first.shard_id, other_id=second.shard_id, relation=relation, version=version, call_id=call_id
        )
        found.setdefault(frozenset((first.shard_id, second.shard_id)), row)
    return list(found.values())


def _volunteered(answer: Answer[Cluster], shard_named: dict[str, Shard]) -> Iterator[tuple[Pair, Relation, str]]:
    """The model sees the whole list, so its groups can join statements that the shortlist never paired."""
    shards = {number: shard_named[name] for number, name in answer.names.items() if name in shard_named}
    for entry in answer.entries:
        same = [shards[number] for number in dict.fromkeys(entry.same) if number in shards]
        opposite = [shards[number] for number in entry.opposite if number in shards and number not in entry.same]
        yield from (((same[0], other), "same", answer.call_id) for other in same[1:])
        yield from (((first, other), "opposite", answer.call_id) for first in same[:1] for other in opposite)


def _neighbours_together(pairs: Sequence[Pair]) -> list[Pair]:
    """An order in which few statements are needed by more than one request. The closest pairs come in first."""
    texts = list(dict.fromkeys(shard.text for pair in pairs for shard in pair))
    index = {text: number for number, text in enumerate(texts)}
    links = [(index[first.text], index[second.text]) for first, second in pairs]
    groups = agglomerate(len(texts), links, lambda first, second: True)
    place = {texts[member]: at for at, member in enumerate(member for group in groups for member in group)}
    return sorted(pairs, key=lambda pair: sorted((place[shard.text] for shard in pair), reverse=True))


def _item(pair: Pair) -> Item:
    parts = [
        Part({"text": cut_middle(shard.text, _STATEMENT_CHARS)}, _name(shard)) for shard in sorted(pair, key=_name)
    ]
    return Item(parts, [shard.session_id for shard in pair])


def _name(shard: Shard) -> str:
    return content_id(shard.text)


def _relation(answer: Answer[Cluster]) -> Relation:
    pair = set(answer.numbers)
    if any(pair & set(entry.same) and pair & set(entry.opposite) for entry in answer.entries):
        return "opposite"
    return "same" if len(pair) == 1 or any(pair <= set(entry.same) for entry in answer.entries) else "different"
