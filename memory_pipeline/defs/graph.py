"""The assets, the job that runs them all and its schedule."""

from collections.abc import Sequence

import dagster as dg

from memory_pipeline.defs.assets import GROUP, stage_asset
from memory_pipeline.defs.resources import RESOURCE_KEY
from memory_pipeline.operations.pipeline import SOURCES, STAGES

JOB = "mine"


def build_definitions(resource: object, schedules: Sequence[dg.ScheduleDefinition] = ()) -> dg.Definitions:
    sources = [dg.AssetSpec(name, description=about, group_name=GROUP) for name, about in SOURCES.items()]
    return dg.Definitions(
        assets=[*sources, *map(stage_asset, STAGES)],
        jobs=[dg.define_asset_job(JOB, description="The whole graph, with the user's saved settings.")],
        schedules=schedules,
        resources={RESOURCE_KEY: resource},
        # One process: the steps share the warehouse's one writer, and a process for each costs more than its work.
        executor=dg.in_process_executor,
    )
