from dataclasses import dataclass

NEXT_STATE = {"reserved": "active", "active": "docked", "docked": "invoiced"}


@dataclass
class Ride:
    id: int
    rider_id: int
    state: str = "reserved"
    minutes: int = 0


def advance(ride: Ride) -> None:
    ride.state = NEXT_STATE[ride.state]
