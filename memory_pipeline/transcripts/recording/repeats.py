"""Finds a prompt that comes again and again in one session because a client or a timer repeats it."""

from collections import defaultdict
from itertools import pairwise
from statistics import median

from memory_pipeline.store.tables.sessions import Message
from memory_pipeline.transcripts.recording.session import Recording, demote

_MANY = 4
_LONG = 240
_MOST_RETRIES = 7
_SHORTEST_PERIOD = 60
_DRIFT_SECONDS = 2


def demote_repeats(recording: Recording) -> None:
    """The first stays, since a person may have written it once."""
    alike: dict[str, list[Message]] = defaultdict(list)
    for event in recording.events:
        if isinstance(event, Message) and event.author == "human":
            alike[event.text].append(event)
    for messages in alike.values():
        if len(messages) > 1 and _is_mechanical(messages):
            for repeat in messages[1:]:
                demote(repeat)


def _is_mechanical(messages: list[Message]) -> bool:
    times = sorted(message.timestamp for message in messages if message.timestamp)
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    queued = sum(message.via == "queued" for message in messages)
    if len(messages) < _MANY:
        return queued == len(messages) and bool(gaps) and max(gaps) < 1
    is_recited = len(messages[0].text) >= _LONG and len(messages) > _MOST_RETRIES
    return queued >= _MANY or is_recited or _keeps_time(gaps)


def _keeps_time(gaps: list[float]) -> bool:
    """Whether most gaps are one period. A timer's prompt is late when the agent is busy."""
    period = median(gaps) if gaps else 0
    punctual = sum(abs(gap - period) <= _DRIFT_SECONDS for gap in gaps)
    return period >= _SHORTEST_PERIOD - _DRIFT_SECONDS and punctual >= max(_MANY - 1, len(gaps) / 2)
