"""Keeping the instruction files true: health findings, and applying what was approved."""

from memory_pipeline.errors import UserError
from memory_pipeline.memories.apply import Plan, plan_apply
from memory_pipeline.memories.catalogue import has_warehouse
from memory_pipeline.memories.health.check import silence_finding
from memory_pipeline.memories.health.silences import silenced
from memory_pipeline.memories.report import findings
from memory_pipeline.project import Project
from memory_pipeline.settings import load_settings
from memory_pipeline.store import warehouse
from memory_pipeline.text.ids import content_id
from memory_pipeline.web.paging import Record


def health(project: Project) -> Record:
    with warehouse.reading(project) as db:
        return {
            "findings": findings.health_findings(db, without=silenced(project.root)),
            "reverts": findings.silent_reverts(db),
            "problems": findings.unfinished_work(db),
        }


def count_findings(project: Project) -> int:
    if not has_warehouse(project):
        return 0
    with warehouse.reading(project) as db:
        return len(findings.health_findings(db, without=silenced(project.root))) + len(findings.silent_reverts(db))


def silence(project: Project, id: str, reason: str) -> None:
    silence_finding(project, id, reason)


def plan(project: Project) -> Record:
    planned = plan_apply(project, load_settings(project))
    changes = [{"path": change.path, "diff": change.diff} for change in planned.changes]
    return {"changes": changes, "notes": planned.notes, "fingerprint": _fingerprint(planned)}


def apply(project: Project, fingerprint: str) -> None:
    """Writes the plan, but only if it is still the one that the person saw."""
    planned = plan_apply(project, load_settings(project))
    if _fingerprint(planned) != fingerprint:
        raise UserError("The files or the decisions changed meanwhile, so nothing was written. Look at the new diff.")
    planned.write()


def _fingerprint(planned: Plan) -> str:
    return content_id(*(change.diff for change in planned.changes))
