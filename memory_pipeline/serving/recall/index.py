"""Keeps the snapshot equal to what agents may be served. Only what changed is indexed again, and no model is needed."""

import math
import sqlite3
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.memories import ledger
from memory_pipeline.memories.catalogue import catalogue_of, has_warehouse, load_catalogue
from memory_pipeline.project import Project
from memory_pipeline.repo.instruction_files import instruction_files
from memory_pipeline.serving.recall import lexicon, snapshot
from memory_pipeline.serving.recall.contents import Content, contents
from memory_pipeline.serving.recall.features import RARE_WORD_LENGTH, features_of, signs, terms_of
from memory_pipeline.serving.recall.freshness import Stamps, ledger_trees
from memory_pipeline.serving.recall.snapshot import Snapshot
from memory_pipeline.settings import load_number
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store import warehouse
from memory_pipeline.store.database import Database
from memory_pipeline.text.ids import content_id

_SETTINGS = ("context_tokens", "background_hours")
_TABLES = """
    CREATE TABLE stamps (clone TEXT PRIMARY KEY, branch TEXT, trees TEXT, own TEXT, published TEXT);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value REAL);
    CREATE TABLE lexicon_version (version TEXT);
    CREATE TABLE lexicon (phrase TEXT PRIMARY KEY, vector BLOB, topics TEXT) WITHOUT ROWID;
    CREATE TABLE instruction_files (path TEXT PRIMARY KEY, region TEXT);
    CREATE TABLE items (
        number INTEGER PRIMARY KEY AUTOINCREMENT, shelf TEXT, id TEXT, kind TEXT, region TEXT, branch TEXT,
        evidence INTEGER, at REAL, flagged INTEGER, digest TEXT, signs BLOB, text TEXT, reasoning TEXT, paths TEXT,
        needs TEXT, terms TEXT, cues TEXT, names TEXT, topics TEXT, vector BLOB, length REAL
    );
    CREATE INDEX items_by_region ON items (shelf, region, evidence DESC, at DESC, kind);
    CREATE INDEX items_by_kind ON items (shelf, kind, evidence DESC, at DESC, region);
    CREATE INDEX items_by_branch ON items (shelf, branch, at DESC);
    CREATE INDEX items_by_id ON items (shelf, id);
    CREATE TABLE postings (shelf TEXT, key TEXT, number INTEGER, PRIMARY KEY (shelf, key, number)) WITHOUT ROWID;
    CREATE TABLE frequencies (shelf TEXT, key TEXT, count INTEGER, PRIMARY KEY (shelf, key)) WITHOUT ROWID;
    CREATE TABLE shelves (shelf TEXT PRIMARY KEY, count INTEGER, numbers BLOB, signs BLOB);
    CREATE TABLE encodings (number INTEGER PRIMARY KEY, vector BLOB)
"""


def build_recall_index(context: StageContext) -> Outcome:
    stamps = Stamps(str(context.project.root), str(context.project.state))
    stamps.published = None
    return Outcome(counts=dict(_update(context.project, context.db, stamps)))


def refresh(project: Project) -> None:
    """Brings the snapshot up to the ledger and the published warehouse, with no run."""
    stamps = Stamps(str(project.root), str(project.state))
    with warehouse.reading(project) if has_warehouse(project) else nullcontext() as mined:
        _update(project, mined, stamps)


def _update(project: Project, mined: Database | None, stamps: Stamps) -> Counter[str]:
    row = (stamps.clone, stamps.branch, ledger_trees(str(project.root)), stamps.own, stamps.published)
    decided = ledger.served(project)
    served = contents(catalogue_of(mined, decided) if mined else load_catalogue(project, decided), mined)
    wanted = {content_id(msgspec.json.encode(content).decode()): content for content in served}
    files = [(file.path, file.region) for file in instruction_files(project.root)]
    settings = [(name, load_number(project, name)) for name in _SETTINGS]
    with _writing(project) as db:
        held: dict[str, int] = dict(db.execute("SELECT digest, number FROM items"))
        if held.keys() != wanted.keys():
            _remove(db, [number for digest, number in held.items() if digest not in wanted])
            for digest, content in wanted.items():
                if digest not in held:
                    _add(db, digest, content)
            _summarise(db)
            db.execute("DELETE FROM stamps")  # Other clones share this file, and must check it against their branch.
        db.execute("REPLACE INTO stamps VALUES (?, ?, ?, ?, ?)", row)
        db.executemany("REPLACE INTO settings VALUES (?, ?)", settings)
        db.execute("DELETE FROM instruction_files")
        db.executemany("INSERT INTO instruction_files VALUES (?, ?)", files)
    return Counter({snapshot.MEMORIES: 0, snapshot.TASKS: 0} | Counter(content.shelf for content in served))


