"""Findings that a person has judged wrong: one small committed file each, so that merges never conflict."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.repo.worktree import inside
from memory_pipeline.text.ids import content_id

FOLDER = ".memory-pipeline/silenced"


@dataclass(frozen=True)
class Silence:
    id: str
    """The finding's id, which outlasts a rebase or a squash of the undoing commit."""
    commit: str
    undoes: str
    file: str
    reason: str


def finding_id(undoes: str, file: str, lines: list[str]) -> str:
    return content_id(undoes, file, *sorted(lines), length=12)


def silenced_ids(root: Path) -> set[str]:
    """A file's name is what counts; its content is for the people who review it."""
    return {file.stem for file in (root / FOLDER).glob("*.json")}


def write_silence(root: Path, silence: Silence) -> str:
    name = f"{FOLDER}/{silence.id}.json"
    if inside(str(root), name) != name:
        raise UserError(f"{name} is reached through a symlink. Replace it with a plain folder and try again.")
    write_whole(root / name, json.dumps(asdict(silence), indent=2, ensure_ascii=False) + "\n", new_file_mode=0o644)
    return name
