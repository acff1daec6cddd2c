"""Dagster's home within the state folder. Imports no Dagster, so that commands can start its servers quickly."""

from pathlib import Path

from memory_pipeline.files import bundled, write_whole
from memory_pipeline.project import Project


def prepare_home(project: Project) -> Path:
    project.create_state()
    write_configuration(project.dagster_home)
    return project.dagster_home


def write_configuration(home: Path) -> None:
    home.mkdir(exist_ok=True, mode=0o700)
    for name in ("dagster.yaml", "workspace.yaml"):
        write_whole(home / name, bundled(name).read_bytes())
