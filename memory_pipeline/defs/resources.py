"""What the assets of one run share: the locked warehouse and the settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import dagster as dg

from memory_pipeline.models.call_log import discard_cut_answers
from memory_pipeline.operations.forgetting.withdrawals import before_run
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings, load_settings
from memory_pipeline.stage import Outcome, Progress, StageContext, no_progress
from memory_pipeline.store import warehouse

RESOURCE_KEY = "active_run"


@dataclass
class ActiveRun:
    context: StageContext
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)


@contextmanager
def active_run(project: Project, settings: Settings, progress: Progress = no_progress) -> Iterator[ActiveRun]:
    """Publishes at the end, unless a stage broke off: readers then keep the last complete results."""
    with warehouse.writing(project) as db:
        discard_cut_answers(db)
        run = ActiveRun(StageContext(project, settings, db, progress))
        yield run
        if not run.unfinished:
            warehouse.publish(project, db)


@dg.resource(description="The repository's warehouse, locked for this run, and the user's saved settings.")
def saved_settings_run(context: dg.InitResourceContext) -> Iterator[ActiveRun]:
    def clear_history() -> None:
        """Earlier runs hold previews of rows."""
        assert context.instance
        for earlier in context.instance.get_runs():
            if earlier.is_finished:
                context.instance.delete_run(earlier.run_id)

    project = Project.locate()
    settings = load_settings(project)
    for note in before_run(project, settings, clear_history):
        dg.get_dagster_logger().warning(note)
    with active_run(project, settings) as run:
        yield run
