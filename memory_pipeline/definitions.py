"""Dagster's entry point. The project is the one that MEMORY_PIPELINE_REPO names, else the working folder's."""

from memory_pipeline.defs.graph import build_definitions
from memory_pipeline.defs.resources import saved_settings_run
from memory_pipeline.defs.schedule import daily_schedule

defs = build_definitions(saved_settings_run, [daily_schedule()])
