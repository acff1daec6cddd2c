"""Whether a commit's message owns up to taking a change back."""

import re
from itertools import pairwise

from memory_pipeline.guard.scan.commits import Commit
from memory_pipeline.text.words import terms

_REVERTING = re.compile(
    r"\b(?:revert(?:s|ed|ing)?|undo(?:es|ing)?|undid|roll(?:s|ed|ing)? ?back|back(?:s|ed|ing)? out"
    r"|(?:go|goes|going|switch\w*|bring\w*|put\w*|chang\w+) back|reinstat\w+|reapply|re-?add\w*|restor(?:e[sd]?|ing))\b"
    r"|回滚|回退|撤销|撤銷|還原|还原|差し戻|되돌",
    re.IGNORECASE,
)
_PLAINLY_REVERTING = re.compile(
    r"^\W*(?:\w+(?:\(.*?\))?!?: *)?(?:partial\w* )?(?:revert|undo|roll ?back|back out)\b", re.I
)
_REMOVING = re.compile(
    r"\b(?:remov|delet|drop|strip|retir|deprecat|replac|migrat|switch|renam|mov|extract|inlin|fold|consolidat|split"
    r"|simplif|rewrit|redesign|restructur|clean ?up|get rid|no longer|stop)\w*|删除|刪除|移除",
    re.IGNORECASE,
)
_TIDYING = re.compile(r"\b(?:remov|delet|drop)\w* (?:\w+ )?(?:dead|unused) (?:code|\w+$)", re.IGNORECASE)
_SCOPE = re.compile(r"^\w+\(.*?\)!?:")
_CODE_NAME = re.compile(r"\b(?:[A-Za-z][a-z0-9]+[A-Z]|[A-Za-z0-9]+_)\w{3,}|--[a-z][\w-]+")
_LINES_PER_MENTION = 8
_MOST_LINES, _MOST_BODY = 200, 8000
_HASH = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,64}\b")
_REVERTED_HASH = re.compile(r"reverts? commit ([0-9a-f]{7,64})", re.IGNORECASE)
_TRAILER = re.compile(r"^(?!Reverts|Undoes)[A-Z][\w]*(?:-\w+)+: .*$", re.MULTILINE)
_CLAUSE_END = re.compile(r"\n\s*(?:[-*\n]|$)|[.;] |\n(?=[A-Z])")
_NUMBER = re.compile(r"#\d+")
_COMMONPLACE = frozenset(terms("add fix feat chore docs refactor test update use code file remove change new src"))


def is_declared(commit: Commit, earlier: Commit, path: str, lines: list[str], *, only_removes: bool) -> bool:
    """`lines` are those undone in `path`. With `only_removes`, none of what `earlier` took out is back."""
    message = _TRAILER.sub("", commit.message)
    is_merge = len(commit.parents) > 1
    # A merge's message tells what it brings in, often in the words of the very commit that it loses.
    if is_merge and not _REVERTING.search(message) and not _REMOVING.search(commit.subject):
        return False
    if any(earlier.id.startswith(named) for named in _HASH.findall(message)):
        return True
    if _REVERTING.search(message):
        numbers = set(_NUMBER.findall(earlier.subject)) & set(_NUMBER.findall(message))
        if numbers or earlier.subject.lower() in message.lower():
            return True
    if _PLAINLY_REVERTING.match(message) and not _names_another(message):
        return True
    subject, _, body = message.partition("\n")
    in_lines = [terms(line[:300]) for line in lines[:_MOST_LINES]]
    file_name = set(terms(path.rpartition("/")[2].partition(".")[0]))
    about = {*terms(earlier.subject), *(term for line in in_lines for term in line), *file_name} - _COMMONPLACE
    if _speaks_of(subject, _REVERTING, about, 1) or (only_removes and _speaks_of(subject, _REMOVING, about, 0.5)):
        return True
    if is_merge:
        return False
    if only_removes and _TIDYING.search(subject):
        return True
    # A subject about these very lines is not silent on them, whatever its verb.
    spoken = _pairs(terms(_SCOPE.sub("", subject)))
    if sum(not spoken.isdisjoint(_pairs(line)) for line in in_lines) * _LINES_PER_MENTION >= len(in_lines):
        return True
    names = set(_CODE_NAME.findall(" ".join(lines[:_MOST_LINES])))
    return any(
        _speaks_of(clause, _REVERTING, about, 2)
        or (_REMOVING.search(clause) and names & set(_CODE_NAME.findall(clause)))
        for clause in [subject, *_CLAUSE_END.split(body[:_MOST_BODY])]
    )


def mentions_revert(message: str) -> bool:
    return _REVERTING.search(message) is not None


def _names_another(message: str) -> bool:
    """Reverting one named commit is no licence to undo a second. A merge's revert does cover what was merged."""
    return bool(_REVERTED_HASH.search(message)) and "reversing" not in message


def _speaks_of(clause: str, verb: re.Pattern[str], about: set[str], least: float) -> bool:
    """Whether the words after the verb hold `least` of these terms: a number, or below 1 a share of those words."""
    found = verb.search(clause)
    following = set(terms(clause[found.end() :])[:8]) - _COMMONPLACE if found else set()
    return bool(following) and len(following & about) >= (least if least >= 1 else least * len(following))


def _pairs(words: list[str]) -> set[tuple[str, str]]:
    return {pair for pair in pairwise(words) if _COMMONPLACE.isdisjoint(pair) and pair[0] != pair[1]}
