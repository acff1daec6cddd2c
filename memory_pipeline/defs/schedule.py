"""The schedule that runs the whole graph."""

import dagster as dg
import tzlocal

from memory_pipeline.defs.graph import JOB
from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings, load_settings


def daily_schedule() -> dg.ScheduleDefinition:
    try:
        settings = load_settings(Project.locate())
    except UserError:
        settings = Settings()  # The graph can be browsed anywhere; a run reports the fault.
    return schedule_at(settings.schedule)


def schedule_at(cron: str) -> dg.ScheduleDefinition:
    try:
        return dg.ScheduleDefinition(
            name="daily",
            job_name=JOB,
            cron_schedule=cron,
            execution_timezone=tzlocal.get_localzone_name() or "UTC",
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Mines new sessions with the saved settings. The `schedule` setting says when.",
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise UserError(
            f'The schedule {cron!r} is not a cron expression. Try `memory-pipeline schedule --cron "0 6 * * *"`.'
        ) from error
