from dataclasses import dataclass, field
from datetime import datetime

from spoke import clock


@dataclass(frozen=True)
class DockEvent:
    dock_id: str
    boot_id: str
    sequence: int
    kind: str
    battery_read_at: datetime = field(default_factory=clock.now)


def dedupe_key(event: DockEvent) -> tuple[str, str, int]:
    return event.dock_id, event.boot_id, event.sequence
