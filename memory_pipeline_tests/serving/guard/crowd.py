"""Many real processes editing at once through the guard, a third of them killed part-way."""

import sqlite3
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.guard import actions
from memory_pipeline_tests.serving.guard.agents import Agent


@dataclass
class Tally:
    edits: int
    killed: int
    lost_entries: int
    double_leases: int
    failed_processes: int
    integrity: str


def crowd(project, processes, rounds, rng):
    """A hang shows as a timeout."""
    command = [sys.executable, "-m", "memory_pipeline_tests.serving.guard.crowd", str(project.root), str(project.state)]
    workers = [
        subprocess.Popen([*command, f"s{n}", str(rounds)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for n in range(processes)
    ]
    try:
        for worker in workers:
            worker.stdout.readline()
        for worker in workers:
            worker.stdin.close()
        reports, victims = [], workers[::3]
        for worker in victims:
            reports += [worker.stdout.readline() for _ in range(rng.randrange(1, rounds))]
            worker.kill()
        failed = sum(worker.wait(timeout=300) != 0 for worker in workers if worker not in victims)
        reports += [line for worker in workers for line in worker.stdout]
    finally:
        for worker in workers:
            worker.kill()
    said = [report.split() for report in reports if report.endswith("\n")]
    edits = {path for verb, path in said if verb == "edited"}
    claims = [path for verb, path in said if verb == "claimed"]
    database = sqlite3.connect(project.state / hook_log.FILE_NAME)
    logged = {path for (path,) in database.execute("SELECT path FROM entries WHERE kind = 'edit'")}
    overlaps = (
        "SELECT count(*) FROM leases a, leases b WHERE a.session_id != b.session_id AND b.path LIKE a.path || '/%'"
    )
    double = len(claims) - len(set(claims)) + database.execute(overlaps).fetchone()[0]
    integrity = database.execute("PRAGMA integrity_check").fetchone()[0]
    return Tally(len(edits), len(victims), len(edits - logged), double, failed, integrity)


def work(project, name, rounds):
    """Each round writes a file of its own, then races the others for one folder: by a claim, or by an edit in it."""
    print("ready", flush=True)
    sys.stdin.read()
    agent = Agent(project, name)
    for number in range(rounds):
        own = f"crowd/{name}/{number}.py"
        assert agent.write(f"work = '{name} {number}'\n", own) == ""
        print("edited", own, flush=True)
        folder = f"crowd/contested{number}"
        if (int(name[1:]) + number) % 2:
            if not agent.write(f"by = '{name}'\n", f"{folder}/shared.py"):
                print("claimed", folder, flush=True)
            continue
        try:
            actions.claim(project, [folder], "Racing", name)
            print("claimed", folder, flush=True)
        except UserError as error:
            assert "Nothing was claimed" in str(error)


if __name__ == "__main__":
    work(Project(Path(sys.argv[1]), Path(sys.argv[2])), sys.argv[3], int(sys.argv[4]))
