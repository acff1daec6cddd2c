"""Takes secrets out of text. Hooks import this, so the rules are loaded only for text that could hold one."""

import sys

_RULES_MODULE = "memory_pipeline.sources.secret_rules"
# Every rule needs one of these, or a long word.
_HINTS = (
    "pass pwd secret token key auth bearer cookie credential identified login curl mysql mariadb mongosh redis :// "
    "----- contraseña senha 密 パス 비밀"
).split()
_LONG_WORD = 16


def redact(text: str) -> str:
    """`text` with each secret replaced by `[REDACTED]`. Redacting the result again changes nothing."""
    if _RULES_MODULE not in sys.modules and not could_hold_secret(text):
        return text
    from memory_pipeline.sources.secret_rules import apply_rules

    return apply_rules(text)


def has_secret(text: str) -> bool:
    return redact(text) != text


def could_hold_secret(text: str) -> bool:
    lowered = text.lower()
    # A path in small letters is only as long as its longest name.
    words = (word.split("/") if word.islower() and not any(map(str.isdigit, word)) else [word] for word in text.split())
    return any(hint in lowered for hint in _HINTS) or any(len(part) >= _LONG_WORD for word in words for part in word)
