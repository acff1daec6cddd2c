"""Writes the report as one HTML file that loads nothing and runs nothing."""

from pathlib import Path

import jinja2

from memory_pipeline.memories.report.document import Report, spans

THEME = Path(__file__).with_name("theme.css")


def as_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(THEME.parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja").render(report=report, spans=spans)
