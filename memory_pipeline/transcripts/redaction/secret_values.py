"""Tells a secret from what else may stand in its place: a placeholder, an expression in code, a word, an id."""

import re
from itertools import pairwise

_PLACEHOLDER = re.compile(
    r"REDACTED|\[forgotten|^(?:\$[{(]|\$(?:[A-Z_][A-Z0-9_]*|[a-z_:]+|[a-z]+(?:[A-Z][a-z]+)+|\d)(?:[^\w!@#%^*]|$)"
    r"|[<{\[(](?:[^\d]*$|.*[>}\])]\W*$)|\{\{|#\{|…|%[a-z(](?:\W|$)|%\(|%\w+%|[*.=:•-]{2}|[~.]{0,2}/[a-z._-]+/)"
    r"|^(?i:x+|your.*|true|false|null|none|nil|undefined|string|str|required)$|^(?:op://|arn:|!Ref|!Sub)"
)
_CALL = re.compile(r"(?!\d)[\w.:&*!?>-]*[A-Za-z_]\d{0,3}[(\[{<](?!/)(?:[^\d!@#%^~][^@#%^~]*|\d[\w.,:]*[)\]].*|\d*,?)?")
_MEMBER = re.compile(r"[&*!@$]?[A-Za-z_]\w*(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)+\W*")
_PLAIN_WORDS = re.compile(r"[A-Za-z_ /-]+\W*")
_NAMES_A_SECRET = re.compile(r"(?i:pass|pwd|secret|token|key|cred|hash)[A-Za-z_]*\d?\W*$")
_TYPE = re.compile(
    r"(?i:u?int|float|bytes?|n?(?:var)?char|string|text|bool(?:ean)?|number|object|optional|unknown)\d*\W*"
)
_SAID_OF_PASSWORDS = re.compile(
    r".*(?:ed|ing|ble|ive|ory|al|ent|id|ect|[^e]ry|ly|en|own|ure|ong|ort|here|tion)|public|secret|private|unset|plaintext"
)
_ALGORITHM = re.compile(r"(?i:argon2|pbkdf2|sha-?\d|md5|aes-?\d|base64|oauth2|utf-?8|1password)")
_ID = re.compile(
    r"(?:sha\d+[-:]|h1:|(?:toolu|srvtoolu|msg|req|call|ses|prt|resp|rs|fc|cse|session|id)_|0x[0-9a-f]+$)", re.I
)


def always(value: str) -> bool:
    return True


def is_literal(value: str) -> bool:
    return not _PLACEHOLDER.search(value)


def is_password(value: str) -> bool:
    """Whether an unquoted value is a password, and not a word of the sentence or an expression in code."""
    if not is_literal(value) or _is_code(value) or not any(map(str.isalnum, value)):
        return False
    is_words = _PLAIN_WORDS.fullmatch(value) or value.rstrip(".,:;!?)").isalpha()
    return not is_words or value.count("-") >= 2 or is_random(value)


def is_lone_password(value: str) -> bool:
    """For a value that has the rest of its line to itself, as in YAML or INI, where even a word is the password."""
    if not value.replace(" ", "").isalpha():
        return " " not in value and is_password(value)
    if " " in value:
        return False
    is_variable = _NAMES_A_SECRET.search(value) or (value.isascii() and not value[1:].islower())
    return not is_variable and (len(value) >= 6 or not value.isascii()) and not _is_code(value) and is_odd_word(value)


def is_mixed_password(value: str) -> bool:
    """For a place where mostly other things stand: it takes letters with digits."""
    return len(value) >= 6 and " " not in value and _is_mixed(value) and is_password(value)


def is_likely_password(value: str) -> bool:
    """For a word that merely stands near the name, where a file, a version or a measure could too."""
    is_ordinary = re.fullmatch(
        r"[\w./-]*(?:/[\w.-]*|\.[a-z]{1,4})(?::\d.*)?\W*|v?[\d.]+[a-zA-Z]*\W*|[a-z]+\d\W*", value
    )
    return len(value) >= 8 and not is_ordinary and not _ALGORITHM.match(value) and is_mixed_password(value)


def is_key(value: str) -> bool:
    if len(value) < 8 or " " in value or not is_literal(value):
        return False
    if len(value) >= 16 and "(" not in value and is_random(value):
        return True
    return _is_mixed(value) and not _is_code(value)


def is_long_key(value: str) -> bool:
    """For a name that may as well be an id's."""
    longest = max(re.split(r"[/_.:-]", value), key=len)
    return len(value) >= 16 and len(longest) >= 12 and _is_mixed(longest) and _is_jumbled(longest) and is_key(value)


def is_unnamed_key(value: str) -> bool:
    longest = max(re.split(r"[/_-]", value), key=len)
    if len(value) > 200 or len(longest) < 14 or _ID.match(value) or value.startswith("/"):
        return False
    return any(c.isdigit() for c in value) and is_random(value) and is_random(longest)


def is_odd_word(word: str) -> bool:
    """In "the password is X", whether X is the password and not a remark on it, such as "required"."""
    return (len(word) > 14 or not _SAID_OF_PASSWORDS.fullmatch(word.lower())) and is_literal(word)


def is_random(value: str) -> bool:
    """Whether it flips between capitals, small letters and digits more often than names and paths do."""
    kinds = [c.isupper() + 2 * c.isdigit() for c in value if c.isalnum()]
    flips = sum(before != after and (before, after) != (1, 0) for before, after in pairwise(kinds))
    return 0 in kinds and 1 in kinds and flips > 0.27 * len(value)


def _is_jumbled(value: str) -> bool:
    return len(re.findall(r"\d+", value)) >= 2 or is_random(value)


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _is_code(value: str) -> bool:
    if _MEMBER.fullmatch(value):
        # Names in code seldom hold a number of several digits, or a digit between small letters.
        return not re.search(r"[a-z]\d+[a-z]|\d\d", re.sub(r"(?i:base|sha|int|md|i|b)\d+", "", value))
    return bool(_CALL.fullmatch(value) or _TYPE.fullmatch(value) or re.match(r"\w+://", value))
