from datetime import datetime
from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Ending = Literal["committed", "uncommitted", "failing", "interrupted", "no_changes"]


@table("work_log", "session_id", public=True)
class WorkLog(Row, kw_only=True):
    """What a session did, its subagents' work included. All but the requests is taken from its tool calls."""

    session_id: Annotated[str, "The session; a subagent's has no row of its own"]
    person: Annotated[str, "Who ran it"]
    branch: Annotated[str | None, "Its git branch"]
    started_at: Annotated[datetime | None, "When it began"]
    ended_at: Annotated[datetime | None, "Its last record's time"]
    task: Annotated[str, "The person's first request, on one line"]
    last_request: Annotated[str, "Their last request of substance, if there was a later one"] = ""
    tried: Annotated[list[str], "The checks that it ran and how each ended, and what it took back"] = []
    outcome: Annotated[Ending, "committed, uncommitted, failing, interrupted or no_changes"]
    files_changed: Annotated[list[str], "The files that it edited, most edited first"] = []
    commits: Annotated[list[str], "The subjects of the commits that it made, in order"] = []
    left_open: Annotated[list[str], "Failing checks, and edits that it did not check, commit or push"] = []
