"""The code heat map."""

from memory_pipeline.store.database import Database
from memory_pipeline.web.paging import Record, page
from memory_pipeline.web.session_browser import add_titles

_FILES_DRAWN = 300


def busiest_files(db: Database, folder: str = "") -> Record:
    query = "SELECT * FROM code_heat_map WHERE starts_with(path, $prefix) AND reads + edits > 0"
    prefix = f"{folder}/" if folder else ""
    return page(db, query, {"prefix": prefix}, order="reads + edits DESC, path", offset=0, size=_FILES_DRAWN)


def file_history(db: Database, path: str) -> Record:
    sessions = db.records(
        """SELECT session_id, s.person, started_at, reads, edits FROM code_touches JOIN sessions s USING (session_id)
           WHERE path = ? ORDER BY started_at DESC, session_id LIMIT 8""",
        [path],
    )
    memories = db.records(
        """SELECT memory_id, kind, text FROM memories
           WHERE list_contains(paths, ?) AND status IN ('proposed', 'approved', 'known') ORDER BY rank LIMIT 5""",
        [path],
    )
    return {"sessions": add_titles(db, sessions), "memories": memories}
