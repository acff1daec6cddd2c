"""The names in an export: a file for each session, and an empty tombstone for each file that was withdrawn."""

import re
from collections.abc import Iterable

from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.source import Source

SESSION, TOMBSTONE, UNFINISHED = ".jsonl", ".withdrawn", ".partial"
_NAME = re.compile(r"(?:^|[/\\])(session-[0-9a-f]{24})(\.jsonl|\.withdrawn|\.\w+\.partial)$")


def export_name(session_id: str, edition: int) -> str:
    """A withdrawn name is never used again, so a session that returns does so as its next edition."""
    return f"session-{content_id('export', session_id, str(edition), length=24)}"


def name_in(location: str, ending: str = SESSION) -> str | None:
    """The export's name for this file, if it is one of that kind."""
    match = _NAME.search(location)
    return match[1] if match and match[2].endswith(ending) else None


def withdrawn_names(locations: Iterable[str]) -> set[str]:
    return {name for location in locations if (name := name_in(location, TOMBSTONE))}


def still_offered(sources: list[Source]) -> list[Source]:
    """Without tombstones, files being written, and withdrawn files that a mirror or a backup has brought back."""
    withdrawn = withdrawn_names(source.location for source in sources)
    matches = ((source, _NAME.search(source.location)) for source in sources)
    return [source for source, match in matches if not match or (match[2] == SESSION and match[1] not in withdrawn)]
