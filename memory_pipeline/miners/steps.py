"""A session's tool calls in order, each with its error output, for the miners that follow what the tools did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

from memory_pipeline.stage import StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import Action
from memory_pipeline.text.programs import acting
from memory_pipeline.text.shell import Command
from memory_pipeline.transcripts.recording.tools import describe

_BATCH = 300


@dataclass
class Step:
    session_id: str
    position: int
    timestamp: datetime | None
    tool: str
    action: Action
    argument: str
    paths: list[str]
    failed: bool
    rejected: bool
    error_id: str | None
    error: str
    """Its error output. A pipe hides a command's exit status, so a call that did not fail can have some."""

    @property
    def command(self) -> str:
        """Its command line; empty unless it is a shell call."""
        return self.argument if _is_shell(self.tool) else ""

    @cached_property
    def acting(self) -> list[Command]:
        """The commands that did something."""
        return acting(self.command) if self.action in ("shell", "edit") else []

    @property
    def clean(self) -> bool:
        return not (self.failed or self.rejected or self.error)

    @property
    def edits(self) -> bool:
        return self.action == "edit" and not (self.failed or self.rejected)


@cache
def _is_shell(tool: str) -> bool:
    return describe(tool, {}).is_command


def pending_batches(context: StageContext, stage: str, variant: str = "") -> Iterator[list[str]]:
    """The sessions that `stage` has yet to see, few enough at a time to hold in memory."""
    pending = context.pending_sessions(stage, variant)
    for start in range(0, len(pending), _BATCH):
        yield pending[start : start + _BATCH]
        context.progress(stage, min(start + _BATCH, len(pending)), len(pending))


def load_steps(db: Database, session_ids: Sequence[str]) -> dict[str, list[Step]]:
    rows = db.tuples(
        """SELECT c.session_id, c.position, c.timestamp, c.tool, c.action, c.argument, c.paths,
                  c.failed, c.rejected, m.message_id, coalesce(m.text, '')
           FROM tool_calls c
           LEFT JOIN messages m
             ON m.session_id = c.session_id AND m.message_id = c.result_message_id AND m.via = 'tool_error'
           WHERE c.session_id IN (SELECT unnest(?)) ORDER BY c.session_id, c.position""",
        [list(session_ids)],
    )
    return {session: [Step(*row) for row in calls] for session, calls in groupby(rows, key=lambda row: row[0])}


class Event(NamedTuple):
    """A message, or a call: its author is then `tool`, its via its action or `refused`, and its text its subject."""

    session_id: str
    message_id: str
    position: int
    author: str
    via: str
    text: str


def load_events(db: Database, session_ids: Sequence[str]) -> dict[str, list[Event]]:
    """Without what a harness injected, and without the text of errors."""
    rows = db.tuples(
        """FROM (SELECT session_id, message_id, position, author, via, if(via = 'tool_error', '', text) FROM messages
                 WHERE author <> 'harness' OR via IN ('interrupt', 'tool_error', 'review')
                 UNION ALL
                 SELECT session_id, message_id, position, 'tool', if(rejected, 'refused', action),
                        concat_ws(' ', tool, left(argument, 200), paths[1]) FROM tool_calls)
           WHERE session_id IN (SELECT unnest(?)) ORDER BY session_id, position""",
        [list(session_ids)],
    )
    return {session: list(map(Event._make, events)) for session, events in groupby(rows, key=lambda row: row[0])}
