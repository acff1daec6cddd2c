"""Commands that show what was mined."""

import typer

app = typer.Typer()
