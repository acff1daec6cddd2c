"""Opens the warehouse.

One writer at a time, under a lock, changes a working copy. Everyone else reads the published copy, which is swapped
in whole. So a reader never waits for a run or sees half of one, and no SQL client can block a run.
"""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from memory_pipeline.errors import UserError
from memory_pipeline.files import replacing
from memory_pipeline.project import Project
from memory_pipeline.store.database import Database, sql_string
from memory_pipeline.store.migrations import current_version, migrate, stored_version

# The tables are small: more threads cost more CPU than they save, and no query may download an extension.
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


class WarehouseBusy(UserError):
    """Another process is writing, and the caller chose not to wait."""


@contextmanager
def reading(project: Project) -> Iterator[Database]:
    """The published warehouse, read-only and unable to reach any other file."""
    if not project.warehouse.exists():
        if not project.working_warehouse.exists():
            raise UserError("Nothing has been mined for this repository yet. Start with `memory-pipeline run`.")
        _republish(project)
    with _connected(project.warehouse, read_only=True) as db:
        if stored_version(db) == current_version():
            yield db
            return
    _republish(project)
    with _connected(project.warehouse, read_only=True) as db:
        yield db


@contextmanager
def writing(project: Project, *, wait: bool = True) -> Iterator[Database]:
    """The working warehouse, migrated and locked. Readers see the changes after `publish`."""
    with locked(project, wait=wait):
        working = project.working_warehouse
        if project.warehouse.exists() and not working.exists():
            with replacing(working) as scratch:
                shutil.copyfile(project.warehouse, scratch)
        elif not working.exists():
            # Created aside, since DuckDB cannot open a file whose writer was killed before the header was whole.
            with replacing(working) as scratch:
                scratch.unlink()
                duckdb.connect(scratch).close()
        with _connected(working, read_only=False) as db:
            migrate(db)
            if not project.warehouse.exists() and not db.value("SELECT count(*) FROM sessions"):
                publish(project, db)  # So that `sql` and `list` answer during the first run.
            yield db


def publish(project: Project, db: Database) -> None:
    """Makes the working warehouse's content the one that readers see, unless it has failed a check."""
    if db.value("SELECT count(*) FROM failed_checks"):
        return
    db.execute("CHECKPOINT warehouse")
    with replacing(project.warehouse) as scratch:
        shutil.copyfile(project.working_warehouse, scratch)


@contextmanager
def locked(project: Project, *, wait: bool = True) -> Iterator[None]:
    """Holds the writer's lock, which the system frees if its holder dies. A holder may take it again."""
    from filelock import FileLock, Timeout

    project.create_state()
    project.working_warehouse.parent.mkdir(exist_ok=True, mode=0o700)
    lock = FileLock(project.working_warehouse.with_name("lock"), is_singleton=True, mode=0o600)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise WarehouseBusy("A run is in progress. Try again when it ends.") from None
        print("Waiting for another run to finish...", file=sys.stderr)
        lock.acquire()
    try:
        if lock.lock_counter == 1:
            for path in (project.warehouse, project.working_warehouse):
                for leftover in path.parent.glob(f".{path.name}.*.partial*"):
                    leftover.unlink()
        yield
    finally:
        lock.release()


def _republish(project: Project) -> None:
    with writing(project) as db:
        publish(project, db)


@contextmanager
def _connected(path: Path, *, read_only: bool) -> Iterator[Database]:
    # Attached to a private instance: DuckDB shares instances by path, which would serve a copy since replaced.
    connection = duckdb.connect(config=_CONFIG)
    mode = "READ_ONLY" if read_only else "READ_WRITE"
    try:
        connection.execute(f"ATTACH {sql_string(str(path))} AS warehouse ({mode}); USE warehouse")
    except duckdb.Error as error:
        raise UserError(_cannot_open(path, error)) from error
    # An empty spill folder keeps DuckDB from writing transcript text into the current folder.
    connection.execute("SET temp_directory = ?", ["" if read_only else f"{path}.tmp"])
    if read_only:
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    try:
        with connection:
            yield Database(connection, path.with_name("staging.ndjson"))
    except duckdb.Error as error:
        if os.strerror(errno.ENOSPC) not in str(error):
            raise
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error


def _cannot_open(path: Path, error: duckdb.Error) -> str:
    if "lock" in str(error).lower():
        return f"Another DuckDB client has {path} open for writing. Close it, or open it with `duckdb -readonly`."
    return (
        f"Cannot open {path}: {error}\nIf it is damaged, move it aside and run again: "
        "the published and the working warehouse are each restored from the other."
    )
