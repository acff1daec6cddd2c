"""Keeps an evaluation's figures, and compares them with an earlier one's."""

import re
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.models.evaluation.measures import Measure
from memory_pipeline.project import Project


def save(project: Project, name: str, measures: list[Measure]) -> None:
    write_whole(_saved_file(project, name), msgspec.json.encode(measures))


def rows(project: Project, measures: list[Measure], compare_with: str | None) -> list[dict[str, Any]]:
    """A row for each measure. Compared, it also has the earlier value and the cases that changed."""
    table = pd.DataFrame(measures)
    if compare_with and measures:
        earlier = pd.DataFrame(_load(project, compare_with), columns=table.columns)
        table = table.merge(earlier.drop(columns="cases"), on=["stage", "name"], how="left", suffixes=("", "_before"))
        table["change"] = table["value"] - table["value_before"]
        now = table["misses"].map(set)
        then = table.pop("misses_before").fillna(table["misses"]).map(set)
        table["fixed"], table["broken"] = (then - now).map(sorted), (now - then).map(sorted)
    table = table.rename(columns={"name": "measure"}).round(4)
    records: list[dict[str, Any]] = msgspec.json.decode(table.to_json(orient="records"))
    return records


def _load(project: Project, name: str) -> list[Measure]:
    path = _saved_file(project, name)
    if not path.exists():
        raise UserError(f"No evaluation is saved as {name}. Save one first, with `eval --save {name}`.")
    return msgspec.json.decode(path.read_bytes(), type=list[Measure])


def _saved_file(project: Project, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"{name!r} cannot name an evaluation. Use letters, digits, dots and dashes.")
    return project.state / "evals" / f"{name}.json"
