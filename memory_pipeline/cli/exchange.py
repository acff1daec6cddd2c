"""Commands that carry model requests out and their answers in."""

import typer

app = typer.Typer()
