from spoke.billing.fares import fare_cents
from spoke.billing.gateway import Gateway
from spoke.rides.lifecycle import Ride, advance


def invoice_docked_rides(rides: list[Ride], gateway: Gateway) -> None:
    for ride in rides:
        if ride.state == "docked":
            gateway.charge(ride.rider_id, fare_cents(ride.minutes), idempotency_key=f"ride-{ride.id}")
            advance(ride)
