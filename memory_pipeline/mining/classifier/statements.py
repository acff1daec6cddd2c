"""The built-in Extract tier: picks the sentences of a kept message that state something lasting."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memory_pipeline.mining.classifier.clarity import OPENS_ON_PRONOUN, clarity
from memory_pipeline.mining.classifier.model import Reading, sigmoid
from memory_pipeline.mining.classifier.tidying import tidy
from memory_pipeline.mining.classifier.units import LONGEST_QUOTE
from memory_pipeline.mining.tiers import Passage, Speaker, Statement, StatementKind
from memory_pipeline.mining.wording import counted
from memory_pipeline.text.sentences import sentences
from memory_pipeline.text.words import cut_middle, one_line

_WEAKEST: dict[Speaker, float] = {"human": 0.1, "agent": 0.12}
_MOST_PER_MESSAGE: dict[Speaker, int] = {"human": 4, "agent": 2}
_LEAST_OUTRIGHT = 0.4
_STANDING_CUES = {"always", "never", "future", "remember", "prohibit", "custom", "repeated", "deliberate"}
_DIRECTIVE_CUES = {"always", "never", "future", "prohibit", "must", "prefer", "custom"}
_DESCRIBES = re.compile(r"(?:the|our|there|it|this|that|`[^`]+`)\W.*?\b(?:is|are|has|have|lives?|uses|runs)\b", re.I)


@dataclass(frozen=True)
class _Candidate:
    places: range
    """The units that it is made of."""
    quote: str
    text: str
    clarity: float
    strength: float


def statements(reading: Reading) -> list[Statement]:
    speaker = reading.passage.speaker
    chosen: list[_Candidate] = []
    for candidate in sorted(_candidates(reading), key=lambda candidate: -candidate.strength):
        taken = {place for other in chosen for place in other.places}
        if candidate.strength >= _WEAKEST[speaker] and taken.isdisjoint(candidate.places):
            chosen.append(candidate)
    return [_statement(reading, candidate) for candidate in chosen[: _MOST_PER_MESSAGE[speaker]]]


def _candidates(reading: Reading) -> Iterator[_Candidate]:
    passage = reading.passage
    likelihoods = [sigmoid(log_odds) for log_odds in reading.unit_log_odds]
    best = max(likelihoods, default=0.0)
    for place, likelihood in enumerate(likelihoods):
        # The message's probability, which is calibrated, goes to its best sentence, and less of it to the others.
        worth = reading.scores.p_lasting * likelihood / best
        if worth < _WEAKEST[passage.speaker] or _is_borrowed(reading, place):
            continue
        for places in _spans(reading, place):
            quote = passage.text[reading.units[places[0]].sentence.start : reading.units[places[-1]].sentence.end]
            if len(quote) <= LONGEST_QUOTE:
                text = tidy(quote)
                clear = clarity(text, passage.speaker)
                yield _Candidate(places, quote, text, clear, round(worth * clear * _effort_factor(passage), 4))


def _spans(reading: Reading, place: int) -> Iterator[range]:
    """The ways to quote a sentence, the better first: with its reason, alone, or after what it refers to."""
    units = reading.units
    line = units[place].sentence.line
    if place + 1 < len(units) and (following := units[place + 1]).sentence.line == line:
        explains = OPENS_ON_PRONOUN.match(following.sentence.text) or following.cues & {"reason", "effect"}
        if explains:
            yield range(place, place + 2)
    yield range(place, place + 1)
    if place and units[place - 1].sentence.line == line:
        yield range(place - 1, place + 1)


def _is_borrowed(reading: Reading, place: int) -> bool:
    """Whether it is a heading, or someone else's words: quoted, or pasted from what the agent had said."""
    sentence, passage = reading.units[place].sentence, reading.passage
    return sentence.marker.startswith(("#", ">")) or (len(sentence.text) > 30 and sentence.text in passage.before)


def _effort_factor(passage: Passage) -> float:
    """What an agent knew without looking, it will know again."""
    if passage.speaker == "human" or passage.via == "report":
        return 1.0
    return min(1.0, 0.8 + 0.05 * math.log2(1 + passage.effort))


def _statement(reading: Reading, candidate: _Candidate) -> Statement:
    passage = reading.passage
    cues = {cue for place in candidate.places for cue in reading.units[place].cues}
    kind = _kind(passage, candidate.text, cues)
    named = tuple(path for path in passage.paths if path.rpartition("/")[2] in candidate.quote)
    return Statement(
        kind=kind,
        text=candidate.text,
        reasoning=_said_when(passage) if passage.speaker == "human" else _found_when(passage),
        quote=candidate.quote,
        paths=named or (passage.paths[:3] if passage.speaker == "agent" else ()),
        strength=candidate.strength,
        outright=(
            passage.speaker == "human"
            and candidate.strength >= _LEAST_OUTRIGHT
            and candidate.clarity > 0.65
            and bool(cues & _STANDING_CUES)
        ),
    )


def _kind(passage: Passage, text: str, cues: set[str]) -> StatementKind:
    if "deliberate" in cues:
        return "decision"
    describes = _DESCRIBES.match(text) and not cues & _DIRECTIVE_CUES
    return "fact" if passage.speaker == "agent" or describes else "rule"


def _said_when(passage: Passage) -> str:
    if passage.opens_session:
        return "Said at the start of a session."
    if passage.activity:
        lead = "Said on stopping the agent, which had" if passage.interrupted else "Said after the agent had"
        return f"{lead} {passage.activity}."
    last = sentences(passage.before[-600:])
    return f'Said in reply to "{_brief(last[-1].text)}"' if last else "Said during a session."


def _found_when(passage: Passage) -> str:
    finder = "Found by a subagent" if passage.via == "report" else "Found"
    cost = f" after {counted(passage.effort, 'tool call')}" if passage.effort and passage.via != "report" else ""
    task = f' when asked "{_brief(passage.before)}"' if passage.before else ""
    return f"{finder}{cost}{task}."


def _brief(text: str) -> str:
    return cut_middle(one_line(text), 120)
