"""Mines a team's coding-agent transcripts for the few lines that belong in its instruction files."""
