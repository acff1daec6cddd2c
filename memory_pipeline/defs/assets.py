"""Makes a Dagster asset of a stage: it calls the stage, runs its checks and reports what is in its tables."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from memory_pipeline.defs.resources import RESOURCE_KEY, ActiveRun
from memory_pipeline.errors import UserError
from memory_pipeline.operations.checks import checks_on, run_checks
from memory_pipeline.operations.pipeline import STAGES, Stage
from memory_pipeline.stage import Outcome
from memory_pipeline.store.database import Database
from memory_pipeline.store.schema import Table, all_tables

# One group, so that the lineage view opens on the whole graph.
GROUP = "memory_pipeline"
_PREVIEW_ROWS = 5
_PREVIEW_CHARACTERS = 160


def stage_asset(stage: Stage) -> dg.AssetsDefinition:
    tables = [all_tables()[name] for name in stage.tables]

    @dg.asset(
        name=stage.name,
        deps=list(stage.depends_on),
        group_name=GROUP,
        description="\n\n".join([stage.description, *(f"`{table.name}`: {table.grain}" for table in tables)]),
        kinds={"duckdb"} if tables else {"python"},
        code_version=stage.code_version,
        metadata={"dagster/table_name": tables[0].name, "dagster/column_schema": _schema(tables[0])} if tables else {},
        check_specs=[
            dg.AssetCheckSpec(check.name, asset=stage.name, description=check.promise, blocking=True)
            for check in checks_on(stage.name, tables)
        ],
        # The listed order decides what a tight cost cap is spent on first.
        op_tags={"dagster/priority": str(-STAGES.index(stage))},
        required_resource_keys={RESOURCE_KEY},
    )
    def materialise(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        run: ActiveRun = getattr(context.resources, RESOURCE_KEY)
        run.unfinished.add(stage.name)
        run.context.progress(stage.name, 0, 0)
        try:
            outcome = run.outcomes[stage.name] = stage.run(run.context)
        except UserError as error:
            raise dg.Failure(str(error)) from error
        for note in outcome.notes:
            context.log.warning(note)
        faults = run_checks(run.context, stage.name, tables)
        run.unfinished.remove(stage.name)
        yield dg.MaterializeResult(
            metadata={} if any(faults.values()) else _metadata(run.context.db, tables, outcome),
            check_results=[
                dg.AssetCheckResult(check_name=name, passed=not fault, description=fault)
                for name, fault in faults.items()
            ],
            # A new version for each run is what marks the assets below as stale.
            data_version=dg.DataVersion(context.run.run_id),
        )

    return materialise


def _schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, c.sql_type, c.description) for c in table.columns])


def _metadata(db: Database, tables: list[Table], outcome: Outcome) -> dict[str, Any]:
    metadata: dict[str, Any] = {**outcome.counts, "waiting": outcome.waiting}
    for table in tables:
        label = "dagster/row_count" if table is tables[0] else f"rows in {table.name}"
        metadata[label] = db.value(f"SELECT count(*) FROM {table.name}")
    if tables:
        # A table and not Markdown, so that transcript text is never rendered.
        names = [column.name for column in tables[0].columns]
        cells = f"left(COLUMNS(*)::VARCHAR, {_PREVIEW_CHARACTERS})"
        rows = db.tuples(f"SELECT {cells} FROM (FROM {tables[0].name} LIMIT {_PREVIEW_ROWS})")
        metadata["preview"] = dg.MetadataValue.table(
            [dg.TableRecord(dict(zip(names, row, strict=True))) for row in rows],
            dg.TableSchema([dg.TableColumn(name) for name in names]),
        )
    return metadata
