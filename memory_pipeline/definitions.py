"""Dagster's entry point. The project is the one that MEMORY_PIPELINE_REPO names, else the working folder's."""

from memory_pipeline.defs.graph import definitions
from memory_pipeline.defs.resources import RunOptions
from memory_pipeline.defs.schedule import daily_schedule
from memory_pipeline.defs.sensors import catch_up

defs = definitions(RunOptions(), schedules=[daily_schedule()], sensors=[catch_up])
