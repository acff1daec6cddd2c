"""Pieces of the lines that miners word themselves. Names come from untrusted text, so each is checked first."""

import re
from collections.abc import Iterable, Sequence

TEST_FILE = re.compile(r"(?:^|/)(?:tests?|spec|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.|Tests?\.")
_PLAIN_NAME = re.compile(r"[\w@.:=+-][\w@./:=+,\[\]-]{0,119}")
_MAX_WORDS_IN_NAME = 6


def is_plain(name: str) -> bool:
    """Whether `name` is one short path, flag or identifier, which cannot carry markup, an address or a sentence."""
    if not _PLAIN_NAME.fullmatch(name) or "://" in name or "REDACTED" in name:
        return False
    return all(len(re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}", part)) <= _MAX_WORDS_IN_NAME for part in name.split("/"))


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def listed_as_code(names: Iterable[str], conjunction: str = "and") -> str:
    return listed([f"`{name}`" for name in names], conjunction)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
