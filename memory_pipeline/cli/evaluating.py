"""The command that scores the pipeline."""

from pathlib import Path
from typing import Annotated, Any

import typer

from memory_pipeline.cli.output import JsonOption, print_rows, say
from memory_pipeline.project import Project

app = typer.Typer()

_CASES_SHOWN = 25


@app.command("eval")
def evaluate(
    golden: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of labels. [default: your approvals and dismissals]")
    ] = None,
    misses: Annotated[bool, typer.Option("--misses", help="Show the cases that each measure missed.")] = False,
    save: Annotated[str | None, typer.Option(metavar="NAME", help="Keep the figures under this name.")] = None,
    compare: Annotated[str | None, typer.Option(metavar="NAME", help="Compare with the figures saved as NAME.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Also score one call per session. Sends all prose to MODEL.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score the last run against a golden set."""
    from memory_pipeline.models.evaluation import evaluation
    from memory_pipeline.models.evaluation.golden import golden_from_decisions, read_golden

    project = Project.locate()
    labels = read_golden(golden) if golden else golden_from_decisions(project)
    measures = evaluation.evaluate(project, labels)
    if baseline:
        baseline_measures, outcome = evaluation.evaluate_baseline(project, labels, baseline)
        measures += baseline_measures
        for note in outcome.notes:
            typer.echo(note, err=True)
    rows = evaluation.rows(project, measures, compare)
    if save:
        evaluation.save(project, save, measures)
    columns = ["stage", "measure", "value", "cases", *(["value_before", "change"] if compare else [])]
    print_rows(rows, as_json=as_json, columns=columns, when_empty="These labels cover nothing that can be scored.")
    if not as_json:
        _print_cases(project, rows, [*(["fixed", "broken"] if compare else []), *(["misses"] if misses else [])])


def _print_cases(project: Project, rows: list[dict[str, Any]], lists: list[str]) -> None:
    from memory_pipeline.models.evaluation.evaluation import describe_cases

    sections = [(f"{row['stage']}, {row['measure']}: {name}", row[name]) for row in rows for name in lists if row[name]]
    texts = describe_cases(project, [case for _, cases in sections for case in cases[:_CASES_SHOWN]])
    for heading, cases in sections:
        say(f"\n{heading} ({len(cases)})")
        for case in cases[:_CASES_SHOWN]:
            say(f"  {case}" + (f"\n    {texts[case]}" if case in texts else ""))
        if len(cases) > _CASES_SHOWN:
            say("  --json lists the rest.")
