"""Times a first run, one new session and each command, for teams of several sizes.

python benchmarks/scale.py REPOSITORY SESSIONS LARGER_SESSIONS... [--repeat N]

benchmarks/multiply_corpus.py makes a larger team. Every folder must hold the first one's median transcript, which
plays the new session and is moved aside meanwhile. Times are CPU seconds of all processes, the least of N tries;
memory is the most that all of a run's processes held at one moment. Decisions go to a clone of the repository.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from memory_pipeline.project import Project
from memory_pipeline.text.encoder import FOLDER_VARIABLE, encoder_folder

COMMAND = [sys.executable, "-m", "memory_pipeline"]


def measure(project, *arguments):
    """CPU seconds, wall seconds and peak MiB."""
    started, peak = time.monotonic(), 0
    environment = os.environ | project.environment
    process = psutil.Popen([*COMMAND, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)
    is_run = arguments[0] == "run"
    while not (ended := os.wait4(process.pid, os.WNOHANG if is_run else 0))[0]:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    _, status, usage = ended
    if status and arguments[0] not in ("check", "doctor", "guard"):  # These exit with 1 when they find something.
        sys.exit(f"Failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started, peak / 2**20


@contextmanager
def set_aside(path, scratch):
    aside = shutil.move(path, scratch / "aside")
    try:
        yield
    finally:
        shutil.move(aside, path)


def runs(project, sessions, newcomer, repeat):
    scratch, before = project.state.parent, project.state.with_name("before")
    with set_aside(next(sessions.rglob(newcomer)), scratch):
        first = measure(project, "run", "--sessions", sessions, "--save")
    shutil.move(project.state, before)
    tries = []
    for _ in range(repeat):
        shutil.rmtree(project.state, ignore_errors=True)
        shutil.copytree(before, project.state)
        tries.append(measure(project, "run"))
    files = [path.stat().st_size for path in sessions.rglob("*.jsonl")]
    return {
        "Transcripts": f"{len(files):,}",
        "Transcripts, MB": f"{sum(files) / 1e6:,.0f}",
        "Warehouse, MB": f"{project.warehouse.stat().st_size / 1e6:,.0f}",
        "First run, CPU s": f"{first[0]:.1f}",
        "First run, wall s": f"{first[1]:.1f}",
        "First run, peak MiB": f"{first[2]:,.0f}",
        "One new session, CPU s": f"{min(tries)[0]:.1f}",
        "One new session, peak MiB": f"{min(tries)[2]:,.0f}",
    }


def commands(project, repeat):
    def ask(*arguments):
        return json.loads(
            subprocess.check_output([*COMMAND, *arguments, "--json"], env=os.environ | project.environment)
        )

    ids = [row["memory_id"] for row in ask("list", "--status", "proposed", "--status", "candidate")]
    hottest = ask("sql", "FROM code_heat_map SEMI JOIN repository USING (path) ORDER BY sessions DESC, path LIMIT 1")
    timed = {
        "--help": lambda _: ["--help"],
        "run, nothing changed": lambda _: ["run"],
        "list": lambda _: ["list"],
        "list --status all": lambda _: ["list", "--status", "all"],
        "show": lambda _: ["show", ids[0]],
        "sql": lambda _: ["sql", "SELECT count(*) FROM messages"],
        "settings": lambda _: ["settings"],
        "recall": lambda _: ["recall", "how do I run the tests"],
        "why": lambda _: ["why", hottest[0]["path"]],
        "doctor": lambda _: ["doctor"],
        "check": lambda _: ["check"],
        "guard scan": lambda _: ["guard", "scan"],
        "approve": lambda number: ["approve", ids[number]],
        "dismiss": lambda number: ["dismiss", ids[-1 - number], "--reason", "Not ours."],
        "remember": lambda number: ["remember", f"Release on day {number} of the week."],
        "apply --dry-run": lambda _: ["apply", "--dry-run"],
        "apply": lambda _: ["apply"],
        "eval": lambda _: ["eval"],
        "run --dry-run": lambda _: ["run", "--dry-run", "--model", "exchange"],
    }
    return {
        f"`{name}`": f"{min(measure(project, *arguments(number)) for number in range(repeat))[0]:.2f}"
        for name, arguments in timed.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("sessions", type=Path, nargs="+")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    by_size = sorted(arguments.sessions[0].rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    os.environ[FOLDER_VARIABLE] = str(encoder_folder())
    columns = []
    for sessions in arguments.sessions:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HOME"] = scratch
            project = Project(Path(scratch, "repository"), Path(scratch, "state"))
            subprocess.run(["git", "clone", "--quiet", arguments.repository, project.root], check=True)
            figures = runs(project, sessions.resolve(), by_size[len(by_size) // 2].name, arguments.repeat)
            columns.append(figures | commands(project, arguments.repeat))
    print("| |", " | ".join(map(str, arguments.sessions)), "|\n| ---" + " | ---" * len(columns), "|")
    for name in columns[0]:
        print("|", name, "|", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
