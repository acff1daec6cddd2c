"""Commands that serve agents and set them up."""

import typer

app = typer.Typer()
