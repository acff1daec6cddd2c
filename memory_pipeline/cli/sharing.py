"""Commands for a team that shares sessions through a folder or bucket, and decides in pull requests."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memory_pipeline.cli.output import JsonOption, print_rows, printable, say, tell
from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.text.phrasing import counted

if TYPE_CHECKING:
    from memory_pipeline.operations.sharing.export import Export, Plan

app = typer.Typer()

_COLUMNS = ("session_id", "started_at", "messages", "tool_calls", "first_prompt")
_NONE_FOUND = "None of your agents has a session on this repository. `memory-pipeline doctor` checks the set-up."
_CONTENTS = (
    "Each holds your prompts, the agent's prose, outlines of commands and errors, file names, the working folder and "
    "the branch, with secrets redacted. Code and tool output stay here. `export --show ID` prints one as it "
    "would be sent; `export --leave-out ID` keeps it here."
)


@app.command()
def export(
    destination: Annotated[
        str | None, typer.Argument(help="A folder or an fsspec URL. [default: the export_to setting]")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would leave, and change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Send without asking.")] = False,
    save: Annotated[bool, typer.Option("--save", help="Export here on every run, scheduled ones too.")] = False,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Never export this session; withdraw it if it was.")
    ] = None,
    include: Annotated[list[str] | None, typer.Option(metavar="ID", help="Export a session that was left out.")] = None,
    confirm: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER", help="Confirm that a folder's sessions, or one id, are this repository's."),
    ] = None,
    show: Annotated[str | None, typer.Option(metavar="ID", help="Print a session as it would be sent.")] = None,
    list_all: Annotated[bool, typer.Option("--list", help="List your sessions and where each has gone.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Share your own redacted sessions on this repository through a folder or bucket."""
    from memory_pipeline.operations.sharing.export import Export
    from memory_pipeline.settings import load_settings, save_setting
    from memory_pipeline.store import warehouse

    project = Project.locate()
    settings = load_settings(project, {"export_to": destination} if destination else {})
    # Leaving a session out, or confirming one, must not be the occasion for sending the others.
    location = destination or (settings.export_to if include or not (leave_out or confirm) else None)
    if not (location or show or list_all or leave_out or confirm):
        raise UserError("Say where to export: `memory-pipeline export FOLDER`, or a URL such as s3://bucket/sessions.")
    with warehouse.locked(project):
        job = Export(project)
        if show or list_all:
            _look(job, show, as_json=as_json)
            return
        tell(*map(job.leave_out, leave_out or ()), *map(job.confirm, confirm or ()))
        if not dry_run:
            job.withdraw(tell)
        for name in include or ():
            job.include(name)
        if not location:
            if as_json:
                print_rows([], as_json=True)
            return
        plan = job.plan(location)
        _present(job, plan, as_json=as_json)
        if dry_run:
            tell("Nothing was sent or saved.")
            return
        if plan.parcels and not yes:
            _confirm(plan)
        _send(job, plan)
    if save:
        save_setting(project, "export_to", plan.destination.location)
        tell(
            f"Every run now exports sessions that have been idle for {settings.export_delay_hours:g} hours. "
            "`memory-pipeline schedule` runs daily; `settings export_to --unset` stops the export."
        )


@app.command()
def propose(
    limit: Annotated[int, typer.Option(min=1, max=100, help="The most proposals to write.")] = 10,
    earlier: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Earlier pull requests' descriptions; their lines stay away.")
    ] = None,
    description: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the description here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the best proposals into the checkout, for a pull request whose merge approves them."""
    from memory_pipeline.operations.sharing import pull_request
    from memory_pipeline.settings import load_settings

    project = Project.locate()
    descriptions = earlier.read_text(encoding="utf-8", errors="replace") if earlier else ""
    offers, withheld = pull_request.choose(project, limit, descriptions)
    pull_request.write_proposals(project, load_settings(project), offers)
    if description:
        description.write_text(pull_request.description(offers) if offers else "", encoding="utf-8")
    rows = [{name: getattr(o.entry, name) for name in ("memory_id", "kind", "region", "text")} for o in offers]
    print_rows(rows, as_json=as_json, when_empty="There is nothing new to propose.")
    # Only ids, since this is often a log that others read.
    tell(*(f"Left {memory_id} to `memory-pipeline review`: {why}." for memory_id, why in withheld.items()))
    if offers:
        tell("Commit these changes on a branch, and open a pull request.")


def _look(job: "Export", show: str | None, *, as_json: bool) -> None:
    if not show:
        columns = (*_COLUMNS, "left_out", "unconfirmed", "exported_to")
        print_rows(job.listing(), as_json=as_json, columns=columns, when_empty="You have no sessions here.")
        return
    session_id = job.resolve(show)
    if session_id not in job.own.best_copies():
        raise UserError(f"The transcript of {session_id} is gone from this machine. Its export is at the destination.")
    for parcel in job.own.parcels([session_id]):
        say(parcel.content.decode().rstrip("\n"))


def _present(job: "Export", plan: "Plan", *, as_json: bool) -> None:

    rows = [parcel.summary for parcel in plan.parcels]
    empty = "There is nothing new to export." if plan.unchanged or plan.held_back or plan.notes else _NONE_FOUND
    print_rows(rows, as_json=as_json, columns=_COLUMNS, when_empty=empty)
    tell(*(f"Could not read {problem}." for problem in job.own.problems), *plan.notes)
    if plan.strays:
        tell(
            f"Exported earlier, but not shown to be this repository's: {', '.join(plan.strays)}. "
            "`memory-pipeline export --leave-out ID` withdraws one."
        )
    if rows:
        size = sum(len(parcel.content) for parcel in plan.parcels) / 1000
        where = plan.destination.location
        tell(
            "",
            f"To leave for {where}, as {job.own.person}: {counted(len(rows), 'session')}, {size:,.0f} kB. {_CONTENTS}",
        )
    if plan.unchanged or plan.held_back:
        tell(f"Exported already: {plan.unchanged:,}. Left out, withdrawn or forgotten: {plan.held_back:,}.")


def _confirm(plan: "Plan") -> None:
    if not sys.stdin.isatty():
        raise UserError("Nothing was sent, since there is no terminal to ask. Add --yes to send these.")
    if not typer.confirm(printable(f"Send them to {plan.destination.location}?"), err=True):
        tell("Nothing was sent.")
        raise typer.Exit(1)


def _send(job: "Export", plan: "Plan") -> None:
    from memory_pipeline.cli.progress import showing_progress

    with showing_progress() as progress:
        job.send(plan, progress)
    if plan.parcels:
        where = plan.destination.location
        tell(f"Exported {counted(len(plan.parcels), 'session')}. The team reads them with `run --sessions {where}`.")
