"""Writes the sample team's transcripts and golden labels from scripts/sample_team/screenplay.txt.

python scripts/write_sample_team.py [DATA_FOLDER]
"""

import json
import shutil
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

from sample_team.claude_code import ClaudeCode
from sample_team.codex import Codex
from sample_team.screenplay import Scene, read_scenes

SOURCES = Path(__file__).parent / "sample_team"
DATA = Path(__file__).parent.parent / "data"
HUMAN_VIA = {"user": "typed", "queued": "queued", "refused": "rejection"}
SHORTEST_LABELLED_AGENT_MESSAGE = 120


def file_text(path: str) -> str:
    stored = DATA / "sample_team" / "repository" / path
    return (stored if stored.exists() else stored.with_name(f"{stored.name}.sample")).read_text(encoding="utf-8")


def write_lines(path: Path, rows: list[dict]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode())


def labels_of(scenes: list[Scene], golden: dict) -> dict[str, list[dict]]:
    tables, evidence = defaultdict(list), defaultdict(list)
    for step, place in (cited for scene in scenes for cited in scene.cited):
        for label in step.labels:
            evidence[label].append(place)
        memory = next((golden["memories"][label] for label in step.labels if label in golden["memories"]), {})
        grade, wording = (2, {"kind": memory["kind"], "memory": memory["memory"]}) if memory else (0, {})
        if step.verb in HUMAN_VIA:
            turn = {"via": HUMAN_VIA[step.verb], "machine": False, "correction": "correction" in step.labels}
            text = step.output if step.verb == "refused" else step.text
            tables["human_turns"].append(place | turn | {"durable": grade, **wording, "text": text})
        elif step.verb == "agent" and len(step.text) >= SHORTEST_LABELLED_AGENT_MESSAGE:
            tables["agent_messages"].append(place | {"grade": grade, **wording})
        elif step.verb == "explore":
            tables["delegations"].append(place | {"research": True})
    ids = {key: number for number, key in enumerate(golden["memories"])}
    return tables | {
        "memories": [
            {"id": ids[key], "grade": 2, "region": "", "status": "current", **memory, "evidence": evidence[key]}
            for key, memory in golden["memories"].items()
        ],
        "pitfalls": [
            {"memory": text, "evidence": evidence[key], "grade": 2} for key, text in golden["pitfalls"].items()
        ],
        "questions": [question | {"evidence": evidence[key]} for key, question in golden["questions"].items()],
        "stale_lines": golden["stale_lines"],
        "recall": [
            {"file": None, **row, "relevant": [ids[key] for key in row["relevant"]]} for row in golden["recall"]
        ],
    }


def main(data: Path) -> None:
    sessions = data / "sample_team" / "sessions"
    shutil.rmtree(sessions, ignore_errors=True)
    scenes = read_scenes((SOURCES / "screenplay.txt").read_text(encoding="utf-8"))
    for scene in scenes:
        agent = ClaudeCode if scene.format == "claude" else Codex
        for name, records in agent(scene, file_text).files().items():
            write_lines(sessions / scene.person / name, records)
    golden = tomllib.loads((SOURCES / "golden.toml").read_text(encoding="utf-8"))
    for name, rows in labels_of(scenes, golden).items():
        write_lines(data / "labels" / "sample-team" / f"{name}.jsonl", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DATA)
