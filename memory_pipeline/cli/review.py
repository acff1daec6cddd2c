"""The command that serves the review page."""

from typing import Annotated

import typer

from memory_pipeline.project import Project

app = typer.Typer()


@app.command()
def review(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes any free one.")] = 0,
    open_browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Review the proposals on a local page, with their evidence and how they were found."""
    from memory_pipeline.web.server import serve

    serve(Project.locate(), port, open_browser=open_browser)
