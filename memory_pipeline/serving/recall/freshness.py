"""Opens the snapshot only when it agrees with the ledger, so that a decision shows at once and with no run."""

import os
import sqlite3

from memory_pipeline.locations import common_git_dir
from memory_pipeline.memories.ledger_stamp import branch_stamp, own_stamp
from memory_pipeline.repo.worktree import file_stamp
from memory_pipeline.serving.recall import snapshot
from memory_pipeline.serving.recall.snapshot import Snapshot


class Stamps:
    """What a snapshot is built from. Take them before reading, so that a change meanwhile is not missed."""

    def __init__(self, root: str, state: str) -> None:
        self.clone = common_git_dir(root)
        self.branch = branch_stamp(root)
        self.own = f"{own_stamp(state)} {file_stamp(os.path.join(state, 'settings.toml'))}"
        self.published: str | None = file_stamp(os.path.join(state, "warehouse.duckdb"))
        """None in a run, which builds the snapshot from a warehouse that it has yet to publish."""


def open_current(root: str, state: str) -> Snapshot:
    if os.path.exists(os.path.join(state, snapshot.FILE_NAME)):
        db = snapshot.connect(state)
        try:
            if _is_current(db, root, Stamps(root, state)):
                return db
        except sqlite3.DatabaseError:
            pass  # Damaged, or of another format: `refresh` replaces it or says why it cannot.
        db.close()
    from pathlib import Path

    from memory_pipeline.project import Project
    from memory_pipeline.serving.recall.index import refresh

    refresh(Project(Path(root), Path(state)))
    return snapshot.connect(state)


def ledger_trees(root: str) -> str:
    """Git's ids for the ledger's folder on the default branch."""
    from pathlib import Path

    from memory_pipeline.memories.ledger import default_branch_refs
    from memory_pipeline.project import Project
    from memory_pipeline.repo.git import git_bytes

    folder = Project(Path(), Path()).team_ledger.as_posix()
    names = "".join(f"{ref}:{folder}\n" for ref in default_branch_refs(Path(root)))
    return git_bytes(root, "cat-file", "--batch-check", stdin=names.encode()).decode(errors="replace")


def _is_current(db: Snapshot, root: str, now: Stamps) -> bool:
    row = db.execute("SELECT branch, trees, own, published FROM stamps WHERE clone = ?", (now.clone,)).fetchone()
    if not row or row[2] != now.own or row[3] not in (None, now.published):
        return False
    if snapshot.stored_format(db) != snapshot.FORMAT:
        return False
    if row[0] != now.branch:
        # Most commits and fetches leave the ledger alone, which is far cheaper to check than to read it again.
        if row[1] != ledger_trees(root):
            return False
        db.execute("UPDATE stamps SET branch = ? WHERE clone = ? AND trees = ?", (now.branch, now.clone, row[1]))
    return True
