"""Runs the graph in this process, recording the run in the same history that the Dagster UI shows."""

from collections.abc import Sequence

import dagster as dg

from memory_pipeline.defs.graph import JOB, build_definitions
from memory_pipeline.defs.home import prepare_home
from memory_pipeline.defs.resources import active_run
from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import Outcome, Progress
from memory_pipeline.store.tables.bookkeeping import FailedCheck

_TAGS = {"started_by": "command line"}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(project: Project, settings: Settings, only: Sequence[str], progress: Progress) -> dict[str, Outcome]:
    with (
        active_run(project, settings, progress) as run,
        dg.DagsterInstance.from_config(str(prepare_home(project))) as instance,
    ):
        _close_killed_runs(instance)
        job = build_definitions(run).resolve_job_def(JOB)
        try:
            job.execute_in_process(
                _QUIET, instance=instance, tags=_TAGS, asset_selection=[dg.AssetKey(name) for name in only] or None
            )
        except dg.Failure as failure:
            raise UserError(failure.description) from failure
        except dg.DagsterError:
            if not run.context.db.select(FailedCheck):
                raise
        for failed in run.context.db.select(FailedCheck):
            raise UserError(
                f"The check {failed.name} failed on {failed.stage}: {failed.detail} "
                "Nothing was published, and the last results stand. A full `run` checks again."
            )
    return run.outcomes


def _close_killed_runs(instance: dg.DagsterInstance) -> None:
    """We hold the lock, so any command-line run that still looks alive was killed."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags=_TAGS)):
        instance.report_run_failed(run, "The process was killed. The next run carried on from there.")
