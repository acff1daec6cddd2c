"""Stops runs at random moments, and checks that the next run gives what an undisturbed one does.

python benchmarks/breakage.py REPOSITORY SESSIONS [--trials N] [--by kill|interrupt] [--seed N]
python benchmarks/breakage.py REPOSITORY SESSIONS --by full-disk --small-disk FOLDER

Half of the trials are first runs; the others add the last third of the transcripts to a finished state. The moments
are spread evenly over the length of an undisturbed run. For full-disk, FOLDER is on a small file system of its own,
such as a tmpfs: a file fills it up to a random share of what the run needs, and is deleted before the next run.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from memory_pipeline.project import Project
from memory_pipeline.store import warehouse
from memory_pipeline.store.tables import all_tables

# These hold the clock, or more the longer a state lives.
BOOKKEEPING = ("embeddings", "history_scans")
SAYS = {"kill": "", "interrupt": "Interrupted", "full-disk": "space"}


def start(project, sessions):
    command = [sys.executable, "-m", "memory_pipeline", "run", "--sessions", str(sessions)]
    return subprocess.Popen(
        command,
        env=os.environ | project.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(project, sessions):
    """The seconds that a run takes."""
    started, run = time.monotonic(), start(project, sessions)
    errors = run.communicate()[1]
    if run.returncode:
        sys.exit(f"A run failed:\n{errors}")
    return time.monotonic() - started


def results(project):
    with warehouse.reading(project) as db:
        tables = {n: db.tuples(f"FROM {n} ORDER BY ALL") for n in all_tables() if n not in BOOKKEEPING}
    files = [project.report_markdown, *project.drafts.rglob("*.md")]
    return tables | {str(path.relative_to(project.state)): path.read_bytes() for path in files}


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def disturb(by, project, sessions, share, seconds, needed):
    """The stopped run's exit code and errors."""
    filler = project.state.with_name("filler")
    if by == "full-disk":
        filler.write_bytes(bytes(max(0, shutil.disk_usage(filler.parent).free - int(share * needed))))
    run = start(project, sessions)
    if by != "full-disk":
        time.sleep(share * seconds)
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL if by == "kill" else signal.SIGINT)
    errors = run.communicate()[1]
    filler.unlink(missing_ok=True)
    return run.returncode, errors


def trials(arguments, project, sessions, before, count):
    """Yields how each trial ended. `before` is the state to start from, if any."""

    def reset():
        shutil.rmtree(project.state, ignore_errors=True)
        if before:
            shutil.copytree(before, project.state)

    reset()
    seconds = finish(project, sessions)
    expected = results(project)
    needed = size_of(project.state) - (size_of(before) - project.warehouse.stat().st_size if before else 0)
    chance = random.Random(arguments.seed)
    for number in range(count):
        share, code = (number + chance.random()) / count, 0
        while not code:
            reset()
            code, errors = disturb(arguments.by, project, sessions, share, seconds, needed)
            if not code:  # It ended first, so the next try stops it sooner.
                seconds, needed = seconds * 0.9, needed * 0.9
        if before:
            results(project)  # Readers still have an answer.
        finish(project, sessions)
        found = results(project)
        if differing := [name for name in expected | found if expected.get(name) != found.get(name)]:
            yield f"FAULT: differs in {', '.join(differing)}"
        elif "Traceback" in errors or (code > 0 and SAYS[arguments.by] not in errors):
            print(f"At {share:.0%}, exit code {code}:\n{errors[-1500:]}", file=sys.stderr)
            yield "FAULT: the message does not name the cause"
        else:
            yield "stopped, then the same result"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--by", choices=list(SAYS), default="kill")
    parser.add_argument("--small-disk", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if (arguments.by == "full-disk") != bool(arguments.small_disk):
        parser.error("--by full-disk and --small-disk go together")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir=arguments.small_disk) as disk:
        project = Project(arguments.repository.resolve(), Path(disk, "state"))
        sessions, earlier = Path(scratch, "sessions"), Path(scratch, "earlier")
        shutil.copytree(arguments.sessions, sessions)
        files = sorted(sessions.rglob("*.jsonl"))
        for path in files[len(files) * 2 // 3 :]:
            path.unlink()
        finish(Project(project.root, earlier), sessions)
        shutil.copytree(arguments.sessions, sessions, dirs_exist_ok=True)
        ends = Counter()
        for kind, before in (("first run", None), ("incremental run", earlier)):
            ends.update((kind, end) for end in trials(arguments, project, sessions, before, arguments.trials // 2))
    for (kind, end), count in sorted(ends.items()):
        print(f"{kind}: {count} {end}")
    sys.exit(any("FAULT" in end for _, end in ends))


if __name__ == "__main__":
    main()
