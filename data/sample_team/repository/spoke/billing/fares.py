UNLOCK_CENTS = 100
MINUTE_CENTS = 15
DAILY_CAP_CENTS = 1500


def fare_cents(minutes: int) -> int:
    return min(UNLOCK_CENTS + minutes * MINUTE_CENTS, DAILY_CAP_CENTS)
