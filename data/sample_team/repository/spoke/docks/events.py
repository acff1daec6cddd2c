from dataclasses import dataclass


@dataclass(frozen=True)
class DockEvent:
    dock_id: str
    boot_id: str
    sequence: int
    kind: str


def dedupe_key(event: DockEvent) -> tuple[str, str, int]:
    return event.dock_id, event.boot_id, event.sequence
