"""A failure as an episode: the call, its error, the agent's next words and what then did the same job."""

import math
import re
from collections.abc import Sequence

from memory_pipeline.miners.episodes import labelled
from memory_pipeline.miners.findings import best_windows
from memory_pipeline.miners.steps import Event
from memory_pipeline.models.classifier.scorers import Features, bag, scorer
from memory_pipeline.models.classifier.tokens import tokens
from memory_pipeline.store.tables.episodes import Episode
from memory_pipeline.store.tables.pitfalls import Failure
from memory_pipeline.text.words import shortened, terms

_COMMAND_CHARS, _ERROR_CHARS, _SAID_CHARS = 150, 280, 420
_REPLY_WITHIN = 4
_HOME = re.compile(r"/(?:Users|home)/\S+/(?=\S+/\S)")


def explain(failures: Sequence[Failure], events: Sequence[Event]) -> None:
    """Gives each of a session's failures the most telling piece of what the agent said straight after."""
    replies = {event.position: event for event in events if event.via == "reply"}
    for failure in failures:
        soon = range(failure.position, failure.position + _REPLY_WITHIN + 1)
        if reply := next((replies[position] for position in soon if position in replies), None):
            best = best_windows(reply, after_error=True) or [(0.0, reply.text[:_SAID_CHARS])]
            failure.p_explained, failure.explanation = best[0]


def clarity(failure: Failure) -> tuple[float, ...]:
    """Orders the failures with one error by how well each shows it: in words about it, and with a way that worked."""
    on_topic = len(set(terms(failure.explanation)).intersection(terms(" ".join([failure.detail, *failure.command]))))
    return min(on_topic, 3) + 2 * bool(failure.remedy), failure.p_explained


def features(failure: Failure, sessions: int) -> Features:
    return {
        "error": bag(tokens(failure.detail[:_ERROR_CHARS])),
        "ran": bag(tokens(" ".join(failure.command[:4])), 0.5),
        "said": bag(tokens(failure.explanation), 0.7),
        "shape": (0.5, [f"kind {failure.signature.partition(':')[0]}", f"resolution {failure.resolution}"]),
        "explained": (2 * failure.p_explained, ["p"]),
        "sessions": (math.log2(sessions) / 2, ["log"]),
    }


def episode_of(failure: Failure, sessions: int) -> Episode:
    remedy = _command(failure.remedy, failure.remedy_folder)
    sequels = {
        "instead": f"this passed: {remedy}",
        "first": f"it passed after: {remedy or 'several other commands'}",
        "edit": "it passed after an edit",
        "retry": "it passed when run again",
        "none": f"opened {', '.join(failure.opened[:2])}" if failure.opened else "",
    }
    return Episode(
        session_id=failure.session_id,
        message_id=failure.message_id,
        source="failure",
        lines=labelled(
            sessions=str(sessions),
            ran=_command(failure.command, failure.folder) or f"opened {failure.signature.partition(':')[2]}",
            error=shortened(failure.detail, _ERROR_CHARS),
            agent=shortened(failure.explanation.replace("**", ""), _SAID_CHARS),
            then=sequels[failure.resolution],
        ),
        quotes=[failure.quote],
        score=scorer("failure").probability(features(failure, sessions)),
        sessions=sessions,
        effort=failure.calls_lost,
    )


def _command(words: list[str], folder: str) -> str:
    return shortened(_HOME.sub("…/", " ".join([f"cd {folder} &&"] * bool(folder and words) + words)), _COMMAND_CHARS)
