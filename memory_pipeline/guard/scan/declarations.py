"""Whether a commit's message owns up to taking a change back."""

import re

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
_TIDYING = re.compile(r"\b(?:dead|unused|stale|obsolete|redundant|deprecated|unnecessary|leftover)\b", re.IGNORECASE)
_HASH = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,64}\b")
_REVERTED_HASH = re.compile(r"reverts? commit ([0-9a-f]{7,64})", re.IGNORECASE)
_TRAILER = re.compile(r"^(?!Reverts|Undoes)[A-Z][\w]*(?:-\w+)+: .*$", re.MULTILINE)
_CLAUSE_END = re.compile(r"\n\s*(?:[-*\n]|$)|[.;] |\n(?=[A-Z])")
_NUMBER = re.compile(r"#\d+")
_COMMONPLACE = frozenset(terms("add fix feat chore docs refactor test update use code file remove change new src"))


def is_declared(commit: Commit, earlier: Commit, path: str, lines: list[str], *, only_removes: bool) -> bool:
    """`lines` are those undone in `path`. With `only_removes`, none of what `earlier` took out is back."""
    message = _TRAILER.sub("", commit.message)
    if any(earlier.id.startswith(named) for named in _HASH.findall(message)):
        return True
    if _REVERTING.search(message):
        numbers = set(_NUMBER.findall(earlier.subject)) & set(_NUMBER.findall(message))
        if numbers or earlier.subject.lower() in message.lower():
            return True
    if _PLAINLY_REVERTING.match(message) and not _names_another(message, earlier):
        return True
    about = {*terms(earlier.subject), *terms(" ".join(lines)[:4000]), *terms(path.rpartition(".")[0])} - _COMMONPLACE
    subject, _, body = message.partition("\n")
    if only_removes and _REMOVING.search(subject) and _TIDYING.search(subject):
        return True
    if _speaks_of(subject, _REVERTING, about, 1) or _speaks_of(subject, _REMOVING, about, 1 if only_removes else 2):
        return True
    return any(
        _speaks_of(clause, _REVERTING, about, 2) or _speaks_of(clause, _REMOVING, about, 3)
        for clause in _CLAUSE_END.split(body)
    )


def mentions_revert(message: str) -> bool:
    return _REVERTING.search(message) is not None


def _names_another(message: str, earlier: Commit) -> bool:
    """Reverting one named commit is no licence to undo a second. A merge's revert does cover what was merged."""
    return bool(_REVERTED_HASH.search(message)) and earlier.branch == "trunk" and "reversing" not in message


def _speaks_of(clause: str, verb: re.Pattern[str], about: set[str], shared: int) -> bool:
    found = verb.search(clause)
    return found is not None and len(about.intersection(terms(clause[found.end() :])[:8])) >= shared
