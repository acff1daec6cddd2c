"""Asks which shortlisted shards repeat each other and which contradict."""

from collections.abc import Sequence

from memory_pipeline.llm.gateway import Answer, ask
from memory_pipeline.llm.prompts import task_version
from memory_pipeline.llm.requests import Item, Part
from memory_pipeline.llm.tasks import GROUP, Cluster
from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.judgements import Relation, ShardRelation
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.clustering import agglomerate
from memory_pipeline.text.words import cut_middle

_STATEMENT_CHARS = 240

Pair = tuple[Shard, Shard]


def relate(context: StageContext, model: str, pairs: Sequence[Pair]) -> list[ShardRelation]:
    """A request lists each statement once, however many pairs it is in, and the reply names whole groups."""
    ordered = _neighbours_together(pairs)
    answers = ask(context, GROUP, model, [_item(pair) for pair in ordered])
    version = task_version(GROUP.name, model)
    return [
        ShardRelation(
            shard_id=first.shard_id,
            other_id=second.shard_id,
            relation=_relation(answer),
            version=version,
            call_id=answer.call_id,
        )
        for (first, second), answer in zip(ordered, answers, strict=True)
        if isinstance(answer, Answer)
    ]


def _neighbours_together(pairs: Sequence[Pair]) -> list[Pair]:
    """An order in which few statements are needed by more than one request. The closest pairs come in first."""
    texts = list(dict.fromkeys(shard.text for pair in pairs for shard in pair))
    index = {text: number for number, text in enumerate(texts)}
    links = [(index[first.text], index[second.text]) for first, second in pairs]
    groups = agglomerate(len(texts), links, lambda first, second: True)
    place = {texts[member]: at for at, member in enumerate(member for group in groups for member in group)}
    return sorted(pairs, key=lambda pair: sorted((place[shard.text] for shard in pair), reverse=True))


def _item(pair: Pair) -> Item:
    texts = sorted(cut_middle(shard.text, _STATEMENT_CHARS) for shard in pair)
    return Item([Part({"text": text}) for text in texts], [shard.session_id for shard in pair])


def _relation(answer: Answer[Cluster]) -> Relation:
    pair = set(answer.numbers)
    if any(pair & set(entry.same) and pair & set(entry.opposite) for entry in answer.entries):
        return "opposite"
    return "same" if len(pair) == 1 or any(pair <= set(entry.same) for entry in answer.entries) else "different"
