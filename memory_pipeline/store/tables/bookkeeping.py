from typing import Annotated

from memory_pipeline.store.schema import Row, table


@table("schema_migrations", "version")
class SchemaMigration(Row, kw_only=True):
    """A format that this warehouse has reached."""

    version: Annotated[int, "The format's number"]
    name: Annotated[str, "The migration that led to it"]


@table("stage_progress", "stage", "session_id")
class StageProgress(Row, kw_only=True):
    """A session that a stage has finished with."""

    stage: Annotated[str, "The stage"]
    session_id: Annotated[str, "The session"]
    revision: Annotated[str, "The session's revision at the time"]
    version: Annotated[str, "The stage's version at the time"]


@table("failed_checks", "stage", "name")
class FailedCheck(Row, kw_only=True):
    """A check that failed when its stage last ran. While there is one, nothing is published."""

    stage: Annotated[str, "The stage"]
    name: Annotated[str, "The check"]
    detail: Annotated[str, "Counts and ids, never transcript text"]


@table("embeddings", "text_hash")
class Embedding(Row, kw_only=True):
    """A text's vector, kept so that it is computed once."""

    text_hash: Annotated[str, "A hash of the encoder's name and the text"]
    vector: Annotated[bytes, "Half-precision floats, of unit length"]
