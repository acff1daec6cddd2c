import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import fsspec
import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.settings import load_settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse
from memory_pipeline.transcripts.ingest import ingest
from memory_pipeline.transcripts.reading import cluster, workers
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.operations.sharing.team import RULE, everything_read
from memory_pipeline_tests.support import commit, git, query, run_stages

# Makes the test's files and repositories unreadable to a worker, as they would be on another machine.
BLINDFOLD = """
import os, sys
hidden = os.environ["HIDDEN"]
def refuse(event, arguments):
    if event in ("open", "os.scandir", "subprocess.Popen") and hidden in str(arguments):
        raise FileNotFoundError(2, "not on this machine")
sys.addaudithook(refuse)
stat = os.stat
os.stat = lambda path, **options: refuse("open", path) or stat(path, **options)
"""
# Dask learns its own address by opening a socket towards the internet. Here it is told.
DASK = """
import distributed.utils, dask.cli
distributed.utils._get_ip = lambda *arguments, **options: "127.0.0.1"
dask.cli.run_cli()
"""


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    monkeypatch.setattr("distributed.utils._get_ip", lambda *arguments, **options: "127.0.0.1")


@contextmanager
def started(role, *arguments, **environment):
    script = BLINDFOLD + DASK if role == "worker" else DASK
    command = [sys.executable, "-c", script, role, *map(str, arguments), "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def dask_cluster(tmp_path, tmp_path_factory):
    import distributed

    folder = tmp_path_factory.mktemp("dask")
    described = folder / "scheduler.json"
    with ExitStack() as stack:
        scheduler = stack.enter_context(started("scheduler", "--port", 0, "--scheduler-file", described))
        while not (described.exists() and described.read_text().rstrip().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(described.read_text())["address"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))

        def add_workers(count, **environment):
            options = ["--no-nanny", "--nthreads", 1, "--local-directory", folder]
            environment |= {"HIDDEN": f"{tmp_path}{os.sep}", "HOME": str(folder)}
            added = [stack.enter_context(started("worker", address, *options, **environment)) for _ in range(count)]
            while len(client.nthreads()) < count:
                assert all(worker.poll() is None for worker in added)
                time.sleep(0.1)
            return added

        def tasks_read():
            count = lambda dask_scheduler: dask_scheduler.task_prefixes.get("read")  # noqa: E731
            return client.run_on_scheduler(lambda dask_scheduler: getattr(count(dask_scheduler), "state_counts", {}))

        yield SimpleNamespace(address=address, scheduler=scheduler, add_workers=add_workers, tasks_read=tasks_read)


@pytest.fixture
def transcripts(ada, tmp_path):
    """Sessions from other machines, from this checkout, and from another repository on this machine."""
    other = tmp_path / "other"
    other.mkdir()
    git(other, "init", "-q")
    commit(other, {"notes.md": "Unrelated\n"})
    folders = [None, ada.project.root / "app" / "web", other]
    for day in range(45):
        session = ClaudeSession(f"session-{day:02}", day=day, cwd=folders[day % 3]).human(RULE).read("new.py")
        session.shell("curl -H 'Authorization: Bearer abcDEF123456abcDEF123456'", fails="denied").save(tmp_path / "all")
    (tmp_path / "all" / "damaged.jsonl").write_text(session.text()[:-40].replace(str(other), "/home/cy/shop"))
    return tmp_path / "all"


def read_all_of(project):
    return [*everything_read(project), query(project, "FROM transcripts ORDER BY location")]


def ingest_watched(project, after_file, **settings):
    with warehouse.writing(project) as db:
        ingest(StageContext(project, load_settings(project, settings), db, lambda _, done, __: after_file(done)))
        warehouse.publish(project, db)


def test_the_result_is_the_same_although_a_worker_is_killed_midway(ada, bo, transcripts, dask_cluster, monkeypatch):
    doomed, survivor = dask_cluster.add_workers(2)
    monkeypatch.setattr(cluster, "_FILES_IN_FLIGHT", 12)
    ingest_watched(
        bo.project,
        lambda done: done == 10 and doomed.kill(),
        sessions=[str(transcripts)],
        scheduler=dask_cluster.address,
    )
    assert doomed.wait() != 0 and survivor.poll() is None
    assert dask_cluster.tasks_read()["memory"] >= 46
    ada.mine(transcripts)
    assert read_all_of(bo.project) == read_all_of(ada.project)
    assert len(bo.session_ids()) == 31
    assert ["app/web/new.py"] in bo.column("SELECT paths FROM tool_calls")


def test_what_the_search_finds_stays_here_and_a_bucket_needs_no_login_on_workers(ada, bo, bucket, dask_cluster):
    dask_cluster.add_workers(1, AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    ada.says("ada-session", RULE)
    ada.cli("run", "--scheduler", dask_cluster.address, "--only", "sessions")
    assert ada.session_ids() == ["ada-session"] and not dask_cluster.tasks_read()
    fsspec.filesystem("s3").pipe_file(f"{bucket}/one.jsonl", ClaudeSession("one").human(RULE).text().encode())
    assert RULE in bo.cli("run", "--scheduler", dask_cluster.address, "--sessions", bucket).stdout
    assert dask_cluster.tasks_read()["memory"] == 2


def test_a_failing_cluster_is_named_and_the_next_run_goes_on(ada, transcripts, dask_cluster, monkeypatch):
    settings = {"sessions": [str(transcripts)], "scheduler": dask_cluster.address}
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 1)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(cluster, "_FILES_IN_FLIGHT", 2)
    with pytest.raises(UserError, match="no worker"):
        run_stages(ada.project, "sessions", **settings)
    dask_cluster.add_workers(1)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="same version"):
        patch.setattr(cluster, "RULES_VERSION", "older")
        run_stages(ada.project, "sessions", **settings)
    with pytest.raises(UserError, match="scheduler is gone"):
        ingest_watched(ada.project, lambda done: dask_cluster.scheduler.kill(), **settings)
    ada.mine(transcripts)
    assert len(ada.session_ids()) == 31


def test_a_missing_scheduler_or_extra_is_named(ada, transcripts, closed_port, monkeypatch):
    arguments = ["run", "--sessions", transcripts, "--scheduler", f"tcp://127.0.0.1:{closed_port}"]
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    assert f"No Dask scheduler answers at tcp://127.0.0.1:{closed_port}" in ada.fails(*arguments)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "`dask` extra" in ada.fails(*arguments)


def test_local_cores_are_used_once_there_is_enough_to_read(ada, bo, transcripts, monkeypatch):
    import multiprocessing

    def most_children(project):
        counts = []
        watch = lambda _: counts.append(len(multiprocessing.active_children()))  # noqa: E731
        ingest_watched(project, watch, sessions=[str(transcripts)])
        return max(counts)

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    assert most_children(ada.project) == 0
    monkeypatch.setattr(workers, "BYTES_PER_WORKER", 1000)
    assert most_children(bo.project) == 2
    assert read_all_of(bo.project) == read_all_of(ada.project)
