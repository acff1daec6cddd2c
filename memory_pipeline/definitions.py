"""Dagster's entry point. The project is the one that MEMORY_PIPELINE_REPO names, else the working folder's."""

from memory_pipeline.defs.graph import definitions
from memory_pipeline.defs.resources import RunOptions
from memory_pipeline.defs.schedule import daily_schedule

defs = definitions(RunOptions(), schedules=[daily_schedule()])
