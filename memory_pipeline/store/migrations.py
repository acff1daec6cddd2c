"""Brings a warehouse to the current format.

A new warehouse is created from the table declarations. Changing a declaration therefore needs a migration here that
does the same to older warehouses; the tests hold the two to the same result.
"""

from dataclasses import dataclass

from memory_pipeline.errors import UserError
from memory_pipeline.store.database import Database, sql_string
from memory_pipeline.store.schema import all_tables


@dataclass(frozen=True)
class Migration:
    name: str
    sql: str


# Format 1 is the first. Each entry leads to the next number.
MIGRATIONS: tuple[Migration, ...] = ()


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def stored_version(db: Database) -> int:
    """The warehouse's format, 0 when it is empty."""
    if not db.value("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'schema_migrations'"):
        return 0
    version: int = db.value("SELECT max(version) FROM schema_migrations")
    if version > current_version():
        raise UserError(
            f"The warehouse has format {version} and this memory-pipeline reads up to {current_version()}. "
            "Upgrade memory-pipeline; nothing was changed."
        )
    return version


def migrate(db: Database) -> None:
    version = stored_version(db)
    if version == 0:
        _apply(db, current_version(), Migration("create", _create_everything()))
        return
    for number, migration in enumerate(MIGRATIONS[version - 1 :], start=version + 1):
        _apply(db, number, migration)


def _apply(db: Database, version: int, migration: Migration) -> None:
    with db.transaction():
        db.execute(migration.sql)
        db.execute("INSERT INTO schema_migrations VALUES (?, ?)", [version, migration.name])


def _create_everything() -> str:
    statements = []
    for table in all_tables().values():
        statements += [table.create_statement, f"COMMENT ON TABLE {table.name} IS {sql_string(table.grain)}"]
    return ";\n".join(statements)
