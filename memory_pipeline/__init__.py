"""Mines a team's coding-agent transcripts for the few lines that belong in its instruction files."""

import os

# Each library reads its switch as it loads, so they are set here, where every way in passes first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", DAGSTER_DISABLE_TELEMETRY="1")
