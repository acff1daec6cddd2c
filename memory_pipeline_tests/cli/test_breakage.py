"""Whatever stops a run, nothing is lost, the message names the cause and the next run gives the usual result."""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from memory_pipeline import files
from memory_pipeline.errors import UserError
from memory_pipeline.operations.demo import lay_out
from memory_pipeline.project import Project
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import COMMAND, cli, cli_json, query
from memory_pipeline_tests.transcripts.test_redaction import HARMLESS, planted

MEMORIES = "SELECT memory_id, text, status, rank FROM memories ORDER BY rank"
posix_only = pytest.mark.skipif(os.name != "posix", reason="Uses signals, limits or file modes")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    root, sessions = lay_out(folder / "team")
    project = Project(root, folder / "state")
    cli(project, "run", "--sessions", sessions, "--save")
    return project


@pytest.fixture
def mined(undisturbed, tmp_path):
    return Project(undisturbed.root, shutil.copytree(undisturbed.state, tmp_path / "state"))


@pytest.fixture
def unmined(undisturbed, tmp_path):
    project = Project(undisturbed.root, tmp_path / "state")
    project.create_state()
    shutil.copy(undisturbed.settings_file, project.state)
    return project


def with_prelude(project, prelude, *arguments):
    """The real command, after `prelude` has run in its process."""
    program = f"{prelude}\nfrom memory_pipeline.cli.main import main\nmain()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | project.environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def outside_client(path, sql="SELECT 1", *, read_only=False):
    """Yields a function that has the client run more. It ends without closing, as a crash does."""
    program = (
        "import duckdb, sys\n"
        f"db = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        "for line in sys.stdin: db.execute(line); print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", program, path], stdin=-1, stdout=-1, text=True) as client:

        def execute(sql):
            print(sql, file=client.stdin, flush=True)
            assert client.stdout.readline()

        try:
            execute(sql)
            yield execute
        finally:
            client.kill()


@posix_only
def test_a_disk_that_takes_no_more_is_named_wherever_the_run_stands(undisturbed, unmined):
    for kilobytes in (8, 60, 300, 1500):
        limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({kilobytes} << 10,) * 2)"
        stopped = with_prelude(unmined, limit, "run")
        assert stopped.returncode == 1
        assert "disk" in stopped.stderr and "Nothing was lost" in stopped.stderr
    cli(unmined, "run")
    assert query(unmined, MEMORIES) == query(undisturbed, MEMORIES)


@posix_only
@pytest.mark.parametrize("when", ["pitfalls.remedies", "dagster._core"])
def test_ctrl_c_says_so_and_publishes_nothing_half_done(undisturbed, unmined, when):
    prelude = (
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); sent = []\n"
        f"sys.addaudithook(lambda event, what: event == 'import' and '{when}' in what[0] and not sent "
        f"and (sent.append(1) or os.kill(os.getpid(), signal.SIGINT)))"
    )
    stopped = with_prelude(unmined, prelude, "run")
    assert (stopped.returncode, "Interrupted" in stopped.stderr) == (130, True)
    assert not unmined.warehouse.exists() or not query(unmined, "FROM sessions")
    cli(unmined, "run")
    assert query(unmined, MEMORIES) == query(undisturbed, MEMORIES)


def test_a_damaged_history_of_runs_starts_anew(undisturbed, mined):
    history = mined.dagster_home / "history"
    (history / "runs.db").write_bytes(b"not a database" * 100)
    assert "starts anew" in cli(mined, "run").stderr
    with closing(sqlite3.connect(history / "runs" / "index.db")) as index:
        index.execute("DROP TABLE asset_keys")
    assert "starts anew" in cli(mined, "run", "--only", "drafts").stderr
    assert query(mined, MEMORIES) == query(undisturbed, MEMORIES)


@pytest.mark.parametrize("spared", [0, 0.5])
def test_a_damaged_warehouse_is_named_and_restored_from_its_twin(undisturbed, mined, spared):
    content = mined.working_warehouse.read_bytes()
    mined.working_warehouse.write_bytes(content[: int(len(content) * spared)].ljust(len(content), b"x"))
    assert "move it aside" in cli(mined, "run", expect=1).stderr
    mined.working_warehouse.unlink()
    cli(mined, "run", "--only", "memories")
    assert query(mined, MEMORIES) == query(undisturbed, MEMORIES)


@posix_only
@pytest.mark.parametrize("read_only", [True, False])
def test_an_outside_client_blocks_neither_a_run_nor_a_reader(undisturbed, mined, read_only):
    with outside_client(mined.warehouse, read_only=read_only):
        assert cli_json(mined, "list") == cli_json(undisturbed, "list")
        cli(mined, "run")
    assert query(mined, MEMORIES) == query(undisturbed, MEMORIES)
    assert not list(mined.state.glob(".*"))


@posix_only
def test_an_outside_clients_changes_never_reach_our_results(undisturbed, mined):
    with outside_client(mined.warehouse, "DELETE FROM memories") as execute:
        assert (mined.state / "warehouse.duckdb.wal").exists()
        assert query(mined, MEMORIES) == query(undisturbed, MEMORIES)
        cli(mined, "run")
        assert not (mined.state / "warehouse.duckdb.wal").exists()
        execute("DROP TABLE citations")
    assert query(mined, MEMORIES) == query(undisturbed, MEMORIES)
    assert query(mined, "FROM citations")


def test_a_client_on_the_working_copy_is_named(mined):
    with outside_client(mined.working_warehouse, read_only=True):
        assert "Another DuckDB client" in cli(mined, "run", expect=1).stderr
        assert cli_json(mined, "list")


