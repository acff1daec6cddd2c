"""Finds one session's investigations: requests to subagents, and runs of searching and reading after a question."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory_pipeline.miners.research.phrases import prominent_phrases
from memory_pipeline.repo.names import file_names
from memory_pipeline.store.tables.research import Investigation, Origin
from memory_pipeline.store.tables.sessions import Action, Via
from memory_pipeline.text.sentences import sentences

_OTHER_WORK = re.compile(
    r"(?i)^\W*(?:task\W+)?(?:you are (?:implementing|reviewing|fixing)|implement|fix|add|write|create|refactor|update"
    r"|remove|rename|design|plan|simplify|address|run|apply|migrate|convert|build|generate|draft|critically|evaluate"
    r"|audit|scan)\b|^\W*(?:實作|实现|修復|修复|設計|设计|新增)"
)
_JUDGING = re.compile(r"(?i)review|audit|critique|verif|validat|assess|審查|审查|驗證|验证")
_OUTSIDE = re.compile(r"(?i)best practices|\bweb ?search|search the web|\bonline\b|competit|https?://")
_TO_LEARN = re.compile(
    r"(?i)\b(?:to|me|and) (?:fully |deeply )?(?:understand|know|learn|find out|figure out)\b"
    r"|\b(?:how|where) (?:is|are|does|do)\b|\b(?:find|explain|see|trace|check|at|understand) (?:out )?(?:how|where)\b"
    r"|了解|理解|如何|怎麼|怎么|哪裡|哪里"
)
_EXPLORING = re.compile(
    r"(?i)^\W*(?:\w+ly )?(?:explore|find|investigate|trace|search|research|locate|map|understand|inspect|look|read"
    r"|how|where|探索|調查|调查|研究|查找|搜尋|搜索)"
)
# "How to" asks about the task at hand, and "how does it" about something that the sentence does not name.
_ASKING_HOW = re.compile(
    r"(?i)\b(?:how (?:is|are|does|do (?:we|the))|where (?:is|are|does|do)|what happens|when (?:is|are|do we)"
    r"|(?:explain|understand|show me|tell me|find out|figure out|trace) (?:how|where))\b(?! (?:to|it|this|that|we)\b)"
    r"|如何|怎麼|怎么|在哪"
)
_NO_ANSWER = re.compile(
    r"(?i)(?:could ?n[o']t|unable to|did ?n[o']t|cannot|can't) (?:find|locate|determine|access)"
    r"|agent launched|API Error|no (?:results|matches|such)|找不到"
)
_LEAST_LOOKS, _LEAST_ANSWER = 3, 150
_MAX_QUESTION, _MAX_DETAILS, _MAX_FILES, _MAX_SCANNED = 300, 14, 30, 12_000


class Said(NamedTuple):
    position: int
    message_id: str
    author: str
    via: Via
    text: str


class Called(NamedTuple):
    position: int
    message_id: str
    action: Action
    argument: str
    paths: list[str]
    failed: bool
    result_message_id: str | None


def find_investigations(session_id: str, said: Sequence[Said], called: Sequence[Called]) -> list[Investigation]:
    by_id = {message.message_id: message for message in said}
    found = {}
    for call in called:
        request = by_id.get(call.message_id) if call.action == "delegate" else None
        if request and request.via == "delegation" and is_research(call.argument, request.text):
            report = None if call.failed else by_id.get(call.result_message_id or "")
            found[request.message_id] = _delegated(session_id, call.argument, request, report)
    for asking, question, looks, answer in _runs(said, called):
        read = [path for call in looks if call.action == "read" and not call.failed for path in call.paths]
        investigation = _investigation(session_id, asking, "run", question, question, [], answer)
        investigation.read, investigation.effort = list(dict.fromkeys(read))[:_MAX_FILES], len(looks)
        found[asking.message_id] = investigation
    return [investigation for investigation in found.values() if investigation.question]


def is_research(title: str, request: str) -> bool:
    """Whether a subagent is asked how the code works, and not to change or judge it or to search the web."""
    opening = request[:400]
    if _OTHER_WORK.match(title) or _OUTSIDE.search(f"{title}\n{opening}"):
        return False
    if _EXPLORING.match(title):
        return True
    if _OTHER_WORK.match(opening):
        return False
    if _JUDGING.search(title or opening[:80]):
        return bool(_TO_LEARN.search(opening[:250]))
    return bool(_EXPLORING.match(opening) or _TO_LEARN.search(opening))


def _delegated(session_id: str, title: str, request: Said, report: Said | None) -> Investigation:
    found = [sentence.text[:_MAX_QUESTION] for sentence in sentences(request.text[:_MAX_SCANNED])][:_MAX_DETAILS]
    lead = next((text for text in found[:3] if len(text) >= 40), found[0] if found else "")
    details = [text for text in found if text is not lead]
    return _investigation(session_id, request, "delegation", title, lead, details, report)


def _investigation(
    session_id: str, asking: Said, origin: Origin, title: str, question: str, details: list[str], answer: Said | None
) -> Investigation:
    answer_text = answer.text[:_MAX_SCANNED] if answer else ""
    named = file_names(f"{answer_text}\n{asking.text[:_MAX_SCANNED]}")
    return Investigation(
        session_id=session_id,
        message_id=asking.message_id,
        origin=origin,
        title=title[:_MAX_QUESTION] or question,
        question=question,
        phrases=prominent_phrases("" if title == question else title, question, details),
        named=list(dict.fromkeys(named))[: _MAX_FILES * 2],
        answer_id=answer.message_id if answer else None,
        answered=len(answer_text) >= _LEAST_ANSWER and not _NO_ANSWER.search(answer_text[:_LEAST_ANSWER]),
    )


def _runs(said: Sequence[Said], called: Sequence[Called]) -> Iterator[tuple[Said, str, list[Called], Said | None]]:
    """Each question about the code, with the looking that came straight after and the agent's longest word on it."""
    asking: tuple[Said, str] | None = None
    looks: list[Called] = []
    answer: Said | None = None
    events: list[Said | Called] = [*(m for m in said if m.author == "human" or m.via == "reply"), *called]
    for event in (*sorted(events, key=lambda event: event.position), None):
        if isinstance(event, Called) and event.action in ("read", "search"):
            looks.append(event)
        elif isinstance(event, Said) and event.author == "agent" and asking:
            answer = event if looks and len(event.text) > len(answer.text if answer else "") else answer
        elif not isinstance(event, Called) or event.action in ("edit", "delegate"):
            if asking and len(looks) >= _LEAST_LOOKS:
                yield *asking, looks, answer
            asking, looks, answer = None, [], None
            if isinstance(event, Said) and (question := _question_in(event)):
                asking = event, question


def _question_in(message: Said) -> str | None:
    # A long message that happens to say "how" is a plan or an explanation.
    if len(message.text) > (1200 if message.author == "human" else 400) or not _ASKING_HOW.search(message.text):
        return None
    asked = (sentence.text for sentence in sentences(message.text) if _ASKING_HOW.search(sentence.text))
    return next((text[:_MAX_QUESTION] for text in asked), None)
