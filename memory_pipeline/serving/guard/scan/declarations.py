"""Whether a commit's message owns up to taking a change back."""

import re
from itertools import pairwise

from memory_pipeline.serving.guard.git_log import Commit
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
    r"\b(?:(?:remov|delet|retir|deprecat|replac|migrat|renam|mov|inlin|consolidat|restructur|rewrit)(?:e[sd]?|ing)"
    r"|(?:drop|strip|switch|extract|fold|split)(?:s|p?ed|p?ing)?|clean ?up|get rid|no longer)\b|删除|刪除|移除",
    re.IGNORECASE,
)
_TIDYING = re.compile(r"\b(?:remov|delet|drop)\w* (?:\w+ )?(?:dead|unused) (?:code|\w+$)", re.IGNORECASE)
_SCOPE_OR_PATH = re.compile(r"^\w+\(.*?\)!?:|\b\w[\w.-]*/\S*")
_CODE_NAME = re.compile(r"\b(?:[A-Za-z][a-z0-9]+[A-Z]|[A-Za-z0-9]+_)\w{3,}|--[a-z][\w-]+")
_LINES_PER_MENTION = 8
_MOST_LINES, _MOST_BODY = 200, 8000
_HASH = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,64}\b")
_REVERTED_HASH = re.compile(r"reverts? (?:commit )?[0-9a-f]{7,64}\b", re.IGNORECASE)
_TRAILER = re.compile(r"^(?!Reverts|Undoes)[A-Z][\w]*(?:-\w+)+: .*$", re.MULTILINE)
_CLAUSE_END = re.compile(r"\n\s*(?:[-*\n]|$)|[.;] |\n(?=[A-Z])")
_OBJECT_END = re.compile(r"[,;(:]| (?:with|from|because|since|as|in|for|that|which|now|and) ")
_NUMBER = re.compile(r"#\d+")
_COMMONPLACE = frozenset(terms("add fix feat chore docs refactor test update use code file remove change new src"))


def is_declared(commit: Commit, earlier: Commit, path: str, lines: list[str], *, only_removes: bool) -> bool:
    """`lines` are those undone in `path`. With `only_removes`, none of what `earlier` took out is back."""
    message, is_merge = _TRAILER.sub("", commit.message), len(commit.parents) > 1
    subject, _, body = message.partition("\n")
    # A merge's message tells what it brings in, often in the words of the very commit that it loses.
    if (not is_merge or mentions_revert(message)) and _names(message, earlier):
        return True
    if _PLAINLY_REVERTING.match(message) and not _names_another(message):
        return True
    in_lines = [terms(line[:300]) for line in lines[:_MOST_LINES]]
    about = {*terms(earlier.subject), *terms(path.rpartition("/")[2].partition(".")[0])}
    about |= {term for line in in_lines for term in line}
    if _speaks_of(subject, _REVERTING, about) or (only_removes and _speaks_of(subject, _REMOVING, about)):
        return True
    if is_merge:
        return False
    if (only_removes and _TIDYING.search(subject) and not path.endswith(".md")) or _is_about(subject, in_lines):
        return True
    names = set(_CODE_NAME.findall(" ".join(lines[:_MOST_LINES])))
    return any(
        _speaks_of(clause, _REVERTING, about, least=2) or not names.isdisjoint(_removed_names(clause))
        for clause in [subject, *_CLAUSE_END.split(body[:_MOST_BODY])]
    )


def mentions_revert(message: str) -> bool:
    return _REVERTING.search(message) is not None


def _names(message: str, earlier: Commit) -> bool:
    """By its hash; or, beside a word for reverting, by its subject or its pull request."""
    if any(earlier.id.startswith(named) for named in _HASH.findall(message)):
        return True
    numbers = set(_NUMBER.findall(earlier.subject)) & set(_NUMBER.findall(message))
    return mentions_revert(message) and (bool(numbers) or earlier.subject.lower() in message.lower())


def _names_another(message: str) -> bool:
    """Reverting one named commit is no licence to undo a second. A merge's revert does cover what was merged."""
    return bool(_REVERTED_HASH.search(message)) and "reversing" not in message


def _speaks_of(clause: str, verb: re.Pattern[str], about: set[str], least: int = 1) -> bool:
    """Whether half of the words of the verb's object, and at least `least`, are among these terms."""
    found = verb.search(clause)
    following = set(terms(_OBJECT_END.split(clause[found.end() :])[0])[:6]) - _COMMONPLACE if found else set()
    return len(following & about) >= max(least, len(following) / 2)


def _removed_names(clause: str) -> list[str]:
    found = _REMOVING.search(clause)
    return _CODE_NAME.findall(" ".join(clause[found.end() :].split()[:3])) if found else []


def _is_about(subject: str, in_lines: list[list[str]]) -> bool:
    """A short subject made of these very lines' words is not silent on them, whatever its verb."""
    said = [term for term in terms(_SCOPE_OR_PATH.sub(" ", subject)) if term not in _COMMONPLACE]
    pairs = {pair for pair in pairwise(said) if pair[0] != pair[1]}
    mentions = sum(not pairs.isdisjoint(pairwise(line)) for line in in_lines)
    covered = set(said) & {term for line in in_lines for term in line}
    return mentions * _LINES_PER_MENTION >= len(in_lines) and 2 * len(covered) >= len(set(said))
