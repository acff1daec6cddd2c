from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Relation = Literal["same", "opposite", "different"]
Result = Literal["true", "contradicts", "obsolete", "said", "explained", "minor", "unsupported"]


@table("shard_relations", "shard_id", "other_id")
class ShardRelation(Row, kw_only=True):
    """A model's answer on two shortlisted shards."""

    shard_id: Annotated[str, "The pair's first shard"]
    other_id: Annotated[str, "The pair's second shard"]
    relation: Annotated[Relation, "same, opposite or different"]
    version: Annotated[str, "The model and prompt that answered"]
    call_id: Annotated[str, "The call"]


@table("verifications", "memory_id", public=True)
class Verification(Row, kw_only=True):
    """The latest check of a group against a commit of the repository."""

    memory_id: Annotated[str, "The group"]
    commit: Annotated[str, "What was checked out; empty for a verdict from before format 3, which saw no code"]
    result: Annotated[
        Result,
        "true; contradicts (true, and an instruction says otherwise); obsolete; said (by the instructions); "
        "explained (where an agent would look); minor; or unsupported",
    ]
    reason: Annotated[str, "Why, in a few words"] = ""
    text: Annotated[str, "The line as worded for today's repository; empty to keep the group's wording"] = ""
    region: Annotated[str, "The folder within which alone it matters"] = ""
    personal: Annotated[bool, "Whether it is for one person or machine and not for the team"] = False
    harm: Annotated[int, "What the line prevents, from 0 to 9"] = 0
    duplicate_of: Annotated[str | None, "The memory that says the same"] = None
    opposed_file: Annotated[str | None, "For contradicts: the file that says otherwise"] = None
    opposed_text: Annotated[str | None, "What it says"] = None
    paths: Annotated[list[str], "The tracked files that were looked at"] = []
    session_ids: Annotated[list[str], "The sessions whose words the model was shown"] = []
    call_id: Annotated[str | None, "The model call; null where code made the check"] = None
