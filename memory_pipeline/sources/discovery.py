"""Finds transcripts without opening them. It loads nothing heavy, since every run starts by asking what changed."""

import os
from collections.abc import Iterator

from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.sources.source import LocalFile, Source
from memory_pipeline.text.ids import content_id

_ENDINGS = (".jsonl", ".ndjson", ".json", ".zst", ".md", ".db", ".vscdb", ".sqlite", ".txt")
_NOT_TRANSCRIPTS = (".meta.json", "sessions-index.json", ".DS_Store")
_SKIPPED_FOLDERS = frozenset({".git", "node_modules", "tool-results"})


def find_sources(project: Project, settings: Settings) -> list[Source]:
    found = [source for given in settings.sessions for source in _under(given)]
    return sorted({source.location: source for source in found}.values(), key=lambda source: source.location)


def places_searched(project: Project, settings: Settings) -> list[str]:
    return list(settings.sessions)


def sources_fingerprint(project: Project, settings: Settings) -> str:
    """Changes whenever there is something new to read."""
    return content_id(*(f"{source.location} {source.stamp}" for source in find_sources(project, settings)))


def _under(given: str) -> Iterator[Source]:
    path = os.path.abspath(os.path.expanduser(given))
    for folder, _, names in os.walk(path):
        for name in names:
            status = os.stat(os.path.join(folder, name))
            file = os.path.join(folder, name)
            yield Source(file, f"{status.st_size} {status.st_mtime_ns}", status.st_size, LocalFile(file), given)
