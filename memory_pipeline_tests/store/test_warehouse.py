import csv
import io
import random
from datetime import datetime
from pathlib import Path

import duckdb
import pytest

import memory_pipeline
from memory_pipeline.errors import UserError
from memory_pipeline.store import migrations, warehouse
from memory_pipeline.store.tables import all_tables
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.store.views import VIEWS
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import cli, cli_json, query

COLUMNS = "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"
COMMENTS = """SELECT table_name, comment FROM duckdb_tables()
              UNION SELECT view_name, comment FROM duckdb_views() WHERE NOT internal"""


def assert_as_declared(project):
    declared = [*all_tables().values(), *VIEWS]
    columns = sorted((t.name, c.name, c.sql_type, c.description) for t in declared for c in t.columns)
    with warehouse.reading(project) as db:
        assert db.tuples(COLUMNS) == columns, "A changed declaration needs a migration."
        assert dict(db.tuples(COMMENTS)) == {relation.name: relation.comment for relation in declared}


def shard(shard_id, text="Use tabs.", **fields):
    given = {"kind": "rule", "reasoning": "", "session_id": "s", "message_id": "m", "quote": text, "strength": 0.5}
    return Shard(shard_id=shard_id, text=text, **given | fields)


def store(project, *rows):
    with warehouse.writing(project) as db:
        db.upsert(rows)
        warehouse.publish(project, db)


def test_any_text_comes_back_as_it_went_in(project):
    chance = random.Random(3)
    pieces = ["'", '"', "\\", "\n", "\r", "\0", "?", "$1", "é", "中", "😀", "null", "2026-01-01", " ", "--", "\u2028"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(200)]
    rows = [
        shard(f"{n:03}", text, paths=[text], timestamp=datetime(2026, 1, 2, 3, 4, 5, n)) for n, text in enumerate(texts)
    ]
    store(project, *rows)
    with warehouse.reading(project) as db:
        assert db.select(Shard, "ORDER BY shard_id") == rows


def test_a_failed_transaction_leaves_nothing(project):
    store(project, shard("a"))
    with warehouse.writing(project) as db:
        with pytest.raises(RuntimeError), db.transaction():
            db.replace(Shard, [shard("b")])
            raise RuntimeError
        assert db.column("SELECT shard_id FROM shards") == ["a"]


def test_commands_read_the_last_results_while_a_writer_works(project):
    store(project, shard("a"))
    with warehouse.writing(project) as db:
        db.insert([shard("b")])
        assert cli_json(project, "sql", "SELECT shard_id FROM shards") == [{"shard_id": "a"}]


def test_an_outside_client_cannot_block_a_writer(project):
    store(project, shard("a"))
    with duckdb.connect(project.warehouse):
        assert len(cli_json(project, "sql", "FROM shards")) == 1
        store(project, shard("b"))
        assert len(cli_json(project, "sql", "FROM shards")) == 2


@pytest.mark.parametrize("lost", ["warehouse", "working_warehouse"])
def test_each_copy_is_restored_from_the_other(project, lost):
    store(project, shard("a"))
    getattr(project, lost).unlink()
    store(project, shard("b"))
    assert len(query(project, "FROM shards")) == 2


def test_the_first_format_migrates_to_the_declared_tables(project):
    project.create_state()
    with duckdb.connect(project.warehouse) as old:
        old.execute(Path(__file__).with_name("format_1.sql").read_text())
        old.execute("INSERT INTO schema_migrations VALUES (1, 'create'); INSERT INTO shards (shard_id) VALUES ('a')")
        old.execute("INSERT INTO sessions (session_id) VALUES ('s')")
    assert_as_declared(project)
    assert query(project, "SELECT shard_id FROM shard_details") == [{"shard_id": "a"}]
    assert query(project, "SELECT session_id, cost_usd FROM sessions") == [{"session_id": "s", "cost_usd": None}]


def test_an_older_warehouse_is_readable_while_its_working_copy_has_failed_a_check(project):
    project.working_warehouse.parent.mkdir(parents=True)
    for path in (project.warehouse, project.working_warehouse):
        with duckdb.connect(path) as old:
            old.execute(Path(__file__).with_name("format_1.sql").read_text())
            old.execute("INSERT INTO schema_migrations VALUES (1, 'create')")
    with duckdb.connect(project.working_warehouse) as old:
        old.execute(
            "INSERT INTO failed_checks VALUES ('shards', 'keys', ''); INSERT INTO shards (shard_id) VALUES ('a')"
        )
    assert query(project, "FROM shard_details") == []


