"""Dagster's record of runs. Nothing is derived from it, so it is never allowed to stand in a run's way."""

import shutil
import sqlite3

import dagster as dg

from memory_pipeline.defs.home import prepare_home, write_configuration
from memory_pipeline.errors import causes
from memory_pipeline.project import Project

_STORES = ("history", "schedules")
_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}


def open_history(project: Project) -> dg.DagsterInstance:
    """The caller holds the warehouse's lock."""
    home = prepare_home(project)
    if missing := [name for name in _STORES if not (home / name).exists()]:
        # Created aside: Dagster takes tables that a killed process left half made for those of an old version.
        aside = home / "new"
        shutil.rmtree(aside, ignore_errors=True)
        write_configuration(aside)
        with dg.DagsterInstance.from_config(str(aside)) as instance:
            _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
        for name in missing:
            (aside / name).rename(home / name)
        shutil.rmtree(aside)
    return dg.DagsterInstance.from_config(str(home))


def is_damage(error: BaseException) -> bool:
    """Whether `error` says that one of the history's files is not what Dagster wrote."""
    # Dagster alone reaches SQLite through SQLAlchemy. A full disk or a busy file says nothing against the history.
    through_dagster = any(type(cause).__module__.startswith(("sqlalchemy", "alembic")) for cause in causes(error))
    codes = {cause.sqlite_errorcode & 0xFF for cause in causes(error) if hasattr(cause, "sqlite_errorcode")}
    return through_dagster and codes <= _DAMAGED


def discard_history(project: Project) -> None:
    for name in _STORES:
        shutil.rmtree(project.dagster_home / name, ignore_errors=True)
