"""Typed rows in and out of one DuckDB connection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from memory_pipeline.store.schema import TABLE_OF, Row, RowT, Table

Parameters = Sequence[Any] | dict[str, Any]


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, staging_file: Path) -> None:
        self.connection = connection
        self._staging_file = staging_file
        self._in_transaction = False

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self.connection.execute(sql, parameters)

    def tuples(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in self.tuples(sql, parameters)]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, parameters)), None)

    def records(self, sql: str, parameters: Parameters = ()) -> list[dict[str, Any]]:
        result = self.connection.execute(sql, parameters)
        names = [description[0] for description in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def select(self, row_type: type[RowT], clauses: str = "", parameters: Parameters = ()) -> list[RowT]:
        """Rows of one table. `clauses` follows FROM, as in `WHERE kind = ? ORDER BY rank`."""
        table = TABLE_OF[row_type]
        columns = ", ".join(f'{table.name}."{column.name}"' for column in table.columns)
        return [row_type(**row) for row in self.records(f"SELECT {columns} FROM {table.name} {clauses}", parameters)]

    def insert(self, rows: Sequence[Row]) -> None:
        """Appends rows of one type."""
        if rows:
            table = TABLE_OF[type(rows[0])]
            with self._staged(table, rows) as source:
                self.execute(f"INSERT INTO {table.name} BY NAME {source}")

    def upsert(self, rows: Sequence[Row]) -> None:
        """Adds rows of one type, in place of any with the same key."""
        if rows:
            table = TABLE_OF[type(rows[0])]
            same_key = " AND ".join(f'{table.name}."{name}" IS NOT DISTINCT FROM new."{name}"' for name in table.key)
            with self.transaction(), self._staged(table, rows) as source:
                self.execute(f"DELETE FROM {table.name} USING ({source}) AS new WHERE {same_key}")
                self.execute(f"INSERT INTO {table.name} BY NAME {source}")

    def replace(
        self, row_type: type[RowT], rows: Iterable[RowT], where: str = "TRUE", parameters: Parameters = ()
    ) -> None:
        """Swaps the rows that match `where`, by default all, for `rows`."""
        new_rows = list(rows)
        with self.transaction():
            self.execute(f"DELETE FROM {TABLE_OF[row_type].name} WHERE {where}", parameters)
            self.insert(new_rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. An inner transaction joins the outer one."""
        if self._in_transaction:
            yield
            return
        self.connection.begin()
        self._in_transaction = True
        try:
            yield
            self.connection.commit()
        except BaseException:
            with suppress(duckdb.Error):  # A failed commit has rolled back already; its error is the one to show.
                self.connection.rollback()
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def _staged(self, table: Table, rows: Sequence[Row]) -> Iterator[str]:
        """A query that yields `rows`. DuckDB reads a JSON file far faster than it binds Python values."""
        types = ", ".join(f"'{c.name}': '{c.sql_type.replace('BLOB', 'VARCHAR')}'" for c in table.columns)
        values = ", ".join(
            f'from_base64("{c.name}") AS "{c.name}"' if c.sql_type == "BLOB" else f'"{c.name}"' for c in table.columns
        )
        try:
            size = self._staging_file.write_bytes(msgspec.json.Encoder().encode_lines(rows))
            yield (
                f"SELECT {values} FROM read_json({sql_string(str(self._staging_file))}, columns = {{{types}}}, "
                f"format = 'newline_delimited', hive_partitioning = false, maximum_object_size = {size + 1024})"
            )
        finally:
            self._staging_file.unlink(missing_ok=True)


def sql_string(text: str) -> str:
    """A string literal, for the few places where DuckDB takes no parameter."""
    return "'" + text.replace("'", "''") + "'"