@contextmanager
def _writing(project: Project) -> Iterator[Snapshot]:
    project.create_state()
    path = project.state / snapshot.FILE_NAME
    if path.exists() and _is_damaged(project):
        path.unlink(missing_ok=True)
    path.touch(mode=0o600)
    try:
        with closing(snapshot.connect(str(project.state))) as db, db:
            # What is forgotten must leave the file, and readers must not be locked out while a large change is made.
            db.executescript("PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF; BEGIN IMMEDIATE")
            version = [(lexicon.version(),)]
            if (
                snapshot.stored_format(db) != snapshot.FORMAT
                or list(db.execute("SELECT * FROM lexicon_version")) != version
            ):
                _start_afresh(db)
            yield db
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot update {path}: {error}. It is only a copy, so it can be deleted.") from error


def _is_damaged(project: Project) -> bool:
    with closing(snapshot.connect(str(project.state))) as db:
        try:
            db.execute("SELECT count(*) FROM sqlite_master")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return False


def _start_afresh(db: Snapshot) -> None:
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for (table,) in db.execute(tables).fetchall():
        db.execute(f"DROP TABLE {table}")
    for statement in _TABLES.split(";"):
        db.execute(statement)
    db.executemany("INSERT INTO lexicon VALUES (?, ?, ?)", lexicon.entries())
    db.execute("INSERT INTO lexicon_version VALUES (?)", (lexicon.version(),))
    db.execute(f"PRAGMA user_version = {snapshot.FORMAT}")


def _remove(db: Snapshot, numbers: list[int]) -> None:
    for table in ("items", "postings", "encodings") if numbers else ():
        db.execute(f"DELETE FROM {table} WHERE number IN ({','.join(map(str, numbers))})")


def _add(db: Snapshot, digest: str, content: Content) -> None:
    features = features_of(db, content.text)
    cues = terms_of(f"{content.reasoning if content.shelf == snapshot.MEMORIES else ''} {content.cues}")
    cues -= features.terms
    row = {name: getattr(content, name) for name in snapshot.Item.COLUMNS.split(", ")[1:]} | {
        "shelf": content.shelf,
        "digest": digest,
        "paths": "\n".join(content.paths),
        "needs": "\n".join(content.needs),
        "terms": " ".join(sorted(features.terms)),
        "cues": " ".join(sorted(cues)),
        "names": " ".join(sorted(features.names)),
        "topics": " ".join(topic for topic, count in features.topics.items() for _ in range(count)),
        "vector": array("i", features.vector).tobytes(),
        "length": math.hypot(*features.vector, RARE_WORD_LENGTH * len(features.unknown) ** 0.5),
        "signs": signs(features.vector),
    }
    number = db.execute(f"INSERT INTO items ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid
    keys = {
        *features.terms,
        *cues,
        *features.topics,
        *map(snapshot.name_key, features.names),
        *map(snapshot.path_key, content.paths),
        *map(snapshot.failure_key, content.signatures),
    }
    db.executemany("INSERT INTO postings VALUES (?, ?, ?)", [(content.shelf, key, number) for key in sorted(keys)])


def _summarise(db: Snapshot) -> None:
    db.execute("DELETE FROM frequencies")
    db.execute("INSERT INTO frequencies SELECT shelf, key, count(*) FROM postings GROUP BY shelf, key")
    for shelf in (snapshot.MEMORIES, snapshot.TASKS, snapshot.FIXES):
        rows = db.execute("SELECT number, signs FROM items WHERE shelf = ? ORDER BY id", (shelf,)).fetchall()
        numbers = array("q", [number for number, _ in rows]).tobytes()
        packed = b"".join(bits for _, bits in rows)
        db.execute("REPLACE INTO shelves VALUES (?, ?, ?, ?)", (shelf, len(rows), numbers, packed))
