"""Tells, without loading Dagster, whether a run would change anything."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from memory_pipeline.files import bundled, write_whole
from memory_pipeline.memories.ledger_stamp import served_stamp
from memory_pipeline.project import Project
from memory_pipeline.repo.git import git
from memory_pipeline.repo.instruction_files import instruction_files
from memory_pipeline.serving import hook_log
from memory_pipeline.settings import Settings
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.finding.discovery import sources_fingerprint


def source_stamps(project: Project, settings: Settings) -> dict[str, str]:
    """By source asset, a stamp that changes when the source does."""
    root = project.root
    changed = git(root, "--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
    edited = _stamp_of(root / entry[3:] for entry in changed.split("\0") if entry)
    instructions = [root / file.path for file in instruction_files(root)]
    written = _stamp_of(instructions + _files_under(root / ".memory-pipeline"))
    forgotten = _stamp_of([project.state / "forgotten.json"])
    return {
        "agent_transcripts": content_id(sources_fingerprint(project, settings), forgotten),
        "git": content_id(str(root), git(root, "rev-parse", "HEAD", check=False), edited),
        "instruction_files_and_ledger": content_id(written, served_stamp(str(root), str(project.state))),
        "hook_log": content_id(hook_log.stamp(str(project.state))),
    }


def inputs_stamp(settings: Settings, sources: Mapping[str, str]) -> str:
    """Changes with anything that a run reads, this program's own code and prompts included."""
    program = _stamp_of([*_files_under(Path(__file__).parents[1]), *_files_under(bundled("prompts"))])
    return content_id(repr(settings), *sources.values(), program)


def is_fresh(project: Project, inputs: str) -> bool:
    """Whether the last complete run had these inputs, and its outputs are as it left them."""
    record = _record_file(project)
    return record.exists() and record.read_text(encoding="utf-8") == inputs + _outputs_stamp(project)


def record_started_run(project: Project) -> None:
    """So that, if this run is stopped, the next one is not skipped for having the inputs of an earlier one."""
    _record_file(project).unlink(missing_ok=True)


def record_complete_run(project: Project, inputs: str) -> None:
    write_whole(_record_file(project), inputs + _outputs_stamp(project))


def _record_file(project: Project) -> Path:
    return project.working_warehouse.with_name("last-complete-run")


def _outputs_stamp(project: Project) -> str:
    return _stamp_of([project.warehouse, project.report_html, project.report_markdown, *_files_under(project.drafts)])


def _files_under(folder: Path) -> list[Path]:
    walk = sorted((parent, names) for parent, _, names in os.walk(folder) if not parent.endswith("__pycache__"))
    return [Path(parent, name) for parent, names in walk for name in sorted(names)]


def _stamp_of(paths: Iterable[Path]) -> str:
    found = ((path, path.stat() if path.exists() else None) for path in paths)
    return content_id(*(f"{path} {stat and (stat.st_size, stat.st_mtime_ns)}" for path, stat in found))
