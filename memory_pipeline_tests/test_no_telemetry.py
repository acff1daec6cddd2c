"""Watches whole commands from outside Python, where native libraries cannot hide what they do."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from memory_pipeline.operations.demo import lay_out
from memory_pipeline.project import Project
from memory_pipeline_tests.support import COMMAND, cli

ROOT = Path(__file__).parent.parent
LOOPBACK_ONLY = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
WATCHED = "connect,sendto,sendmsg,sendmmsg,openat,?open,?creat,?mkdir,mkdirat"
STRACE = ["strace", "--follow-forks", "--seccomp-bpf", "--decode-fds=path", "-qq", "-e", f"trace={WATCHED}"]
# Libraries keep quiet in CI, so nothing of the real environment is passed on. These invite them to report.
INVITING = {"ORT_DISABLE_TELEMETRY": "0", "HF_HUB_DISABLE_TELEMETRY": "0", "PYTHONDONTWRITEBYTECODE": "1"}
USE_THE_UI = [sys.executable, str(Path(__file__).with_name("dagster_visitor.py"))]


@pytest.fixture
def team(tmp_path):
    if not all(map(shutil.which, ("bwrap", "strace"))):
        pytest.skip("bubblewrap and strace are not both on PATH")
    if subprocess.run([*LOOPBACK_ONLY, *STRACE, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no network namespace, or no tracing")
    root, sessions = lay_out(tmp_path / "team")
    project = Project(root, tmp_path / "state")
    cli(project, "settings", "sessions", sessions)
    return project


def watch(project, command, *, driver=(), cwd=None):
    """The addresses beyond loopback that it tried, and the paths outside the state folder that it wrote."""
    log, temporary = project.state.with_name("trace"), Path("/tmp")
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "MEMORY_PIPELINE_ENCODER")}
    done = subprocess.run(
        [*LOOPBACK_ONLY, *driver, *STRACE, "-o", log, *command],
        cwd=cwd or project.root,
        env=kept | INVITING | project.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    trace = log.read_text()
    # Port 53 is a name being looked up, though the resolver may be on loopback.
    tried = re.findall(r'sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"', trace)
    outside = {(host, port) for port, host in tried if port == "53" or not re.match(r"(::ffff:)?127\.|::1$", host)}
    writes = re.findall(r'(?:<([^>]*)>, |\()"([^"]+)", (?:O_WRONLY|O_RDWR|O_\w+\|O_CREAT|0[0-7]+)', trace)
    written = {Path(folder or project.state, name) for folder, name in writes}
    assert any(path.is_relative_to(project.state) for path in written)
    allowed = (project.state, Path("/dev"), Path("/proc"))
    stray = {path for path in written if not any(map(path.is_relative_to, allowed))}
    # Python probes the temporary folder, and Dagster's processes meet at sockets there. Nothing may stay.
    return outside, {path for path in stray if path.exists() or temporary not in (path.parent, path.parent.parent)}


def test_a_run_stays_on_the_machine_and_in_its_state_folder(team):
    assert watch(team, [*COMMAND, "run"]) == (set(), set())
    assert watch(team, [*COMMAND, "run", "--model", "claude-opus-5-5", "--dry-run"]) == (set(), set())


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_so_do_the_ui_its_page_and_a_run_started_there(team):
    assert watch(team, [*COMMAND, "ui", "--no-open"], driver=USE_THE_UI) == (set(), set())


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_plain_dagster_dev_reports_nothing_either(team, home):
    for name in ("dagster.yaml", "workspace.yaml"):
        shutil.copy(ROOT / name, team.state)
    command = [Path(sysconfig.get_path("scripts"), "dagster"), "dev", "-w", "workspace.yaml"]
    addresses, written = watch(team, command, driver=USE_THE_UI, cwd=team.state)
    # Dagster's own process makes empty folders for its logs, before it loads anything of ours.
    assert not addresses and not [path for path in written if path.is_relative_to(home) and not path.is_dir()]
