"""How well a statement stands alone, to a reader who never saw the session."""

import math
import re
from collections.abc import Container
from typing import NamedTuple

from memory_pipeline.models.tiers import Speaker
from memory_pipeline.text.words import terms

_CODE = re.compile(r"`[^`]*`")
_AFTER_A_PRONOUN = (
    r"is|was|are|were|should|would|will|can|could|must|needs?|has|have|does|did|means|makes|seems|looks|feels|way|"
    r"in|to|as|on|for|with|into|too|and|but|so|again|first"
)
_POINTER = rf"(?:this|these|those)(?=\W*$|[,.]| (?:{_AFTER_A_PRONOUN})\b)"
_NOT_GENERAL = r"(?!.*\b(?:always|never|every|each|whenever|when|before|after|all|any|as you go|instead)\b|.*, not\b)"
_NOT_STANDING = r"(?!.*\b(?:always|never|from now on)\b)"
_ORDERS = rf"^{_NOT_GENERAL}(?:(?:we|you)(?: just)? (?:should|need to|can) )?"
_MAKES = r"(?:add|create|move|start|open|summari[sz]e|bump|update|set|make(?! sure)|(?:log|file|raise)(?= an?\b))\b"
_NO_DIRECTIVE = r"(?!.*(?:\b(?:always|never|should|must|only|not|no|avoid|use|keep|make sure|ensure|to be)|n['’]?t)\b)"
OPENS_ON_PRONOUN = re.compile(
    r"^(?:(?:this|that|these|those|it|its|they|them|both|either|neither|which|otherwise|instead|same|because)\b|"
    r"[這这那它그]|それ|これ)",
    re.IGNORECASE,
)


class Flaw(NamedTuple):
    factor: float
    """What it multiplies a statement's strength by."""
    pattern: re.Pattern[str]


def _flaw(factor: float, *alternatives: str) -> Flaw:
    return Flaw(factor, re.compile("|".join(alternatives), re.IGNORECASE))