def test_a_file_that_windows_will_not_replace_is_waited_for_and_then_named(tmp_path, monkeypatch):
    target, replace, refusals = tmp_path / "report.md", os.replace, [1, 1]

    def refusing(source, destination):
        if refusals and refusals.pop():
            raise PermissionError
        replace(source, destination)

    monkeypatch.setattr(os, "replace", refusing)
    files.write_whole(target, "first")
    refusals += [1] * 100
    monkeypatch.setattr(files, "_PATIENCE_SECONDS", 0.1)
    with pytest.raises(UserError, match="another program has it open"):
        files.write_whole(target, "second")
    assert [path.read_text() for path in tmp_path.glob("*report*")] == ["first"]


def test_files_that_cannot_be_read_as_saved_are_named(project):
    cli(project, "remember", "Keep prices in cents.")
    [entry] = project.team_ledger.glob("*.json")
    entry.write_text(f"<<<<<<< HEAD\n{entry.read_text()}\n=======\n>>>>>>> other\n")
    (project.root / "AGENTS.md").write_text("- Use tabs.\n", encoding="utf-16")
    for printed in (cli(project, "check", expect=1), cli(project, "run", "--only", "known_memories")):
        assert "unfinished merge" in printed.stdout and "UTF-16" in printed.stdout


def test_an_unreachable_model_hub_is_named(unmined, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("MEMORY_PIPELINE_ENCODER", str(tmp_path / "empty"))
        assert "embedding model" in cli(unmined, "run", expect=1).stderr


def test_with_no_model_named_a_run_opens_no_connection(unmined, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    watch = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo', 'socket.sendto') "
        "and os._exit(99))"
    )
    assert with_prelude(unmined, watch, "run").returncode == 0


@pytest.mark.parametrize("arguments", [["list"], ["list", "--json"], ["sql", "FROM messages"], ["--help"]])
def test_a_closed_pipe_ends_a_command_quietly(undisturbed, arguments):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    environment = os.environ | undisturbed.environment
    done = subprocess.run([*COMMAND, *arguments], env=environment, stdout=writing_end, stderr=subprocess.PIPE)
    os.close(writing_end)
    assert done.stderr == b""


def test_output_that_cannot_hold_a_character_still_prints(undisturbed, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "caf\\xe9" in cli(undisturbed, "sql", "SELECT 'caf' || chr(233) AS word").stdout


def test_no_file_is_read_or_written_in_the_systems_own_encoding(unmined, monkeypatch):
    monkeypatch.setenv("PYTHONWARNDEFAULTENCODING", "1")
    monkeypatch.setenv("PYTHONWARNINGS", "always::EncodingWarning")
    warnings = cli(unmined, "run").stderr + cli(unmined, "run").stderr
    assert not [line for line in warnings.splitlines() if "EncodingWarning" in line and "site-packages" not in line]


@posix_only
@pytest.mark.parametrize(
    "arguments", [["remember", "Use tabs.", "--personal"], ["settings", "root_budget", "9"], ["recall", "tabs"]]
)
def test_whichever_command_comes_first_the_state_is_private(project, arguments):
    subprocess.run([*COMMAND, *arguments], env=os.environ | project.environment, capture_output=True, umask=0)
    assert not project.state.exists() or project.state.stat().st_mode & 0o077 == 0


@posix_only
def test_every_file_of_a_run_is_private(undisturbed):
    assert [path for path in undisturbed.state.rglob("*") if path.stat().st_mode & 0o077] == []


def test_no_planted_secret_reaches_any_file_that_we_write(project, home, tmp_path):
    secrets = list(planted(7))
    for number in range(3):
        session = ClaudeSession(f"session-{number}", cwd=str(project.root)).human("\n".join(HARMLESS))
        for text, _ in secrets:
            session.human(f"No, never do that again. Always log in with {text} from now on.")
            session.shell(f"deploy {text}", fails=f"error: refused {text}").shell(f"deploy --retry {text}")
            session.tool("WebFetch", {"url": text}).delegate(f"How does {text} work?", text)
            session.agent(f"The root cause is that the deploy script only works when it is given {text} first.")
        session.save(home / ".claude" / "projects" / re.sub(r"\W|_", "-", str(project.root)))
    out = tmp_path / "out"
    out.mkdir()
    printed = [cli(project, "run").stdout]
    chosen = [row["memory_id"] for row in cli_json(project, "list", "--status", "all", "--limit", 60)]
    cli(project, "approve", *chosen)
    printed.append(cli(project, "apply").stdout)
    cli(project, "run", "--model", "exchange")
    cli(project, "requests", "export", out / "requests.jsonl")
    cli(project, "export", "--confirm", project.root)
    printed.append(cli(project, "export", out / "shared", "--yes").stdout)

    written = [path for top in (project.state, project.root, out) for path in top.rglob("*") if path.is_file()]
    assert chosen and any(project.team_ledger.iterdir()) and any((out / "shared").rglob("*.jsonl*"))
    # DuckDB compresses text, so its rows are searched as well as its bytes.
    tables = [query(project, f"FROM {row['name']}") for row in query(project, "SHOW TABLES")]
    everything = b"\n".join([*(path.read_bytes() for path in written), repr([tables, printed]).encode()])
    assert [text for text, secret in secrets if secret[-12:].encode() in everything] == []
    assert query(project, "FROM messages WHERE text = ?", ["\n".join(HARMLESS)])
