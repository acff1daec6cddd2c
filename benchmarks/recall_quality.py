"""Measures hit@3 for `recall` and for the prompt hook, and how many prompts that need nothing they answer.

    python benchmarks/recall_quality.py REPOSITORY MEMORIES.jsonl RECALL.jsonl

The memories are stored through `remember` in a clone whose instruction files are deleted, and there is no run.
The hook is the real program, and is told the prompt alone. The weights were chosen on the even lines of the prompts.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from memory_pipeline.agents.hook import PROGRAM
from memory_pipeline.agents.setup.command_lines import program
from memory_pipeline.operations.decisions import remember
from memory_pipeline.project import Project
from memory_pipeline.repo.git import git
from memory_pipeline.repo.instruction_files import instruction_files
from memory_pipeline.serving.recall.lookup import Recaller


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def prepare(repository, memories, folder):
    """The project, and each memory's label by its id."""
    project = Project(folder / "clone", folder / "state")
    git(folder, "clone", "-q", str(repository.resolve()), str(project.root))
    for file in instruction_files(project.root):
        (project.root / file.path).unlink()
    current = [memory for memory in memories if memory["status"] in ("current", "already_in_instructions")]
    stored = [remember(project, row["memory"], kind=row["kind"], region=row["region"]) for row in current]
    return project, {entry.memory_id: row["id"] for entry, row in zip(stored, current, strict=True)}


def from_hook(project, labels, number, prompt):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": f"s{number}", "cwd": str(project.root)}
    output = subprocess.check_output(
        [program(PROGRAM), "claude-code"],
        input=json.dumps(event | {"prompt": prompt}),
        env=os.environ | project.environment,
        text=True,
    )
    return sorted((memory_id for memory_id in labels if memory_id in output), key=output.index)


def report(name, prompts, answers, labels):
    for part, chosen in (("tuning half", slice(0, None, 2)), ("other half", slice(1, None, 2)), ("all", slice(None))):
        pairs = list(zip(prompts, answers, strict=True))[chosen]
        hits = [any(labels[key] in row["relevant"] for key in found[:3]) for row, found in pairs if row["relevant"]]
        false = [bool(found) for row, found in pairs if not row["relevant"]]
        print(
            f"{name:12} {part:12} hit@3 {sum(hits) / len(hits):.2f} ({sum(hits)}/{len(hits)})"
            f"  answered needlessly {sum(false) / len(false):.2f} ({sum(false)}/{len(false)})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("repository", "memories", "prompts"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    prompts = rows(arguments.prompts)
    with tempfile.TemporaryDirectory() as folder:
        project, labels = prepare(arguments.repository, rows(arguments.memories), Path(folder).resolve())
        recaller = Recaller(project, print)
        recalled = [recaller.memories(row["prompt"], file=row["file"] or "") for row in prompts]
        report("recall", prompts, [[memory["memory_id"] for memory in found] for found in recalled], labels)
        injected = [from_hook(project, labels, number, row["prompt"]) for number, row in enumerate(prompts)]
        report("prompt hook", prompts, injected, labels)
