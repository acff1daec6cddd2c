from spoke.rides.lifecycle import Ride


def reserve(rider_id: int, ride_id: int) -> Ride:
    return Ride(id=ride_id, rider_id=rider_id)


def history(rides: list[Ride], rider_id: int, limit: int = 50) -> list[Ride]:
    return [ride for ride in rides if ride.rider_id == rider_id][:limit]
