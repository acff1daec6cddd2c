"""Puts the assets together with their columns, code versions and checks, and the job that runs them all."""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

import dagster as dg

from memory_pipeline.code_version import code_version, imports_in
from memory_pipeline.defs import tables
from memory_pipeline.defs.active_run import Run
from memory_pipeline.defs.assets import inputs, memories, mining, outputs
from memory_pipeline.models.prompts import prompt_version
from memory_pipeline.operations.checks import checks_on
from memory_pipeline.text.ids import content_id

JOB = "mine"
mine = dg.define_asset_job(
    JOB, description="The whole graph. Options for one run: `resources: {run: {config: {max_cost: 1}}}`"
)
_GROUPS = {"inputs": inputs, "mining": mining, "memories": memories, "outputs": outputs}


def definitions(run: object, **automation: Any) -> dg.Definitions:
    """`run` is the resource that gives the assets their `Run`."""
    sources = [value for value in vars(inputs).values() if isinstance(value, dg.AssetSpec)]
    return dg.Definitions(
        assets=[*(source.replace_attributes(group_name="sources") for source in sources), *stages().values()],
        asset_checks=[_checks(asset) for asset in stages().values() if tables.filled_by(*asset.specs)],
        jobs=[mine],
        resources={"run": run},
        # One process: the steps share the warehouse's one writer, and a process for each costs more than its work.
        executor=dg.in_process_executor,
        **automation,
    )


@cache
def stages() -> dict[str, dg.AssetsDefinition]:
    """Each asset function, by its name."""
    return {
        name: _described(asset, group)
        for group, module in _GROUPS.items()
        for name, asset in vars(module).items()
        if isinstance(asset, dg.AssetsDefinition)
    }


def _described(asset: dg.AssetsDefinition, group: str) -> dg.AssetsDefinition:
    function = asset.op.compute_fn.decorated_fn  # type: ignore[union-attr]
    modules = sorted(imports_in(inspect.getsource(function)))
    version = content_id(code_version(*modules), prompt_version(asset.op.name))

    def describe(spec: dg.AssetSpec) -> dg.AssetSpec:
        table = tables.own_table(spec)
        return spec.replace_attributes(
            group_name=group,
            code_version=version,
            description=f"{function.__doc__}\n\nOne row: {table.grain}" if table else function.__doc__,
            kinds={"duckdb" if table else "python"},
        ).merge_attributes(metadata=tables.declaration(table) if table else {})

    return asset.map_asset_specs(describe)


def _checks(asset: dg.AssetsDefinition) -> dg.AssetChecksDefinition:
    name = asset.op.name
    specs = [
        dg.AssetCheckSpec(check.name, asset=name, description=check.promise, blocking=True)
        for check in checks_on(name, tables.filled_by(*asset.specs))
    ]

    @dg.multi_asset_check(name=f"{name}_checks", specs=specs, can_subset=True, config_schema={})
    def check(context: dg.AssetCheckExecutionContext, run: Run) -> Iterator[dg.AssetCheckResult]:
        faults = run.checked(asset)
        for key in sorted(context.selected_asset_check_keys):
            yield dg.AssetCheckResult(check_name=key.name, passed=not faults[key.name], description=faults[key.name])

    return check
