"""What Dagster is told about an asset's tables: their columns, where those come from, and what they hold now."""

from typing import Any

import dagster as dg

from memory_pipeline.store.database import Database
from memory_pipeline.store.schema import Table
from memory_pipeline.store.tables import all_tables
from memory_pipeline.text.ids import content_id

_PREVIEW_ROWS = 5
_PREVIEW_CHARACTERS = 160

# By asset and column, the upstream columns that it is made from.
_LINEAGE = {
    "shards": {
        "shard_id": "messages.session_id messages.message_id",
        "text": "messages.text fact_extractions.text pitfalls.text research_topics.question",
        "session_id": "messages.session_id",
        "message_id": "messages.message_id",
        "quote": "messages.text",
        "person": "sessions.person",
        "witness_id": "sessions.witness_id",
        "timestamp": "messages.timestamp sessions.started_at",
    },
    "memories": {
        "memory_id": "grouped_memories.memory_id",
        "kind": "shards.kind",
        "text": "shards.text",
        "reasoning": "shards.reasoning",
        "paths": "shards.paths repository.path",
        "region": "shards.paths repository.path",
        "sessions": "shards.witness_id",
        "people": "shards.person",
        "score": "shards.strength shards.effort shards.witness_id shards.person shards.timestamp",
        "rank": "shards.strength shards.effort shards.witness_id shards.person shards.timestamp",
        "status": "shards.outright shards.witness_id known_memories.text",
        "status_reason": "known_memories.text",
        "first_seen": "shards.timestamp",
        "last_seen": "shards.timestamp",
    },
    "citations": {
        "memory_id": "grouped_memories.memory_id",
        "shard_id": "shards.shard_id",
        "session_id": "shards.session_id",
        "message_id": "shards.message_id",
        "quote": "shards.quote",
        "position": "shards.strength",
    },
}


def own_table(spec: dg.AssetSpec) -> Table | None:
    return all_tables().get(spec.key.to_user_string())


def filled_by(*specs: dg.AssetSpec) -> list[Table]:
    """The assets' own tables, and the working tables that they name."""
    tables = all_tables()
    names = [name for spec in specs for name in (spec.key.to_user_string(), *spec.metadata.get("working_tables", ()))]
    return [tables[name] for name in names if name in tables]


def declaration(table: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(column.name, column.sql_type, column.description) for column in table.columns]
    metadata: dict[str, Any] = {"dagster/table_name": table.name, "dagster/column_schema": dg.TableSchema(columns)}
    if lineage := _LINEAGE.get(table.name):
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(
            {column: [dg.TableColumnDep(*name.split(".")) for name in made.split()] for column, made in lineage.items()}
        )
    return metadata


def contents(db: Database, spec: dg.AssetSpec) -> dict[str, Any]:
    if not (table := own_table(spec)):
        return {}
    names = [column.name for column in table.columns]
    cells = f"left(COLUMNS(*)::VARCHAR, {_PREVIEW_CHARACTERS})"
    rows = db.tuples(f"SELECT {cells} FROM (FROM {table.name} LIMIT {_PREVIEW_ROWS})")
    # A table and not Markdown, so that transcript text is never rendered.
    preview = dg.MetadataValue.table(
        [dg.TableRecord(dict(zip(names, row, strict=True))) for row in rows],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )
    # The UI looks for column lineage in the last materialisation.
    lineage = {key: value for key, value in spec.metadata.items() if key == "dagster/column_lineage"}
    return {"dagster/row_count": db.value(f"SELECT count(*) FROM {table.name}"), "preview": preview, **lineage}


def data_version(db: Database, spec: dg.AssetSpec) -> dg.DataVersion | None:
    """Follows the rows, in whatever order. For an asset that is a file, Dagster derives one from code and inputs."""
    if not own_table(spec):
        return None
    sums = [db.value(f"SELECT sum(hash(each_row)) FROM {table.name} each_row") for table in filled_by(spec)]
    return dg.DataVersion(content_id(*map(str, sums)))
