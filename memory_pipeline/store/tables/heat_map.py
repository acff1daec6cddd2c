from typing import Annotated

from memory_pipeline.store.schema import Row, table


@table("code_heat_map", "path", public=True)
class Heat(Row, kw_only=True):
    """A file that agents have read or edited."""

    path: Annotated[str, "Repository-relative"]
    reads: Annotated[int, "Times read"]
    edits: Annotated[int, "Times edited"]
    sessions: Annotated[int, "Independent sessions that touched it"]
    people: Annotated[int, "People whose sessions touched it"]


@table("code_touches", "path", "session_id")
class Touch(Row, kw_only=True):
    """One session's use of one file."""

    path: Annotated[str, "Repository-relative"]
    session_id: Annotated[str, "The session"]
    person: Annotated[str, "Whose session it was"]
    reads: Annotated[int, "Times read"]
    edits: Annotated[int, "Times edited"]
