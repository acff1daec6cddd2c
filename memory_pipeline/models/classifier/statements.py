"""The built-in Extract tier: picks the sentences of a kept message that state something lasting."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memory_pipeline.models.classifier.clarity import OPENS_ON_PRONOUN, clarity
from memory_pipeline.models.classifier.model import STANDING_CUES, Reading
from memory_pipeline.models.classifier.tidying import tidy
from memory_pipeline.models.classifier.units import LONGEST_QUOTE, Unit
from memory_pipeline.models.tiers import Passage, Speaker, Statement, StatementKind
from memory_pipeline.text.phrasing import counted
from memory_pipeline.text.sentences import sentences
from memory_pipeline.text.words import shortened

_WEAKEST: dict[Speaker, float] = {"human": 0.13, "agent": 0.12}
_MOST_PER_MESSAGE: dict[Speaker, int] = {"human": 4, "agent": 2}
_ALONE, _WITH_UNRELATED = 0.8, 0.7
_AS_THE_TASK, _AS_DECLARED = 0.65, 0.45
_WORDED_AS_A_RULE = STANDING_CUES | {"must", "prefer", "order"}
# A sentence that ends in a colon leaves its point to what follows.
_LEADS_IN = 0.65
_LEAST_OUTRIGHT_CLARITY = 0.68
# Words such as "never" say that a rule is to stand. A mere "should" needs the classifier to be surer.
_LEAST_OUTRIGHT_STRENGTH = {
    **dict.fromkeys(("must", "prefer", "universal"), 0.48),
    **dict.fromkeys(STANDING_CUES, 0.36),
    **dict.fromkeys(("always", "never", "future", "deliberate"), 0.3),
}
_DIRECTIVE_CUES = {"always", "never", "future", "prohibit", "must", "prefer", "custom"}
_CONTRAST = re.compile(r"\w`?, not [\w`]")
_DECLARES = re.compile(r"from now on|going forward|henceforth|as a rule", re.I)
_DESCRIBES = re.compile(r"(?:the|our|there|it|this|that|`[^`]+`)\W.*?\b(?:is|are|has|have|lives?|uses|runs)\b", re.I)


@dataclass(frozen=True)
class _Candidate:
    places: range
    """The units that it is made of."""
    quote: str
    text: str
    clarity: float
    strength: float
    preference: float


def statements(reading: Reading) -> list[Statement]:
    speaker = reading.passage.speaker
    chosen: list[_Candidate] = []
    for candidate in sorted(_candidates(reading), key=lambda candidate: -candidate.strength * candidate.preference):
        taken = {place for other in chosen for place in other.places}
        if candidate.strength >= _WEAKEST[speaker] and taken.isdisjoint(candidate.places):
            chosen.append(candidate)
    return [_statement(reading, candidate) for candidate in chosen[: _MOST_PER_MESSAGE[speaker]]]


def _candidates(reading: Reading) -> Iterator[_Candidate]:
    passage = reading.passage
    for place, p_unit in enumerate(reading.p_units):
        worth = (
            max(p_unit, _declared(reading, place))
            * _effort_factor(passage)
            * (_AS_THE_TASK if _sets_the_task(reading, place) else 1)
        )
        if worth < _WEAKEST[passage.speaker] or _is_borrowed(reading, place):
            continue
        for places, preference in _spans(reading, place):
            quote = passage.text[reading.units[places[0]].sentence.start : reading.units[places[-1]].sentence.end]
            if len(quote) <= LONGEST_QUOTE:
                text = tidy(quote)
                clear = clarity(text, passage.speaker) * (_LEADS_IN if quote.endswith((":", "：")) else 1)
                yield _Candidate(places, quote, text, clear, round(worth * clear, 4), preference)


def _spans(reading: Reading, place: int) -> Iterator[tuple[range, float]]:
    """The ways to quote a sentence, each with how much it is preferred: alone, or with a neighbour on its line."""
    units = reading.units
    yield range(place, place + 1), _ALONE
    for first in (place - 1, place):
        if first >= 0 and first + 1 < len(units) and units[first].sentence.line == units[first + 1].sentence.line:
            belong = _continues(units[first], units[first + 1])
            if belong or first < place:
                yield range(first, first + 2), 1.0 if belong else _WITH_UNRELATED


def _continues(first: Unit, second: Unit) -> bool:
    """Whether `second` explains `first`, or is its other half, one saying what to do and one what not to."""
    forbids = [bool(unit.cues & {"never", "prohibit"}) for unit in (first, second)]
    return bool(
        OPENS_ON_PRONOUN.match(tidy(second.sentence.text))
        or "reason" in second.cues
        or "deliberate" in first.cues
        or (forbids[0] != forbids[1] and not (first.cues | second.cues) & {"agrees", "blames", "asks", "looks"})
    )


def _is_borrowed(reading: Reading, place: int) -> bool:
    """Whether it is a heading, or someone else's words: quoted, or pasted from what the agent had said."""
    sentence, passage = reading.units[place].sentence, reading.passage
    return sentence.marker.startswith(("#", ">")) or (len(sentence.text) > 30 and sentence.text in passage.before)


def _declared(reading: Reading, place: int) -> float:
    """A person who opens with "from now on" has said that it is a rule, whatever the classifier makes of the rest."""
    unit = reading.units[place]
    return _AS_DECLARED if "future" in unit.cues and _DECLARES.match(tidy(unit.sentence.text)) else 0.0


def _sets_the_task(reading: Reading, place: int) -> bool:
    """A session's first sentence says what to do today, unless it is worded as a rule."""
    unit = reading.units[place]
    is_rule = unit.cues & _WORDED_AS_A_RULE or "not" in unit.words
    return reading.passage.opens_session and place == 0 and not is_rule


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
        outright=passage.speaker == "human" and _is_outright(candidate, cues),
    )


def _is_outright(candidate: _Candidate, cues: set[str]) -> bool:
    if _CONTRAST.search(candidate.text):
        cues = cues | {"prefer"}
    least = min((_LEAST_OUTRIGHT_STRENGTH.get(cue, math.inf) for cue in cues), default=math.inf)
    return candidate.clarity >= _LEAST_OUTRIGHT_CLARITY and candidate.strength >= least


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
    return shortened(text, 120)
