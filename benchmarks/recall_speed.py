"""Times each hook's whole process, and an MCP recall, against a bare start of Python.

    python benchmarks/recall_speed.py MEMORIES.jsonl RECALL.jsonl [--count 10000]

The ledger is filled with shuffled halves of the given memories. Hook and bare start take turns; figures are medians.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import psutil
from mcp import Client, StdioServerParameters
from recall_quality import rows

from memory_pipeline.agents.hook import PROGRAM
from memory_pipeline.agents.setup.command_lines import program
from memory_pipeline.memories import ledger
from memory_pipeline.project import Project
from memory_pipeline.repo.git import git
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.recall.index import refresh
from memory_pipeline.serving.recall.lookup import Recaller

BARE = [sys.executable, "-c", "pass"]
ROUNDS = 40
FAILURE = "Exit code 2\nsrc/part1/main.go:12:3: directive `//nolint` is unused (nolintlint)\nmake: *** [lint] Error 1"


def fill(project, memories, count):
    chance = random.Random(0)
    project.personal_ledger.mkdir(parents=True)
    for number in range(count):
        first, second = (chance.choice(memories)["memory"].split() for _ in range(2))
        region = chance.choice(["", "src", f"src/part{number % 50}", "lib"])
        # A standing decision would hold the first edit, and this times one that passes.
        kinds = ["rule", "fact", "pitfall", "pointer"] + ["decision"] * (region != "lib")
        entry = ledger.Entry(
            format=ledger.FORMAT,
            entry_id=f"e{number}",
            action="approve",
            memory_id=f"m{number:05}",
            time=datetime.now(UTC),
            kind=chance.choice(kinds),
            text=" ".join([*first[: len(first) // 2], *second[len(second) // 2 :], f"(case{number})"]),
            region=region,
            personal=True,
        )
        (project.personal_ledger / entry.file_name).write_bytes(ledger.encoded(entry))
    started = time.perf_counter()
    refresh(project)
    print(f"Indexed {count} memories in {time.perf_counter() - started:.1f} s")


def seconds(command, project, stdin=""):
    """Wall time and CPU time."""
    started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, input=stdin.encode(), env=os.environ | project.environment, capture_output=True, check=True)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def events(prompt):
    file = {"file_path": "src/part1/main.go"}
    new_file = {"file_path": f"lib/new{random.getrandbits(32)}.go", "content": "package lib\n"}
    failure = {"tool_name": "Bash", "tool_input": {"command": "make lint"}, "error": FAILURE}
    return {
        "session start": {"hook_event_name": "SessionStart", "source": "startup"},
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": prompt},
        "prompt in Chinese": {"hook_event_name": "UserPromptSubmit", "prompt": "幫我修好 lint 的錯誤，然後提交"},
        "first read": {"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": file},
        "first edit": {"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": new_file},
        "failed command": {"hook_event_name": "PostToolUseFailure", **failure},
    }


def time_hooks(project, prompts):
    bare, times = [], {}
    for number, prompt in enumerate(prompts[:ROUNDS]):
        for name, event in events(prompt).items():
            payload = json.dumps(event | {"session_id": f"{name}{number}", "cwd": str(project.root)})
            times.setdefault(name, []).append(seconds([program(PROGRAM), "claude-code"], project, payload))
            bare.append(seconds(BARE, project))
    assert not hook_log.faults(hook_log.connect(project.state)), hook_log.faults(hook_log.connect(project.state))[0]
    for name, taken in ({"bare Python": bare} | times).items():
        show(name, taken, bare)


async def time_mcp(project, prompts):
    """With every memory encoded, so that each call runs the encoder on its text. CPU is the server's and client's."""
    Recaller(project, print).prepare(lambda: False)
    environment = os.environ | project.environment
    async with Client(
        StdioServerParameters(command=program("memory-pipeline"), args=["mcp"], env=environment)
    ) as client:
        await client.call_tool("recall", {"text": prompts[0]})
        (server,) = psutil.Process().children()
        before, taken = sum(server.cpu_times()[:2]) + time.process_time(), []
        for prompt in prompts:
            started = time.perf_counter()
            assert not (await client.call_tool("recall", {"text": prompt})).is_error
            taken.append(time.perf_counter() - started)
        cpu = (sum(server.cpu_times()[:2]) + time.process_time() - before) / len(prompts)
    show("MCP recall", [(wall, cpu) for wall in taken], [seconds(BARE, project) for _ in range(ROUNDS)])


def show(name, taken, bare):
    wall, cpu, bare_wall, bare_cpu = (median(column) for times in (taken, bare) for column in zip(*times, strict=True))
    print(
        f"{name:18} wall {wall * 1000:5.1f} ms {wall / bare_wall:.1f}x   CPU {cpu * 1000:5.1f} ms {cpu / bare_cpu:.1f}x"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memories", type=Path)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--count", type=int, default=10_000)
    arguments = parser.parse_args()
    prompts = [row["prompt"] for row in rows(arguments.prompts) if row["relevant"]]
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve() / "repo", Path(folder).resolve() / "state")
        git(folder, "init", "-q", "repo")
        for region in ("src/part1", "lib"):
            (project.root / region).mkdir(parents=True)
        (project.root / "src/part1/main.go").write_text("package main\n" * 300)
        (project.root / "AGENTS.md").write_text("".join(f"- {prompt}\n" for prompt in prompts), encoding="utf-8")
        fill(project, rows(arguments.memories), arguments.count)
        time_hooks(project, prompts)
        asyncio.run(time_mcp(project, prompts))
