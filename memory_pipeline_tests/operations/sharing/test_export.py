import json
import os
import random
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from memory_pipeline.operations.sharing.destination import Destination
from memory_pipeline_tests.operations.sharing.team import RULE, everything_read, files_holding
from memory_pipeline_tests.support import COMMAND, commit, git, query

SECRET = "ghp_" + "aB3dE5fG7h" * 3 + "J9kL1m"


def ids(rows):
    return sorted(row["session_id"] for row in rows)


def test_a_round_trip_gives_the_same_calls_prose_and_shards(ada, bo, share):
    steps = [
        lambda s: s.human(RULE),
        lambda s: s.human("Não arredonde o preço.\n\n价格不要四舍五入 " + "long " * 9000),
        lambda s: s.agent("The totals are cached in `app/cart.py`, so a restart is needed."),
        lambda s: s.read(f"{ada.project.root}/app/cart.py", "/etc/hosts"),
        lambda s: s.edit(f"{ada.project.root}/app/web/page.py", "before", "after"),
        lambda s: s.shell("make tests", fails="make: *** No rule to make target 'tests'.").shell("make test"),
        lambda s: s.refuse("git push --force", "Never force-push to main."),
        lambda s: s.delegate("Find how tax is rounded", "In app/cart.py.", reads=[f"{ada.project.root}/app/cart.py"]),
        lambda s: s.queued("/home/ada is full").interrupt(),
    ]
    chance = random.Random(7)
    for day in range(6):
        session = ada.session(f"session-{day}", day=day, cwd=ada.project.root / chance.choice(["", "app/web"]))
        for step in chance.sample(steps, 7):
            step(session)
        session.save(ada.transcripts)
    session.fork("session-fork").human("Try it the other way.").save(ada.transcripts)
    ada.cli("export", share, "--yes")
    ada.mine(stages=())
    bo.mine(share, stages=())
    for rows in (
        "SELECT * EXCLUDE (transcript, person, revision) FROM sessions",
        "SELECT * REPLACE (if(author = 'harness', '', text) AS text) FROM messages",
        "FROM tool_calls",
    ):
        assert query(bo.project, f"{rows} ORDER BY ALL") == query(ada.project, f"{rows} ORDER BY ALL")
    shards = "SELECT * EXCLUDE (person) FROM shards ORDER BY shard_id"
    assert query(bo.project, shards) == query(ada.project, shards) != []
    assert bo.column("SELECT DISTINCT person FROM sessions") == ["Ada"]

    alone = everything_read(ada.project)
    ada.mine(ada.transcripts, share)
    assert everything_read(ada.project) == alone


