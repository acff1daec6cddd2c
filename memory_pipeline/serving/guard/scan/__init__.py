"""Finds silent reverts from git history alone."""
