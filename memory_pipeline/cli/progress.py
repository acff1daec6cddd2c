"""Shows how far a run is, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memory_pipeline.stage import Progress

_LOG_EVERY_SECONDS = 5


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """One line that updates in a terminal; in a log, a new line every few seconds."""
    if not sys.stderr.isatty():
        yield _logger()
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting", refresh_per_second=4) as status:
        yield lambda what, done, total: status.update(Text(_describe(what, done, total)))


def _logger() -> Progress:
    last = time.monotonic()

    def log(what: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_EVERY_SECONDS:
            last = time.monotonic()
            with suppress(OSError):  # A run outlives the reader of its log.
                print(_describe(what, done, total), file=sys.stderr)

    return log


def _describe(what: str, done: int, total: int) -> str:
    return f"{what}: {done:,} of {total:,}" if total else what
