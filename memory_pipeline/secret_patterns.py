"""The user's own patterns for secrets. They hold for the whole process, so that no caller of `redact` can omit them.

Hooks import this, so nothing but `os` is loaded unless the setting is there.
"""

import os
from _thread import _local

from memory_pipeline.errors import UserError

Patterns = tuple[str, ...]

_settings_file = ""
_read: dict[tuple[str, int, int], Patterns] = {}
_thread = _local()


def follow(state: str) -> None:
    """From now on the patterns are those saved in this state folder."""
    global _settings_file
    _settings_file = os.path.join(state, "settings.toml")


class pinned:
    """Within it, this thread uses these patterns: a worker reads under its client's settings."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns

    def __enter__(self) -> None:
        _thread.patterns = self._patterns

    def __exit__(self, *error: object) -> None:
        _thread.patterns = None


def in_use() -> Patterns:
    patterns: Patterns | None = getattr(_thread, "patterns", None)
    if patterns is not None:
        return patterns
    try:
        status = os.stat(_settings_file)
    except (FileNotFoundError, NotADirectoryError):
        return ()
    stamp = (_settings_file, status.st_mtime_ns, status.st_size)
    if stamp not in _read:
        _read[stamp] = _saved(_settings_file)
    return _read[stamp]


def check(patterns: Patterns) -> None:
    """Raises ValueError for one that cannot be used. It is named by its number, since it may spell a secret out."""
    for number, pattern in enumerate(patterns, start=1):
        import re2

        options = re2.Options()
        options.log_errors = False
        try:
            matches_nothing = re2.compile(pattern, options).search("")
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").partition(":")[0]
            raise ValueError(
                f"secret pattern {number} is not valid RE2, which has no look-around or back-references ({reason})"
            ) from None
        if matches_nothing:
            raise ValueError(f"secret pattern {number} matches empty text; make it ask for at least one character")


def _saved(path: str) -> Patterns:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        if "secret_patterns" not in text:
            return ()
        import tomllib

        patterns = tomllib.loads(text).get("secret_patterns", [])
        if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
            raise ValueError("secret_patterns must be a list of strings")
        check(tuple(patterns))
    except ValueError as error:
        raise UserError(f"Bad setting in {path}: {error}. Mend it, so that secrets can be redacted.") from error
    return tuple(patterns)
