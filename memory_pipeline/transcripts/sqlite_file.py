"""Opens an agent's SQLite database without changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memory_pipeline.transcripts import limits
from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.source import LocalFile


def tables(content: Content) -> set[str]:
    """Empty when it is not a database."""
    if not content.is_database:
        return set()
    with opened(content) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


@contextmanager
def opened(content: Content) -> Iterator[sqlite3.Connection]:
    opener = content.source.opener
    if not isinstance(opener, LocalFile):
        raise limits.Refused("a database must be a local file")
    try:
        with closing(sqlite3.connect(f"{Path(opener.path).as_uri()}?mode=ro", uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.LINE_BYTES)
            yield database
    except sqlite3.OperationalError as error:
        raise OSError(f"SQLite says: {error}") from error  # Often a lock, so it is tried again next time.
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes.
        raise limits.Refused("a damaged database, or one with a value that is too long") from error
