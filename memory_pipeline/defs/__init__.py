"""The Dagster assets, checks and schedule: thin wrappers around the pipeline's stages."""
