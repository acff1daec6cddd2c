"""The Dagster project: assets by group, their resource and checks, the schedule, and the one runner."""
