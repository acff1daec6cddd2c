from spoke.docks.events import DockEvent
from spoke.docks.poller import fresh_events


def test_a_repeated_event_counts_once():
    event = DockEvent("d1", "b1", 7, "lock")
    assert list(fresh_events([event, event], set())) == [event]
