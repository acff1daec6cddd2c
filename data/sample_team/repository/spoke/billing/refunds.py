from spoke.billing.gateway import Gateway

APPROVAL_ABOVE_CENTS = 2000


def refund(gateway: Gateway, rider_id: int, ride_id: int, cents: int, approved: bool = False) -> bool:
    if cents > APPROVAL_ABOVE_CENTS and not approved:
        return False
    gateway.refund(rider_id, cents, idempotency_key=f"refund-{ride_id}")
    return True
