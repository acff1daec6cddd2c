"""SQL for people and agents, which sees what was remembered even before the first run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memory_pipeline.memories.catalogue import has_warehouse, load_catalogue
from memory_pipeline.project import Project
from memory_pipeline.store import warehouse
from memory_pipeline.store.queries import run_query
from memory_pipeline.store.tables.memories import Memory


@contextmanager
def queryable(project: Project) -> Iterator[Project]:
    """`project`, or with no warehouse yet a throwaway one that holds the ledger's memories."""
    if has_warehouse(project) or not (memories := load_catalogue(project).memories):
        yield project
        return
    with TemporaryDirectory() as folder:
        stand_in = Project(project.root, Path(folder))
        with warehouse.writing(stand_in) as db:
            db.replace(Memory, memories)
            warehouse.publish(stand_in, db)
        yield stand_in


def query_memory(
    project: Project, sql: str, limit: int | None = None, seconds: float | None = None
) -> list[dict[str, Any]]:
    with queryable(project) as source:
        return run_query(source, sql, limit, seconds)
