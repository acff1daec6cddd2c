from spoke.billing.fares import fare_cents


def test_short_ride():
    assert fare_cents(10) == 250


def test_daily_cap():
    assert fare_cents(600) == 1500
