"""Commands that keep agents from undoing each other's work."""

import typer

app = typer.Typer()