def test_only_own_sessions_on_this_repository_leave(ada, bo, share, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    git(other, "init", "-q")
    commit(other, {"notes.md": "Unrelated\n"})
    bo.says("bo-session", "Bo's words")
    bo.cli("export", tmp_path / "from-bo", "--yes")
    commit(
        ada.project.root, {".aider.chat.history.md": "# aider chat started at 2026-03-01 09:00:00\n\n#### Cy's words\n"}
    )
    ada.says("ada-session", f"Deploy with {SECRET}")
    ada.says("ada-elsewhere", "Another client's words", cwd=other)
    ada.cli("settings", "sessions", tmp_path / "from-bo")
    ada.mine(tmp_path / "from-bo")
    assert ids(ada.json("export", share, "--yes")) == ["ada-session"]
    assert len(files_holding(share, "Deploy with")) == len(list(share.iterdir())) == 1
    assert files_holding(share, SECRET) == []


def test_nothing_leaves_without_consent(ada, share):
    ada.says("ada-session", RULE)
    [row] = ada.json("export", share, "--dry-run", "--save")
    assert (row["first_prompt"], row["messages"], row["person"]) == (RULE, 2, "Ada")
    assert "--yes" in ada.fails("export", share, "--save")
    shown = ada.cli("export", "--show", "ada-sess").stdout
    assert not share.exists() and not ada.project.settings_file.exists()
    ada.cli("export", share, "--yes")
    assert [path.read_text() for path in share.iterdir()] == [shown]


@pytest.mark.parametrize(("answer", "files"), [(b"\n", 0), (b"y\n", 1)])
def test_a_terminal_is_asked(ada, share, answer, files):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    ada.says("ada-session", RULE)
    os.write(keyboard, answer)
    with ada.at_home():
        done = subprocess.run([*COMMAND, "export", share], stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert RULE in done.stdout and "Send them to" in done.stderr
    assert len(list(share.glob("*"))) == files


def test_only_what_changed_is_sent_again(ada, bo, share):
    growing = ada.says("growing-1", "First words")
    ada.says("finished-1", "Other words", day=1)
    ada.cli("export", share, "--yes")
    bo.mine(share)
    assert ada.json("export", share) == []
    growing.human("Later words").save(ada.transcripts)
    assert ids(ada.json("export", share, "--yes")) == ["growing-1"]
    assert bo.mine(share)[1]["sessions"].counts["transcripts_read"] == 1
    assert bo.column("SELECT count(*) FROM messages WHERE author = 'human'") == [3]
    shutil.rmtree(share)
    assert len(ada.json("export", share, "--yes")) == 2


def test_a_session_is_left_out_for_good_with_its_subagents_and_forks(ada, share, tmp_path):
    private = ada.session("private-1").human("About my salary").delegate("Look up salary bands")
    private.save(ada.transcripts)
    ada.says("public-1", RULE, day=1)
    ada.cli("export", "--leave-out", "private-1")
    private.fork("resumed-1").human("Go on").save(ada.transcripts)
    for destination in (share, tmp_path / "second"):
        assert ids(ada.json("export", destination, "--yes")) == ["public-1"]
        assert files_holding(destination, "salary") == []
    listed = {row["session_id"]: (row["left_out"], len(row["exported_to"])) for row in ada.json("export", "--list")}
    assert (listed["resumed-1"], listed["public-1"]) == ((True, 0), (False, 2))
    assert len(ada.json("export", share, "--include", "private-1", "--yes")) == 3
    assert "--list" in ada.fails("export", "--leave-out", "no-such-session")


def test_runs_export_idle_sessions_once_the_destination_is_saved(ada, share):
    ada.says("old-session", RULE)
    ada.cli("export", share, "--yes", "--save")
    ada.says("idle-session", "Idle words", day=1)
    ada.says("live-session", "Live words", start=datetime.now(UTC).replace(tzinfo=None))
    assert f"Exported 1 session to {share}" in ada.cli("run").stdout
    assert files_holding(share, "Idle words") and not files_holding(share, "Live words")
    shutil.rmtree(share)
    assert "Nothing was exported" in ada.cli("run").stdout and not share.exists()


def test_the_schedule_exports_and_takes_in_withdrawals(ada, bo, share):
    import dagster as dg

    from memory_pipeline.defs.graph import JOB, definitions
    from memory_pipeline.defs.resources import RunOptions

    ada.says("ada-session", RULE)
    ada.cli("export", share, "--yes")
    bo.says("bo-session", "Bo's words", day=1)
    bo.cli("settings", "sessions", share)
    bo.cli("settings", "export_to", share)
    job = definitions(RunOptions()).resolve_job_def(JOB)
    with bo.at_home(), dg.DagsterInstance.ephemeral() as instance:
        job.execute_in_process(instance=instance)
        assert bo.session_ids() == ["ada-session", "bo-session"]
        ada.cli("export", "--leave-out", "ada-session")
        second = job.execute_in_process(instance=instance)
        assert [run.run_id for run in instance.get_runs()] == [second.run_id]
    assert bo.session_ids() == ["bo-session"]


def test_bad_destinations_are_named(ada, tmp_path):
    ada.says("ada-session", RULE)
    (tmp_path / "file").write_text("")
    assert "no such bucket or folder" in ada.fails("export", tmp_path / "unmounted" / "share", "--yes")
    assert "is a file" in ada.fails("export", tmp_path / "file", "--yes")
    assert "Say where" in ada.fails("export")
    assert not (tmp_path / "unmounted").exists()


def test_a_link_in_the_shared_folder_is_replaced_and_not_followed(ada, share, tmp_path):
    session = ada.says("ada-session", RULE)
    ada.cli("export", share, "--yes")
    [file] = share.iterdir()
    (tmp_path / "precious").write_text("kept")
    file.unlink()
    file.symlink_to(tmp_path / "precious")
    session.human("More").save(ada.transcripts)
    ada.cli("export", share, "--yes")
    assert (tmp_path / "precious").read_text() == "kept" and not file.is_symlink()


def test_an_edited_export_is_still_redacted_and_confined(ada, bo, share):
    ada.session("ada-session").human(RULE).read("app/cart.py").save(ada.transcripts)
    ada.cli("export", share, "--yes")
    [file] = share.iterdir()
    head, message, call = map(json.loads, file.read_text().splitlines())
    message["text"] = f"Use {SECRET}"
    call["paths"] = ["../up", "/etc/passwd", "app/../../up", "C:\\x", "app/cart.py"]
    file.write_text("\ufeff" + "\r\n".join(map(json.dumps, (head, message, message, call))))
    bo.mine(share)
    assert bo.column("SELECT paths FROM tool_calls") == [["app/cart.py"]]
    assert len(set(bo.column("SELECT message_id FROM messages"))) == 2
    assert files_holding(bo.project.state, SECRET) == []


def test_a_file_whose_sender_broke_off_is_still_withdrawn(ada, share, monkeypatch):
    ada.says("ada-session", RULE)
    write = Destination.write

    def write_and_stop(self, name, content):
        write(self, name, content)
        raise RuntimeError

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(Destination, "write", write_and_stop)
        ada.cli("export", share, "--yes")
    ada.cli("export", "--leave-out", "ada-session")
    assert [path.suffix for path in share.iterdir()] == [".withdrawn"]
