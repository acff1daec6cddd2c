"""Runs an evaluation, keeps its figures and compares them with an earlier one's."""

import re
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.models.evaluation.golden import Golden
from memory_pipeline.models.evaluation.measure import Measure
from memory_pipeline.models.evaluation.proposals import mined_proposals, score_proposals, ungrouped_proposals
from memory_pipeline.models.evaluation.stages import score_stages
from memory_pipeline.project import Project
from memory_pipeline.settings import load_settings
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store import warehouse
from memory_pipeline.store.database import Database
from memory_pipeline.text.words import shortened


def evaluate(project: Project, golden: Golden) -> list[Measure]:
    with warehouse.reading(project) as db:
        golden.resolve(db)
        return [
            *score_stages(db, golden),
            *score_proposals("memories", mined_proposals(db), golden),
            *_spending(db, "memories", "stage <> 'baseline'"),
        ]


def evaluate_baseline(project: Project, golden: Golden, model: str) -> tuple[list[Measure], Outcome]:
    """Scores one call per session, with no screen and no grouping. Nothing is scored while calls wait."""
    from memory_pipeline.miners.model_tiers.baseline import run_baseline

    with warehouse.writing(project) as db:
        baseline = run_baseline(StageContext(project, load_settings(project, {"model": model}), db), model)
        warehouse.publish(project, db)
        measures = score_proposals("baseline", ungrouped_proposals(baseline.shards), golden)
        measures += _spending(db, "baseline", "stage = 'baseline'")
    return [] if baseline.outcome.waiting else measures, baseline.outcome


def save(project: Project, name: str, measures: list[Measure]) -> None:
    write_whole(_saved_file(project, name), msgspec.json.encode(measures))


def rows(project: Project, measures: list[Measure], compare_with: str | None) -> list[dict[str, Any]]:
    """A row for each measure. Compared, it also has the earlier value and the cases that changed."""
    table = pd.DataFrame(measures)
    if compare_with and measures:
        earlier = pd.DataFrame(_load(project, compare_with), columns=table.columns)
        table = table.merge(earlier.drop(columns="cases"), on=["stage", "name"], how="left", suffixes=("", "_before"))
        before = [misses if isinstance(misses, list) else None for misses in table.pop("misses_before")]
        table["change"] = table["value"] - table["value_before"]
        pairs = [
            (set(now), set(now if then is None else then)) for now, then in zip(table["misses"], before, strict=True)
        ]
        table["fixed"] = [sorted(then - now) for now, then in pairs]
        table["broken"] = [sorted(now - then) for now, then in pairs]
    table = table.rename(columns={"name": "measure"}).round(4)
    records: list[dict[str, Any]] = msgspec.json.decode(table.to_json(orient="records"))
    return records


def describe_cases(project: Project, cases: list[str]) -> dict[str, str]:
    """The opening and end of the message or memory that each case names, where it names one."""
    with warehouse.reading(project) as db:
        found = db.tuples(
            """FROM (SELECT session_id || '/' || message_id AS name, text FROM messages
                     UNION ALL SELECT memory_id, text FROM memories) WHERE name IN (SELECT unnest(?))""",
            [cases],
        )
    return {name: shortened(text, 200) for name, text in found}


def _spending(db: Database, stage: str, which_calls: str) -> list[Measure]:
    sessions = db.value("SELECT count(*) FROM sessions WHERE NOT is_subagent")
    [totals] = db.records(
        f"""SELECT sum(input_tokens) AS "input tokens", sum(output_tokens) AS "output tokens", sum(cost_usd) AS dollars
            FROM llm_calls WHERE {which_calls}"""
    )
    return [
        Measure(stage, f"{unit} a session", total / sessions, sessions)
        for unit, total in totals.items()
        if total and sessions
    ]


def _load(project: Project, name: str) -> list[Measure]:
    path = _saved_file(project, name)
    if not path.exists():
        raise UserError(f"No evaluation is saved as {name}. Save one first, with `eval --save {name}`.")
    return msgspec.json.decode(path.read_bytes(), type=list[Measure])


def _saved_file(project: Project, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"{name!r} cannot name an evaluation. Use letters, digits, dots and dashes.")
    return project.state / "evals" / f"{name}.json"
