"""Findings that the team has called wrong. Each is one committed file, so that it stays silent for everyone."""

from pathlib import Path

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.memories.cleaning import checked_text
from memory_pipeline.repo.instruction_files import real_path

_FOLDER = ".memory-pipeline/silenced"


def silenced(root: Path) -> set[str]:
    return {path.stem.removeprefix("health-") for path in (root / _FOLDER).glob("health-*.json")}


def silence(root: Path, finding_id: str, finding: str, name: str | None, reason: str = "") -> Path:
    """Returns the file to commit. Deleting it brings the finding back."""
    path = real_path(root, f"{_FOLDER}/health-{finding_id}.json")
    if path is None or not path.endswith(f"/health-{finding_id}.json"):
        raise UserError(f"{root / _FOLDER} leads out of the repository. Remove the link and try again.")
    record = {"format": 1, "finding": finding, "name": name, "reason": checked_text(reason, "reason", required=False)}
    write_whole(root / path, msgspec.json.format(msgspec.json.encode(record)) + b"\n", 0o644)
    return root / path
