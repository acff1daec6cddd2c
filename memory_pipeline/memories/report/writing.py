"""The `report` stage."""

from memory_pipeline.files import write_whole
from memory_pipeline.memories.report import findings, sections
from memory_pipeline.memories.report.document import Report, Section, headcount
from memory_pipeline.memories.report.html import as_html
from memory_pipeline.memories.report.markdown import as_markdown
from memory_pipeline.memories.report.summary import summarise
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.text.phrasing import counted


def write_report(context: StageContext) -> Outcome:
    report = _report(context)
    write_whole(context.project.report_markdown, as_markdown(report))
    write_whole(context.project.report_html, as_html(report))
    return Outcome(counts={"sections": len(report.sections)})


def _report(context: StageContext) -> Report:
    db = context.db
    sessions, people, first, last = db.tuples(
        f"""SELECT count(*) FILTER (NOT is_subagent), count(DISTINCT person), min(started_at), max(started_at)
            FROM sessions WHERE {context.in_dates("started_at")}"""
    )[0]
    period = f", from {first:%Y-%m-%d} to {last:%Y-%m-%d}" if first else ""
    statuses = dict(db.tuples("SELECT status, count(*) FROM memories GROUP BY status"))
    themes = [f"{point.text} ({counted(point.sessions, 'session')})" for point in summarise(context)]
    parts = [
        Section("In short", "A model's summary of the memories below.", notes=themes) if themes else None,
        sections.fix_first(db),
        sections.removals(db),
        sections.proposals(db),
        sections.corrections(db),
        sections.research(db),
        sections.missing_notes(db),
        sections.pitfalls(db),
        sections.heat_map(db),
        sections.undone_work(db),
        sections.about_the_run(db),
    ]
    return Report(
        title=f"What agents should know about {context.project.root.name}",
        lead=f"Mined from {counted(sessions, 'session')} of {headcount(people)}{period}. "
        "This report quotes transcripts, so read it before you share it.",
        figures=[
            ("to fix or remove", len(findings.health_findings(db))),
            ("proposed", statuses.get("proposed", 0)),
            ("approved", statuses.get("approved", 0)),
            ("already written", statuses.get("known", 0)),
            ("waiting for more evidence", statuses.get("candidate", 0)),
        ],
        sections=[section for section in parts if section],
    )
