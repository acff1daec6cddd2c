from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table
from memory_pipeline.store.tables.memories import Kind

Relation = Literal["same", "opposite", "different"]
Objection = Literal["none", "in_code", "generic", "one_off", "unclear", "unsupported", "known", "duplicate"]


@table("shard_relations", "shard_id", "other_id")
class ShardRelation(Row, kw_only=True):
    """A model's answer on two shortlisted shards."""

    shard_id: Annotated[str, "The pair's first shard"]
    other_id: Annotated[str, "The pair's second shard"]
    relation: Annotated[Relation, "same, opposite or different"]
    version: Annotated[str, "The model and prompt that answered"]
    call_id: Annotated[str, "The call"]


@table("verdicts", "memory_id")
class Verdict(Row, kw_only=True):
    """A model's judgement and wording of a memory."""

    memory_id: Annotated[str, "The memory"]
    evidence_key: Annotated[str, "The evidence that it was shown"]
    objection: Annotated[Objection, "Why it deserves no line, or none"]
    worth: Annotated[float, "How much a maintainer would want the line, from 0 to 1"]
    kind: Annotated[Kind, "What it is"]
    text: Annotated[str, "The line; empty to keep the wording that it has"] = ""
    reasoning: Annotated[str, "Why it matters, or the instruction line that says it already"] = ""
    personal: Annotated[bool, "Whether it is one person's preference and not the team's"] = False
    duplicate_of: Annotated[str | None, "The memory that says the same"] = None
    version: Annotated[str, "The model and prompt that answered"]
    call_id: Annotated[str, "The call"]
