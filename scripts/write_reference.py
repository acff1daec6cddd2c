"""Writes the two reference pages that come from the code: docs/commands.md and docs/columns.md."""

from pathlib import Path

import typer

from memory_pipeline.cli.main import app
from memory_pipeline.store.tables import all_tables
from memory_pipeline.store.views import VIEWS

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- Written by scripts/write_reference.py. Change the code, then run `make docs`. -->"


def commands_page():
    lines = ["# Commands", "", NOTICE]
    for name, context in _commands(typer.main.get_command(app), "memory-pipeline", None):
        lines += ["", f"## {name}", "", "```text", context.get_help(), "```"]
    return "\n".join(lines) + "\n"


def columns_page():
    tables = all_tables().values()
    lines = ["# Tables and columns", "", NOTICE, ""]
    lines.append("Keys are in bold. Times are UTC. The warehouse holds these descriptions too, as DuckDB comments.")
    for table in tables:
        lines += _section(table.name, table.comment, table.columns, table.key) if table.public else []
    for view in VIEWS:
        lines += _section(view.name, f"A view. {view.comment}", view.columns)
    lines += ["", "## Working tables", "", "Any release may change these. `FROM duckdb_columns()` describes them.", ""]
    lines += ["| Table | A row is |", "| --- | --- |"]
    lines += [f"| `{table.name}` | {table.grain} |" for table in tables if not table.public]
    return "\n".join(lines) + "\n"


def _section(title, summary, columns, key=()):
    lines = ["", f"## {title}", "", summary, "", "| Column | Type | Meaning |", "| --- | --- | --- |"]
    for column in columns:
        name = f"**`{column.name}`**" if column.name in key else f"`{column.name}`"
        lines.append(f"| {name} | {column.sql_type} | {column.description.replace('|', '&#124;')} |")
    return lines


def _commands(command, name, parent):
    context = typer.Context(
        command, parent=parent, info_name=name.split()[-1], terminal_width=110, max_content_width=110
    )
    yield name, context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {child_name}".removeprefix("memory-pipeline "), context)


PAGES = {"commands.md": commands_page, "columns.md": columns_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        (DOCS / file_name).write_text(page(), encoding="utf-8")
