"""Writes the best proposals into the checkout as a change to review. Merging it is what approves them.

The state folder learns nothing: only the checkout gets the entries, so they count once they are on the default branch.
What was offered before is read from the earlier pull requests' descriptions, which outlast any state.
"""

import re
from typing import NamedTuple

from memory_pipeline.memories import ledger as ledgers
from memory_pipeline.memories.apply import plan_apply
from memory_pipeline.memories.catalogue import load_catalogue
from memory_pipeline.memories.ledger import Entry
from memory_pipeline.memories.report.document import inline
from memory_pipeline.operations.decisions import offered_approval
from memory_pipeline.operations.sharing.discretion import Discretion
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.store import warehouse
from memory_pipeline.store.tables.memories import Memory

_OFFER = re.compile(r"<!-- offered ([\w ]{1,200}) sessions=(\d{1,9}) -->")
_SHARDS_NAMED = 5
_LEAD = """\
Lines that coding-agent sessions suggest for the instruction files. **Merging approves them.**

- To reject a line, delete it and its ledger file on this branch. To reject all, close this pull request. \
A rejected line is offered again only when its evidence has doubled.
- To reword a line, change `text` in its ledger file and run `memory-pipeline apply --discard-edits`.
- The quotations behind a line stay out of git. `memory-pipeline show ID` prints them from the same sessions."""
_DISPUTED = """SELECT memory_id FROM known_matches WHERE relation = 'opposite'
               UNION SELECT unnest([memory_id, newer_id]) FROM reversals WHERE NOT supersedes"""


class Offer(NamedTuple):
    memory: Memory
    entry: Entry


def write_proposals(project: Project, settings: Settings, offers: list[Offer]) -> None:
    """Writes ledger entries and the block, both or neither. With nothing to offer, it changes nothing."""
    if not offers:
        return
    try:
        for offer in offers:
            ledgers.write_team_entry(project, offer.entry)
        plan = plan_apply(project, settings)
    except BaseException:
        for offer in offers:
            (project.team_ledger / offer.entry.file_name).unlink(missing_ok=True)
        raise
    plan.write()


def description(offers: list[Offer]) -> str:
    """It holds each proposed line and counts, and neither a quotation nor a name."""
    rows = [
        f"| {inline(entry.text, in_table=True)} | {entry.kind} | {memory.sessions} | {memory.people} "
        f"| `{memory.memory_id}` | `{entry.file_name}` |"
        for memory, entry in offers
    ]
    head = ["| Line | Kind | Sessions | People | ID | Ledger file |", "| --- | --- | ---: | ---: | --- | --- |"]
    # A rebuilt warehouse may give a memory another id, so some of its sightings are named too.
    marks = [
        f"<!-- offered {' '.join([entry.memory_id, *entry.shards[:_SHARDS_NAMED]])} sessions={entry.sessions} -->"
        for _, entry in offers
    ]
    return "\n".join([_LEAD, "", *head, *rows, "", *marks, ""])


def choose(project: Project, limit: int, earlier_descriptions: str) -> tuple[list[Offer], dict[str, str]]:
    """The offers, and by memory id why any that ranks above the last of them is left to `review`."""
    with warehouse.reading(project) as db:
        disputed = set(db.column(_DISPUTED))
        homes = dict(db.tuples("SELECT shard_id, memory_id FROM grouped_memories"))
    catalogue = load_catalogue(project)
    offered_at: dict[str, int] = {}
    for names, sessions in _OFFER.findall(earlier_descriptions):
        for memory_id in (homes.get(name) or catalogue.home(name) for name in names.split()):
            offered_at[memory_id] = max(offered_at.get(memory_id, 1), int(sessions))
    chosen = [
        memory
        for memory in catalogue.memories
        if memory.status == "proposed"
        and not memory.personal
        # A dispute is settled in review, where both sides' words are shown.
        and memory.memory_id not in disputed
        and not catalogue.is_ledger_only(memory.memory_id)
        and memory.sessions >= 2 * offered_at.get(memory.memory_id, 0)
    ]
    fit: list[Memory] = []
    withheld = {}
    with warehouse.reading(project) as db:
        discretion = Discretion(project.root, db)
        for memory in chosen:
            if len(fit) == limit:
                break
            if objection := discretion.objection(memory):
                withheld[memory.memory_id] = objection
            else:
                fit.append(memory)
    return [Offer(memory, offered_approval(project, catalogue, memory)) for memory in fit], withheld
