"""Runs the graph in this process, recording the run in the same history that the Dagster UI shows."""

import logging
import sys
from collections.abc import Sequence

import dagster as dg

from memory_pipeline.defs.graph import JOB, build_definitions
from memory_pipeline.defs.history import discard_history, is_damage, open_history
from memory_pipeline.defs.resources import active_run
from memory_pipeline.errors import UserError, causes
from memory_pipeline.files import private_files
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import Outcome, Progress
from memory_pipeline.store.tables.bookkeeping import FailedCheck

_TAGS = {"started_by": "command line"}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(project: Project, settings: Settings, only: Sequence[str], progress: Progress) -> dict[str, Outcome]:
    # It logs a traceback for a Ctrl-C that comes while it closes a connection, and then passes that on as well.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
    try:
        return _materialise(project, settings, only, progress)
    except BaseException as error:
        if any(isinstance(cause, dg.DagsterExecutionInterruptedError) for cause in causes(error)):
            raise KeyboardInterrupt from error
        if not isinstance(error, Exception) or not is_damage(error):
            raise
    discard_history(project)
    print("Dagster's history of runs was damaged, and starts anew. No result depends on it.", file=sys.stderr)
    return _materialise(project, settings, only, progress)


def _materialise(project: Project, settings: Settings, only: Sequence[str], progress: Progress) -> dict[str, Outcome]:
    with private_files(), active_run(project, settings, progress) as run, open_history(project) as instance:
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
