"""Commands that decide on memories and keep them true."""

import typer

app = typer.Typer()
