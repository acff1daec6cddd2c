"""The `memory_health` stage."""

from collections import Counter

from memory_pipeline.memories import ledger as ledgers
from memory_pipeline.memories.catalogue import catalogue_of
from memory_pipeline.memories.health.evidence import Evidence
from memory_pipeline.memories.health.repository import repository_findings
from memory_pipeline.memories.health.silences import silenced
from memory_pipeline.memories.health.unused import unused
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.forgotten import load_forgotten
from memory_pipeline.store.tables.curation import HealthFinding
from memory_pipeline.transcripts.redaction import redact


def check_health(context: StageContext) -> Outcome:
    project = context.project
    catalogue = catalogue_of(context.db, ledgers.in_force(project))
    evidence = Evidence(context, catalogue)
    from_repository = repository_findings(project.root, catalogue.ledger)
    for finding in from_repository:
        finding.memory_id = finding.memory_id and catalogue.home(finding.memory_id)
    evidence.count_trips(from_repository)
    found = [
        *from_repository,
        *evidence.flagged(),
        *evidence.contradicted(),
        *evidence.ignored(),
        *evidence.duplicates(),
        *unused(evidence),
    ]
    wrong, forgotten = silenced(project.root), load_forgotten(project)
    # Where two tests find the same, the later has more to say.
    rows = {(f.finding_id, f.file, f.line, f.memory_id): f for f in found if f.finding_id not in wrong}.values()
    for row in rows:
        row.text, row.detail = forgotten.scrub(redact(row.text)), forgotten.scrub(redact(row.detail))
        row.name, row.replacement = (name and forgotten.scrub(redact(name)) for name in (row.name, row.replacement))
    context.db.replace(HealthFinding, rows)
    return Outcome(counts=dict(Counter(str(row.finding) for row in rows)))
