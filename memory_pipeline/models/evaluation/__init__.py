"""Scores the pipeline against golden labels."""
