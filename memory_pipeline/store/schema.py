"""Turns a row type into a table: its docstring is the grain, and each field's annotation describes a column."""

import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, TypeVar

import msgspec

_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN", datetime: "TIMESTAMP", bytes: "BLOB"}


class Row(msgspec.Struct, kw_only=True, gc=False):
    """One row of a table. Times are naive UTC."""


RowT = TypeVar("RowT", bound=Row)


@dataclass(frozen=True)
class Column:
    name: str
    sql_type: str
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    key: tuple[str, ...]
    row_type: type[Row]
    public: bool
    """Whether users may build on it. The others are working tables, which any release may change."""

    @property
    def grain(self) -> str:
        return " ".join((self.row_type.__doc__ or "").split())

    @property
    def comment(self) -> str:
        return self.grain if self.public else f"Working table, which any release may change. {self.grain}"

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        hints = typing.get_type_hints(self.row_type, include_extras=True)
        described = ((name, *typing.get_args(hints[name])) for name in self.row_type.__struct_fields__)
        return tuple(Column(name, _sql_type(kind), description) for name, kind, description in described)

    @property
    def create_statement(self) -> str:
        return f"""CREATE TABLE {self.name} ({", ".join(f'"{c.name}" {c.sql_type}' for c in self.columns)})"""


TABLE_OF: dict[type[Row], Table] = {}


def table(name: str, *key: str, public: bool = False) -> Callable[[type[RowT]], type[RowT]]:
    """Declares the decorated row type as the table `name`, whose rows are unique on `key`."""

    def declare(row_type: type[RowT]) -> type[RowT]:
        TABLE_OF[row_type] = Table(name, key, row_type, public)
        return row_type

    return declare


def _sql_type(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _sql_type(arguments[0])
    if origin is Literal:
        return _SQL_TYPES[type(arguments[0])]
    if origin is list:
        return f"{_sql_type(arguments[0])}[]"
    if origin is dict:
        return f"MAP(VARCHAR, {_sql_type(arguments[1])})"
    return _SQL_TYPES[kind]
