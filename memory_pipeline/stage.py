"""What a stage of the pipeline is given and what it gives back. A stage is a plain function, free of Dagster."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Protocol

from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.bookkeeping import StageProgress
from memory_pipeline.text.ids import content_id

Progress = Callable[[str, int, int], None]


def no_progress(what: str, done: int, total: int) -> None:
    """For callers with nobody watching."""


@dataclass
class Outcome:
    counts: dict[str, int | float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user should hear of, each with its next step. They reach Dagster's logs, so no transcript text."""
    waiting: int = 0
    """Items left for a later run: by the exchange, the cost cap or a failed call."""


@dataclass
class StageContext:
    project: Project
    settings: Settings
    db: Database
    progress: Progress = no_progress
    dry_run: bool = False
    """Model calls are counted and not made. `db` is then a scratch copy, and no stage that writes files is run."""
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())
    """The same for every stage of one run, which share its cost cap."""
    code_version: str = ""
    """Covers the running stage's code, prompts and data files. Sessions that another version saw are done again."""

    def pending_sessions(self, stage: str, variant: str = "") -> list[str]:
        """The sessions in the chosen dates that are new, or changed, since this version of `stage` saw them.

        `variant` stands for whatever else shapes the stage's rows, such as the model.
        """
        return self.db.column(
            f"""SELECT s.session_id FROM sessions s
                ANTI JOIN stage_progress p
                  ON p.stage = ? AND p.version = ? AND p.session_id = s.session_id AND p.revision = s.revision
                WHERE {self.in_dates("s.started_at")} ORDER BY s.started_at, s.session_id""",
            [stage, content_id(self.code_version, variant)],
        )

    @contextmanager
    def finishing(self, stage: str, session_ids: Sequence[str], variant: str = "") -> Iterator[None]:
        """One transaction for a stage's results on these sessions and the record that they are done."""
        version = content_id(self.code_version, variant)
        with self.db.transaction():
            yield
            revisions = self.db.tuples(
                "SELECT session_id, revision FROM sessions WHERE session_id IN (SELECT unnest(?))", [list(session_ids)]
            )
            self.db.upsert(
                [StageProgress(stage=stage, version=version, session_id=s, revision=r) for s, r in revisions]
            )

    def in_dates(self, column: str) -> str:
        """A SQL condition: the time in `column` lies within `--since` and `--until`."""
        since, until = self.settings.since, self.settings.until
        conditions = [f"{column} >= TIMESTAMP '{since}'"] if since else []
        if until and until < date.max:
            conditions.append(f"{column} < TIMESTAMP '{until + timedelta(days=1)}'")
        return " AND ".join(conditions) or "TRUE"


class Runner(Protocol):
    """Runs the graph with its checks, leaving out the named stages or groups. `defs/` has it, and hands it down."""

    def __call__(self, context: StageContext, *, without: Collection[str]) -> dict[str, Outcome]: ...
