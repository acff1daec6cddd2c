from dataclasses import dataclass


@dataclass
class Station:
    name: str
    bikes: int
    docks: int


def with_bikes(stations: list[Station]) -> list[Station]:
    return sorted((station for station in stations if station.bikes), key=lambda station: station.name)
