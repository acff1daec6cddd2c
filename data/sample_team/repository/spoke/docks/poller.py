from collections.abc import Iterable, Iterator

from spoke.docks.events import DockEvent, dedupe_key

POLL_SECONDS = 20


def fresh_events(events: Iterable[DockEvent], seen: set[tuple[str, str, int]]) -> Iterator[DockEvent]:
    for event in events:
        if dedupe_key(event) not in seen:
            seen.add(dedupe_key(event))
            yield event
