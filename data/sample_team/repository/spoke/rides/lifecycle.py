from dataclasses import dataclass, field
from datetime import datetime

from spoke import clock

NEXT_STATE = {"reserved": "active", "active": "docked", "docked": "invoiced"}


@dataclass
class Ride:
    id: int
    rider_id: int
    state: str = "reserved"
    minutes: int = 0
    started_at: datetime = field(default_factory=clock.now)


def advance(ride: Ride) -> None:
    ride.state = NEXT_STATE[ride.state]
