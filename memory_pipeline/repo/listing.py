"""The `repository` stage."""

from memory_pipeline.repo.git import git
from memory_pipeline.repo.tree import Tree
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.repository import RepositoryFile


def list_repository(context: StageContext) -> Outcome:
    entries = (entry.partition("\t") for entry in git(context.project.root, "ls-files", "--stage", "-z").split("\0"))
    # Keyed by path, since a file in conflict is listed once for each side.
    files = {path: RepositoryFile(path=path, blob=details.split()[1]) for details, _, path in entries if path}
    context.db.replace(RepositoryFile, files.values())
    return Outcome()


def listed_tree(db: Database) -> Tree:
    """The tracked paths as this stage found them, so that all later stages of a run see the same."""
    return Tree(db.column("SELECT path FROM repository"))
