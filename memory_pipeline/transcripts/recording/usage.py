"""The tokens that a session's replies used."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from memory_pipeline.store.tables.transcripts import TokenUsage
from memory_pipeline.text.ids import content_id

_MOST_TOKENS = 1 << 40


class Tokens(NamedTuple):
    sent: int = 0
    """The whole prompt, cached tokens included."""
    received: int = 0
    cache_read: int = 0
    cache_write: int = 0
    hour_cache: int = 0
    """The part of `cache_write` that was cached for an hour."""


def counts(usage: Any, *names: str) -> list[int]:
    """These fields of a JSON object. Whatever is not a count is 0, so that odd usage never costs a message."""
    values = map(usage.get, names) if isinstance(usage, dict) else [0] * len(names)
    return [value if type(value) is int and 0 <= value < _MOST_TOKENS else 0 for value in values]


class Usage:
    def __init__(self) -> None:
        self._replies: dict[Hashable, tuple[str, str, Tokens]] = {}

    def add(self, reply: Hashable, scope: str, model: str, tokens: Tokens) -> None:
        """A reply may be reported many times as it streams in. Its largest count holds."""
        scope, model, before = self._replies.get(reply, (scope, model, tokens))
        self._replies[reply] = scope, model, max(before, tokens)

    def rows(self, session_id: str) -> list[TokenUsage]:
        rows: dict[str, TokenUsage] = {}
        for scope, model, tokens in self._replies.values():
            # Copies may get new ids, but keep their scope and their prompt's size.
            key = content_id(scope, model, str(tokens.sent))
            key = f"{key}-{len(rows)}" if key in rows else key
            rows[key] = TokenUsage(
                session_id=session_id,
                reply_key=key,
                model=model,
                input_tokens=max(0, tokens.sent - tokens.cache_read - tokens.cache_write),
                cache_read_tokens=tokens.cache_read,
                cache_write_tokens=tokens.cache_write,
                hour_cache_tokens=min(tokens.hour_cache, tokens.cache_write),
                output_tokens=tokens.received,
            )
        return list(rows.values())
