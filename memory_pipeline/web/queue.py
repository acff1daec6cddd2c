"""The queue of memories, and a person's decisions on them."""

from collections import Counter
from typing import Literal

from memory_pipeline.memories.catalogue import Catalogue, has_warehouse, load_catalogue
from memory_pipeline.memories.cleaning import checked_region, visible
from memory_pipeline.memories.health.silences import silenced
from memory_pipeline.memories.placement import destination
from memory_pipeline.memories.report.findings import health_findings
from memory_pipeline.operations import decisions
from memory_pipeline.project import Project
from memory_pipeline.settings import load_settings
from memory_pipeline.store import warehouse
from memory_pipeline.store.tables.memories import Kind, Memory
from memory_pipeline.web import upkeep
from memory_pipeline.web.paging import Record

Shelf = Literal["waiting", "approved", "dismissed", "candidate", "known", "superseded", "stale"]

_LISTED = "memory_id kind region status status_reason sessions people reasoning personal first_seen last_seen call_id"
_FOLDERS_SUGGESTED = 500


def overview(project: Project) -> Record:
    waiting = _counts(load_catalogue(project))["waiting"]
    return {"repository": project.root.name, "waiting": waiting, "findings": upkeep.count_findings(project)}


def shelf_of_memories(project: Project, shelf: Shelf | None = None, id: str | None = None) -> Record:
    """All of one shelf: the one named, else the one that holds `id`. Agents' flags and proposals come first."""
    catalogue = load_catalogue(project)
    holding = _shelf_of(catalogue, catalogue.resolve(id)) if id and not shelf else None
    chosen = shelf or holding or "waiting"
    rows = [_row(catalogue, memory) for memory in catalogue.memories if _shelf_of(catalogue, memory) == chosen]
    return {
        "shelf": chosen,
        "memories": sorted(rows, key=lambda row: not row["from_agent"]),
        "counts": _counts(catalogue),
        "folders": _folders(project),
        "mined": has_warehouse(project),
    }


def details(project: Project, id: str) -> Record:
    catalogue = load_catalogue(project)
    memory = catalogue.resolve(id)
    flag = catalogue.flag(memory.memory_id)
    witnesses: list[Record] = []
    opposite_ids: list[str] = []
    health = []
    if has_warehouse(project):
        with warehouse.reading(project) as db:
            witnesses = db.records(
                """SELECT person, count(DISTINCT witness_id) AS sessions FROM citations JOIN shards USING (shard_id)
                   WHERE memory_id = ? GROUP BY person ORDER BY sessions DESC, person""",
                [memory.memory_id],
            )
            health = health_findings(db, without=silenced(project.root))
            opposite_ids = db.column(
                """SELECT if(memory_id = $1, other_id, memory_id) FROM memory_conflicts
                   WHERE $1 IN (memory_id, other_id) ORDER BY 1""",
                [memory.memory_id],
            )
    return {
        "destination": destination(project, load_settings(project), catalogue, memory),
        "flag": flag and {"by": flag.by, "reason": flag.reason},
        "witnesses": witnesses,
        "findings": [rows for rows in health if memory.memory_id in (rows[0].memory_id, rows[0].other_memory_id)],
        "opposites": [_row(catalogue, catalogue.by_id[other]) for other in opposite_ids if other in catalogue.by_id],
    }


def destination_of(project: Project, id: str, region: str, personal: bool) -> str:
    catalogue = load_catalogue(project)
    region = checked_region(project.root, region)
    return destination(project, load_settings(project), catalogue, catalogue.resolve(id), region, personal)


def approve(
    project: Project,
    id: str,
    text: str | None = None,
    region: str | None = None,
    kind: Kind | None = None,
    personal: bool | None = None,
) -> Record:
    decisions.approve(project, [id], text=text, region=region, kind=kind, personal=personal)
    return _as_it_stands(project, id)


def dismiss(project: Project, id: str, reason: str) -> Record:
    decisions.dismiss(project, [id], reason)
    return _as_it_stands(project, id)


def undo(project: Project, id: str) -> Record:
    decisions.undo(project, id)
    return _as_it_stands(project, id)


def remember(project: Project, text: str, region: str, kind: Kind, personal: bool) -> Record:
    entry = decisions.remember(project, text, kind=kind, region=region, personal=personal)
    return _as_it_stands(project, entry.memory_id)


def _as_it_stands(project: Project, memory_id: str) -> Record:
    """The memory after a decision. It is None when undoing took away all that there was of it."""
    catalogue = load_catalogue(project)
    memory = catalogue.by_id.get(memory_id) or catalogue.by_id.get(catalogue.aliases.get(memory_id, ""))
    return {"memory": memory and _row(catalogue, memory), "counts": _counts(catalogue)}


def _shelf_of(catalogue: Catalogue, memory: Memory) -> str:
    return "waiting" if memory.status == "proposed" or catalogue.flag(memory.memory_id) else memory.status


def _counts(catalogue: Catalogue) -> Counter[str]:
    return Counter(_shelf_of(catalogue, memory) for memory in catalogue.memories)


def _row(catalogue: Catalogue, memory: Memory) -> Record:
    proposed_by_agent = catalogue.ledger_id(memory.memory_id) in catalogue.ledger.proposals
    return {name: getattr(memory, name) for name in _LISTED.split()} | {
        "text": memory.text if memory.text.isascii() else visible(memory.text),
        "decided": catalogue.decision(memory.memory_id) is not None,
        "from_agent": "flagged" if catalogue.flag(memory.memory_id) else "from an agent" if proposed_by_agent else None,
    }


def _folders(project: Project) -> list[str]:
    """Regions to suggest: the folders that hold the most files."""
    if not has_warehouse(project):
        return []
    with warehouse.reading(project) as db:
        return db.column(
            f"""SELECT array_to_string(parts[:depth], '/') AS folder FROM (
                    SELECT string_split(path, '/') AS parts, unnest(range(1, len(parts))) AS depth FROM repository
                ) GROUP BY folder ORDER BY count(*) DESC, folder LIMIT {_FOLDERS_SUGGESTED}"""
        )
