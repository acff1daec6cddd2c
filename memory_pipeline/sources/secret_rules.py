"""What a secret looks like. Hashes, ids, and code that only names a secret are left alone.

The patterns run on RE2, so time is linear in the text. One pass says which rules match; only those are then applied.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import re2

MARK = "[REDACTED]"

_VENDOR_TOKENS = (
    r"sk-(?:ant|proj|or|svcacct|admin|lf)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{20,}",
    r"[sr]k_(?:live|test)_\w{10,}",
    r"(?:gh[pousr]|npm|hf|gsk|r8|whsec|sbp|ntn|figd|shp(?:at|ss|ca|pa)|lin_api|do[opr]_v1)_[A-Za-z0-9]{20,}",
    r"(?:github_pat|dckr_pat|sntry[su]|sb_secret|pscale_(?:tkn|pw)|lsv2_(?:pt|sk)|glsa|glc|ops)_[\w=+-]{14}[\w=+/-]{10,}",
    r"(?:gl(?:pat|rt|dt|ptt)|xox[abeoprs]|xapp|GOCSPX|PMAK|NRAK|tskey-(?:auth|api|client)|sq0(?:atp|csp))-[\w-]{16,}",
    r"(?:xai|pplx|nvapi|xkeysib)-[A-Za-z0-9][A-Za-z0-9_]{24,}[\w-]*",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    r"AIza[\w-]{30,}",
    r"(?:ya29|hv[sb]|dp\.(?:pt|st))\.[\w.-]{20,}",
    r"pypi-Ag[\w-]{20,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:SK|dapi|key-|pul-|rubygems_)[0-9a-f]{32,}",
    r"[0-9a-f]{32}-us\d\d?",
    r"ATATT[\w=-]{20,}",
    r"AGE-SECRET-KEY-1\w{20,}",
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}",
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
)
_PASSWORD = (
    r"(?i:pass(?:word|wd|phrase|wort|code)|[_.-]pass|[_;]pwd|contraseña|senha|mot de passe|"
    r"密码|密碼|パスワード|비밀번호)"
)
_KEY = (
    r"(?i:secret|token|credentials?|[_\"]auth|(?:api|access|secret|private|account|license|signing|encryption|master|"
    r"app|auth|client|subscription)[ _-]?key(?:[_-](?:base|data))?)|[A-Z]_KEY"
)
_ASSIGNED = r"""(?:\\?["'])?[*`\]]* ?[ \t]*(?::=|=>|[:=>]|：)[ \t*]*"""
_SAID = r"(?: (?:for|to|of|on) [\w .@/-]{1,40}?)?(?: (?:is(?: now)?|was|to|ist|es|est):? | ?(?:是|为|為|は|는) ?)"
_QUOTED = r"""\\?["'`]([^"'`\\\s][^"'`\\\n]{3,200})\\?["'`]"""
# Printable ASCII without quotes, so that a value ends where a sentence in another script goes on.
_BARE = r"""["'`]?([!#-&(-\[\]-_a-~]{4,})"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"

_PLACEHOLDER = re.compile(
    r"REDACTED|^(?:\$[{(]|\$(?:[A-Z0-9_]+|[a-z_:]+)(?:\W|$)|[<{\[(…]|%[a-z(]\W|%\w+%|[*.=:-]{2}|[~.]?/[a-z._-]+/)"
    r"|^(?i:x+|your.*|true|false|null|none|nil|undefined|string|str|required)$"
)
_CODE = re.compile(r"[A-Za-z_.:&*-]+\d{0,2}[(\[{<].*|[&*!]?[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+\W*|\w+://.*")
_PLAIN_WORDS = re.compile(r"[A-Za-z_ /-]+\W*")


def _is_literal(value: str) -> bool:
    return not _PLACEHOLDER.search(value)


def _is_password(value: str) -> bool:
    """Whether an unquoted value is a password, and not a word of the sentence or an expression in code."""
    if not _is_literal(value) or _CODE.fullmatch(value):
        return False
    return not _PLAIN_WORDS.fullmatch(value) or value.count("-") >= 2 or _is_random(value)


def _is_key(value: str) -> bool:
    if len(value) < 8 or " " in value or not _is_literal(value):
        return False
    if len(value) >= 16 and "(" not in value and _is_random(value):
        return True
    has_both = any(c.isdigit() for c in value) and any(c.isalpha() for c in value)
    return has_both and not _CODE.fullmatch(value)


def _is_random(value: str) -> bool:
    """Whether it flips between capitals, small letters and digits more often than names and paths do."""
    kinds = [c.isupper() + 2 * c.isdigit() for c in value if c.isalnum()]
    flips = sum(before != after and (before, after) != (1, 0) for before, after in pairwise(kinds))
    return 0 in kinds and 1 in kinds and flips > 0.27 * len(value)


_ID = re.compile(
    r"(?:sha\d+[-:]|h1:|(?:toolu|srvtoolu|msg|req|call|ses|prt|resp|rs|fc|cse|session|id)_|0x[0-9a-f]+$)", re.I
)


def _is_unnamed_key(value: str) -> bool:
    longest = max(re.split(r"[/_-]", value), key=len)
    if len(value) > 200 or len(longest) < 14 or _ID.match(value) or value.startswith("/"):
        return False
    return any(c.isdigit() for c in value) and _is_random(value) and _is_random(longest)


_SAID_OF_PASSWORDS = re.compile(
    r".*(?:ed|ing|ble|ive|ory|al|ent|id|ect|ry|ly|en|own|ure|ong|ort|here)|public|secret|private|hashed|unset|plaintext"
)


def _is_odd_word(word: str) -> bool:
    """In "the password is X", whether X is the password and not a remark on it, such as "required"."""
    return not _SAID_OF_PASSWORDS.fullmatch(word.lower()) and _is_literal(word)


def _always(value: str) -> bool:
    return True


# Each pattern's last matching group is the secret, provided that the test beside it agrees.
_RULES: tuple[tuple[str, Callable[[str], bool]], ...] = (
    (r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)-----END [A-Z ]*-----)", _always),
    (r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:\s|\\n)*[A-Za-z0-9+/=]{16,})+)", _always),
    (rf"(?:\b|\\n)({'|'.join(_VENDOR_TOKENS)})", _always),
    (r"://[^\s:/@]*:([^\s/\"'`]+)@[\w\[]", _is_literal),
    (r"(?:postgres(?:ql)?|mysql|mongodb(?:\+srv)?|rediss?|amqps?)://[^\s:/@]*:([^\s@\"'`]+)@\w", _is_literal),
    (r"https?://([\w-]{20,})@", _always),
    (r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/\w+)/([\w/@-]{16,})", _always),
    (r"(?i:[?&](?:sig|signature|x-amz-signature|x-goog-signature|key|code|auth|jwt)=)([\w%+/=.~-]{16,})", _is_key),
    (r"(?i:authorization[\"']?[:=] *[\"']?(?:basic|bearer|token|bot|apikey) +)([\w+/=.~-]{12,})", _is_literal),
    (r"(?i:\bbearer +|authorization[\"']?: *[\"']?)([\w+/=.~-]{12,})", _is_key),
    (r"(?i:\bcookie: *)([\w.-]+=[^\s\"']{8,}(?:; *[\w.-]+=[^\s\"']+)*)", _is_literal),
    (r"\bcurl\b[^\n|]* (?:-u ?|--user[ =])[\"']?[^\s:\"']*:([^\s\"']+)", _is_literal),
    (r"\b(?:mysql|mariadb)\w*(?: [^\n|]*?)? -p[\"']?([^\s\"']{3,})", _is_literal),
    (rf"(?:\bsshpass -p ?|\b(?:login|mongosh)(?: [^\n|]*?)? -p |\bredis-cli(?: [^\n|]*?)? -a ){_VALUE}", _is_literal),
    (r"(?:IDENTIFIED BY|(?i:password)) '([^'\n]{4,200})'|\blogin \S+ password (\S+)", _is_literal),
    (rf"{_PASSWORD}(?:{_ASSIGNED}|{_SAID}){_QUOTED}", _is_literal),
    (rf"(?:{_PASSWORD}=|(?:PASSWORD|PASSWD|_PASS|SECRET)(?:=|: )|--password ){_BARE}", _is_literal),
    (rf"{_PASSWORD}(?:{_ASSIGNED}|{_SAID}| ){_BARE}", _is_password),
    (rf"(?i:password){_SAID}([A-Za-z]{{6,}})(?:[.,;]|$|\n| (?:and|but|so|if)\b)", _is_odd_word),
    (rf"(?:(?:{_KEY})(?:{_ASSIGNED}|{_SAID})|(?i:\bkey){_SAID}|--[\w-]*(?:token|secret|key) ){_VALUE}", _is_key),
    (r"((?:h1:|SHA256:)?[\w+/-]*[A-Za-z0-9+/]{32,}[\w+/-]*=*)", _is_unnamed_key),
)


def apply_rules(text: str) -> str:
    original = data = text.encode(errors="replace")
    while True:
        before = data
        for number in sorted(_matching_rules().Match(data) or ()):
            data = _apply(number, data)
        if data == before:
            return text if data == original else data.decode(errors="replace")


def _apply(number: int, data: bytes) -> bytes:
    pieces, end = [], 0
    for match in _pattern(number).finditer(data):
        start, stop = match.span(match.lastindex)
        if _RULES[number][1](data[start:stop].decode(errors="replace")):
            pieces += [data[end:start], MARK.encode()]
            end = stop
    return b"".join([*pieces, data[end:]])


def _options() -> re2.Options:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Bytes, which compiles to far smaller programs than Unicode.
    options.max_mem = 64 << 20
    return options


@cache
def _pattern(number: int) -> "re2._Regexp":
    return re2.compile(_RULES[number][0].encode(), _options())


@cache
def _matching_rules() -> re2.Set:
    rules = re2.Set.SearchSet(_options())
    for pattern, _ in _RULES:
        rules.Add(pattern.encode())
    rules.Compile()
    return rules