_FLAWS = {
    "question": _flaw(0.35, r"[?？]", r"^(?:why|what|how|is|are|does|did|should)\b", r"還是說|还是说|嗎|吗"),
    "opens on a pronoun": Flaw(0.55, OPENS_ON_PRONOUN),
    "pronoun too early to have a referent": _flaw(
        0.6,
        rf"^(?:[\w'’]+ ){{1,4}}(?:it|them|{_POINTER}|that(?=\W*$|[,.]| (?:to|in|into|as|on|for|with)\b))\b",
        r"^(?:ensure|make sure|check|verify) that(?:['’]s| is| was| has| gets)\b",
        r"^(?:\w+ ){1,2}one (?:per|for|in)\b|^\w+ (?:- |-- )",
    ),
    "points at something": _flaw(
        0.7,
        rf"\b{_POINTER}",
        r"\b(?:above|below|here|the (?:first|second|third|last|other|same) (?:one|part|option)|as well|too\W*$)",
        r"^[^.;]*\b(?:this|these|those) (?!repo|project|code ?base|app|machine|team|monorepo|package|library)\w",
        r"\bthat (?:pr|branch|change|fix|test|bug|issue|one|case|feature|plan|comment|file|field|function|part)",
        r"\bthe (?:fix|change|rest|one|first|second|other)(?=[,.]| (?:should|we|is|here)\b)",
    ),
    "fragment": _flaw(
        0.55,
        r"^(?:like|such as|for example|e\.?g|i\.?e|q:|not|even though|to be fair|no i mean|i mean)",
        r"^instead of [^,]{0,25}$",
        r"^[^\w`\"'@./$~-]",
        r"^[^(]*\)|\([^)]*$",
        r"\b(?:and|or|but|the|to|of|with|is|are|following|these|like)\.$|然後$|然后$",
    ),
    "numbered item": _flaw(
        0.5,
        r"\b(?:option|approach|step|task|phase|point|item|issue|finding|pr|case|commit|do) #?(?:\d+|[b-d])\b",
        r"#\d",
    ),
    "log or table": _flaw(
        0.3,
        r"\||[{};]\s*$|\d\d:\d\d:\d\d|\.\w{1,4}:\d+:\d|^\W*(?:error|warning|fatal|fail)\b.?:",
        r"[⏺⎿❯│✓✗\ue000-\uf8ff]|\[REDACTED|^(?:--|\$ )\S+$",
    ),
    "one machine or moment": _flaw(
        0.6,
        r"/(?:Users|home|tmp)/|\b(?=[a-f]*\d)[0-9a-f]{7,40}\b|https?://|\blines? \d|\.\w{1,4}:\d|\[image|\s@\S",
        r"\b(?!(?:utf|sha|iso|rfc|aes|pep)-)[a-z]{2,6}-\d{3,5}\b",  # A ticket, or a branch named after one.
    ),
}
_FLAWS_OF: dict[Speaker, dict[str, Flaw]] = {
    "human": {
        "for now": _flaw(0.6, r"\b(?:now(?! on)|this time|just this once|for the moment|today|tomorrow|yet|still)\b"),
        "piece of work": _flaw(0.8, rf"{_ORDERS}(?:{_MAKES}|(?:commit|push|pull|merge|rebase)(?:,| and\b))"),
        "on one thing": _flaw(
            0.8,
            rf"{_ORDERS}(?:{_MAKES}|put|write|get|show|include|separate|split|extract|commit|push|merge|rebase)"
            r"(?:,| (?:the|an?|some|our|it|them|both|and|from|off|with|tests? (?:to|that))\b)",
        ),
        "one step after another": _flaw(0.8, rf"^{_NOT_GENERAL}.*\b(?:then|let['’]?s)\b"),
        "waives a step": _flaw(
            0.5, r"^no need\b|^(?:we|you) do ?n['’]?o?t need (?:the|that|this)\b|^you just\b|\bdo ?n['’]?o?t worry\b"
        ),
        "remark on the work so far": _flaw(
            0.55,
            r"\bin (?:the )?first place\b|\b(?:be|not) (?:an issue|a problem)\b",
            rf"^{_NOT_STANDING}(?:we|you)(?: do| can| now)? (?:have|had|got)\b(?! to\b| a (?:rule|convention|policy))",
            r"^(?:we|you)(?:['’]re| are| have)? (?:already|currently)\b|^there(?:['’]s| is| are)\b(?! no\b| only\b)",
            rf"^{_NOT_STANDING}you \w+ed\b(?<!need)",
        ),
        "the speaker's own part": _flaw(0.65, r"\bi(?: will|['’]ll| do\b(?! not)| can\b)|\b(?:for|to) me\b"),
        "floats an idea": _flaw(0.6, r"^(?:maybe|perhaps|ideally|in theory|possibly|potentially)\b"),
        "tells no one what to do": _flaw(0.65, rf"^{_NO_DIRECTIVE}(?:\S+ ){{1,4}}(?:is|are|has|have|can have)\b"),
        "this turn only": _flaw(0.55, r"\b(?:change|do|touch|check|implement) anything\b|\blet me know\b"),
        "rambles": _flaw(
            0.75, r"\w\.\.+ ?\w", r"\b(?:stuff|kinda|sort of|like just|something like|or something|etc)\b"
        ),
        "wish": _flaw(
            0.65,
            rf"^{_NOT_STANDING}(?:(?:i|we)(?: also| really)? (?:want|need|would like|do ?n['’]?o?t need)"
            r"|i['’]d like)\b",
            rf"^{_NOT_STANDING}.*\bi want to\b",
        ),
        "unsure": _flaw(0.7, r"\b(?:maybe|perhaps|not sure|i wonder|wondering|i guess|might|probably|could)\b"),
        "errand": _flaw(
            0.6,
            r"^(?:check|look|take a look|have a look|investigate|analy[sz]e|explain|tell me|show me|review|fix)\b",
            r"^(?:continue|remove|delete|drop|rename|change|revert|try|think|reflect|mark|find|implement|go|only do)\b",
            r"^(?:we|it|you) (?:should |can |need to )?also\b|\blet['’]?s also\b",
            r"^(?:roll back|undo|address|do (?:all|the|both))\b",
        ),
        "story": _flaw(
            0.6,
            r"\bi (?:noticed|see|saw|can['’]?t|tried|just|did|was|am|have|had|got|ran|thought|need|asked?)\b",
            r"\bi (?:wanted|actually)\b",
            r"\b(?:i['’]m|you (?:did|didn['’]?t|said|wrote|tried|added)|was|were|looking at|seems|looks)\b",
            r"\b(?:fails|(?:is|are) failing|failed|isn['’]?t (?:really )?\w+ing)\b|\bbut never \w+ed\b",
        ),
        # Typography that people do not type: it was pasted from a model's plan or review.
        "pasted": _flaw(
            0.5, r"[—→…]|^(?:high|medium|low|critical|minor|nit|p\d)\b\W*:|^consider\b", r"\w - (?-i:[A-Z][a-z]+ [\w`])"
        ),
    },
    "agent": {
        "own doings": _flaw(0.4, r"\b(?:let me|let's|i|my|i'll|i've|we need|we should|we could)\b"),
        "of the moment": _flaw(
            0.6, r"\b(?:now|currently|no longer|still|previously|was|were|wasn't|didn't|the fix|your|you're)\b"
        ),
        "a passing fault": _flaw(0.5, r"!$|\b(?:the new|(?:is|are) (?:missing|\w{4,}ing\W*$))"),
        "unsure": _flaw(0.6, r"\b(?:maybe|perhaps|might|probably|likely|seems|would)\b"),
        "change list": _flaw(0.5, r"(?:^|[—:-] )(?:add|fix|updat|remov|chang|creat|mov|replac)(?:e?d|e|ing)?\b"),
        "unnamed subject": _flaw(
            0.7, r"\b(?:the|our) (?:tests?|code|function|check|error|issue|problem|bug|comment|reviewer)\b"
        ),
        "listing": _flaw(0.5, r"^(?:\S+ ){1,4}[—–-] ", r"^\S+(?: \(.*?\))?: ", r"(?:`code`(?:, | and |, and )){3}"),
        "this run": _flaw(0.6, r"\b(?:failed|expected \d|got \d|used|had|caused|returned|fixed|added)\b"),
    },
}
_FEWEST_TERMS: dict[Speaker, int] = {"human": 3, "agent": 7}
_COMFORTABLE_LENGTH: dict[Speaker, int] = {"human": 160, "agent": 220}


def clarity(text: str, speaker: Speaker, excused: Container[str] = ()) -> float:
    """From 0 to 1, for a tidied statement. `excused` names flaws that do not count."""
    prose = _CODE.sub("`code`", text)
    possible = _FLAWS | _FLAWS_OF[speaker]
    flaws = [flaw.factor for name, flaw in possible.items() if name not in excused and flaw.pattern.search(prose)]
    substance = min(1.0, len(terms(text)) / _FEWEST_TERMS[speaker])
    return math.prod(flaws) * substance * min(1.0, _COMFORTABLE_LENGTH[speaker] / max(1, len(text)))
