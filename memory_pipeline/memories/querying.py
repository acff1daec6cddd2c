"""SQL for people and agents, which sees what was remembered even before the first run."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memory_pipeline.memories.catalogue import has_warehouse, load_catalogue
from memory_pipeline.project import Project
from memory_pipeline.store import warehouse
from memory_pipeline.store.queries import run_query
from memory_pipeline.store.tables.memories import Memory


def query_memory(
    project: Project, sql: str, limit: int | None = None, seconds: float | None = None
) -> list[dict[str, Any]]:
    """As `run_query`. With no warehouse yet, it asks a throwaway one that holds the ledger's memories."""
    if has_warehouse(project) or not (memories := load_catalogue(project).memories):
        return run_query(project, sql, limit, seconds)
    with TemporaryDirectory() as folder:
        stand_in = Project(project.root, Path(folder))
        with warehouse.writing(stand_in) as db:
            db.replace(Memory, memories)
            warehouse.publish(stand_in, db)
        return run_query(stand_in, sql, limit, seconds)