def test_views_and_comments_outlast_forgetting_and_serve_any_client(project, tmp_path):
    folder = tmp_path / "sessions"
    rule = "No, never round prices before tax. Always round the total, in every module."
    for name in ("kept", "gone"):
        ClaudeSession(name).human("Fix the cart").shell("make", fails="no rule").agent("Done.").human(rule).save(folder)
    cli(project, "run", "--sessions", str(folder))
    assert_as_declared(project)
    cli(project, "forget", "--session", "gone")
    assert_as_declared(project)
    with duckdb.connect() as client:
        client.execute(f"ATTACH '{project.warehouse}' AS mine (READ_ONLY)")
        for view in ("shard_details", "citation_details"):
            joined = (
                f"SELECT DISTINCT message_text, person, memory_text IS NOT NULL FROM mine.{view} WHERE kind = 'rule'"
            )
            assert client.sql(joined).fetchall() == [(rule, "ada", True)]
        assert client.sql("SELECT argument, 'no rule' IN result_text FROM mine.tool_call_details").fetchall() == [
            ("make", True)
        ]
        assert client.sql("SELECT DISTINCT session_id FROM mine.message_details").fetchall() == [("kept",)]
    assert all_tables()["embeddings"].comment.startswith("Working table")


def test_a_migration_applies_whole_or_not_at_all(project, monkeypatch):
    store(project, shard("a"))
    released, good = migrations.MIGRATIONS, "ALTER TABLE shards ADD COLUMN mood VARCHAR DEFAULT 'calm'"
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, migrations.Migration("bad", f"{good}; FROM nowhere")))
    with pytest.raises(duckdb.CatalogException):
        query(project, "FROM shards")
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, migrations.Migration("good", good)))
    assert query(project, "SELECT shard_id, mood FROM shards") == [{"shard_id": "a", "mood": "calm"}]
    monkeypatch.setattr(migrations, "MIGRATIONS", released)
    with pytest.raises(UserError, match="Upgrade memory-pipeline"):
        query(project, "FROM shards")


@pytest.mark.parametrize(
    "sql",
    ["DELETE FROM shards", "SELECT 1; DROP TABLE shards", "FROM read_text('README.md')", "COPY shards TO 'out.csv'"],
)
def test_sql_only_reads_the_warehouse(project, sql):
    store(project, shard("a"))
    assert cli(project, "sql", sql, expect=1).stdout == ""
    assert len(query(project, "FROM shards")) == 1
    assert not (project.root / "out.csv").exists()


def test_sql_prints_text_as_text_and_keeps_columns_of_one_name(project):
    store(project, shard("a", "[bold]loud[/bold] \x1b[2Jwipe"))
    assert "[bold]loud[/bold] [2Jwipe" in cli(project, "sql", "SELECT text FROM shards").stdout
    assert cli_json(project, "sql", "SELECT 1 AS n, 2.5 AS n") == [{"n": 1, "n_1": 2.5}]


def test_csv_gives_any_text_back_and_has_a_header_without_rows(project):
    text = 'a, "b"\n中'
    store(project, shard("a", text, paths=["x, y", "z"]))
    printed = cli(project, "sql", "--csv", "SELECT text, paths, topic, outright, 1 AS text FROM shards").stdout
    assert list(csv.reader(io.StringIO(printed))) == [
        ["text", "paths", "topic", "outright", "text_1"],
        [text, '["x, y","z"]', "", "false", "1"],
    ]
    assert cli(project, "sql", "--csv", "SELECT rank, text FROM memories").stdout.split() == ["rank,text"]


def test_python_gets_a_frame_from_the_current_repository(project, monkeypatch):
    store(project, shard("a", timestamp=datetime(2026, 1, 2)), shard("b"))
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("MEMORY_PIPELINE_STATE", str(project.state))
    frame = memory_pipeline.query("FROM shard_details WHERE shard_id = ?", ["a"])
    assert (list(frame.shard_id), list(frame.timestamp.dt.year)) == (["a"], [2026])
    with pytest.raises(UserError, match="only reads"):
        memory_pipeline.query("DELETE FROM shards", repo=project.root)
