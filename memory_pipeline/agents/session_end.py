"""Sees to it that a finished session is read before its agent deletes the transcript."""

import os
import sys
import time

from memory_pipeline import locations
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.hook_events import HookEvent
from memory_pipeline.serving.recall import snapshot
from memory_pipeline.serving.recall.served import open_current

RUN_LOG = "background-run.log"


def close_session(event: HookEvent) -> None:
    log = hook_log.connect(event.state)
    transcript = os.path.abspath(os.path.join(event.cwd, os.path.expanduser(event.transcript)))
    if os.path.isfile(transcript) and "\n" not in transcript:
        noted = _open_private(os.path.join(event.state, locations.NOTED_TRANSCRIPTS), os.O_APPEND)
        os.write(noted, f"{transcript}\n".encode(errors="replace"))
        os.close(noted)
    elif event.transcript or not os.path.exists(os.path.join(event.state, "warehouse.duckdb")):
        return  # Nothing shows that a run would find anything.
    hours = snapshot.setting(open_current(event.root, event.state), "background_hours")
    with hook_log.transaction(log):  # Of two sessions that end together, one starts the run.
        if not hours or time.time() - _last_run(event.state) < hours * 3600:
            return
        output = _open_private(os.path.join(event.state, RUN_LOG), os.O_TRUNC)
        os.write(output, b"Started at the end of a session.\n")
    _start_run(event, output)


def _last_run(state: str) -> float:
    paths = (os.path.join(state, name) for name in (RUN_LOG, "report.md"))
    return max((os.path.getmtime(path) for path in paths if os.path.exists(path)), default=0.0)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)


def _start_run(event: HookEvent, output: int) -> None:
    import subprocess

    # No option is passed, so the run spends only what the saved settings allow. It starts outside the checkout, and
    # with -P, so that the checkout's files cannot stand in for Python modules.
    subprocess.Popen(
        [sys.executable, "-P", "-m", "memory_pipeline", "run"],
        cwd=event.state,
        env=os.environ | {locations.REPO_VARIABLE: event.root, locations.STATE_VARIABLE: event.state},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
