"""Measures the gate as whole processes: its time on an edit that passes, and many sessions at once, some killed.

    python -m benchmarks.guard_gate REPOSITORY FILE [--processes 16] [--rounds 30]

Both run in a scratch clone. The log first gets 200 changes to FILE by 20 earlier sessions.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory_pipeline.project import Project
from memory_pipeline.repo.git import git
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.recall.index import refresh
from memory_pipeline_tests.serving.guard.agents import Agent
from memory_pipeline_tests.serving.guard.crowd import crowd

HOOK = [str(Path(sys.executable).with_name("memory-pipeline-hook")), "claude-code"]


def timed(command, stdin, environment):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert "deny" not in done.stdout, done.stdout
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def time_gate(project, path, label, cached=True):
    file = project.root / path
    last = file.read_text().splitlines()[-1]
    call = {
        "tool_name": "Edit",
        "tool_input": {"file_path": str(file), "old_string": last, "new_string": f"{last}\nmore"},
    }
    event = json.dumps({"hook_event_name": "PreToolUse", "session_id": label, "cwd": str(project.root), **call})
    environment = os.environ | project.environment
    Agent(project, label).read(path)
    pairs = []
    for _ in range(40):
        if not cached:
            hook_log.connect(project.state).execute("DELETE FROM cache WHERE key LIKE 'commits:%'")
        pairs.append((timed(HOOK, event, environment), timed([sys.executable, "-c", "pass"], "", environment)))
    for index, clock in enumerate(("CPU", "wall")):
        gate, bare = (statistics.median(pair[side][index] for pair in pairs) * 1000 for side in (0, 1))
        print(f"{label}, {clock}: gate {gate:.1f} ms, python -c pass {bare:.1f} ms: {gate / bare:.1f} times")
    Agent(project, label).end()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("file")
    parser.add_argument("--processes", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "clone").resolve(), Path(scratch, "state"))
        git(scratch, "clone", "-q", "--shared", str(options.repository.resolve()), "clone")
        refresh(project)
        time_gate(project, options.file, "empty log")
        time_gate(project, options.file, "a branch has just moved", cached=False)
        file = project.root / options.file
        for session in range(20):
            agent = Agent(project, f"earlier-{session}")
            for edit in range(10):
                agent.read(options.file)
                agent.write(f"{file.read_text()}line {session} {edit}\n", options.file)
            agent.end()
        time_gate(project, options.file, "200 changes")
        if options.processes:
            crowded = Project(project.root, Path(scratch, "crowded"))
            print(crowd(crowded, options.processes, options.rounds, random.Random(1)))


if __name__ == "__main__":
    main()
