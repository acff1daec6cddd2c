"""The settings of one run, given its options from the command line or the Launchpad."""

from collections.abc import Mapping
from typing import Any

from memory_pipeline.errors import UserError
from memory_pipeline.models import endpoints
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings, load_settings

MODEL_SETTINGS = ("model", "extract_model", "screen_model")


def settings_for_run(project: Project, options: Mapping[str, Any]) -> Settings:
    """An option that is None takes its saved setting. A model that is named anew takes today's endpoint."""
    given = {name: value for name, value in options.items() if value is not None}
    if named := [given[name] for name in MODEL_SETTINGS if name in given]:
        given["endpoints"] = endpoints.renewed(load_settings(project), named)
    settings = load_settings(project, given)
    if settings.since and settings.until and settings.since > settings.until:
        raise UserError(f"--since {settings.since} is after --until {settings.until}. Swap them.")
    return settings
