"""Ends a command that was stopped from outside with the cause and the next step, whichever library met it first."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memory_pipeline.errors import UserError, causes

INTERRUPTED = 130
_KEPT = "Nothing was lost: the next run carries on."
_ADVICE = {
    errno.ENOSPC: "Free some space, or choose another disk with --state.",
    errno.EDQUOT: "Free some space, or choose another disk with --state.",
    errno.EFBIG: "Raise the limit on file size (`ulimit -f`), or choose another disk with --state.",
}
# SQLite's names for a write that the system refused. It keeps the system's own error to itself.
_SQLITE_REFUSALS = ("SQLITE_FULL", "SQLITE_IOERR")


@contextmanager
def explaining_stops() -> Iterator[None]:
    try:
        yield
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print(f"Interrupted. {_KEPT}", file=sys.stderr)
        raise
    except Exception as error:
        if any(map(_is_interruption, causes(error))):
            print(f"Interrupted. {_KEPT}", file=sys.stderr)
            sys.exit(INTERRUPTED)
        if message := _explanation(error):
            sys.exit(f"error: {message}")
        raise
    finally:
        _flush_output()


def _is_interruption(error: BaseException) -> bool:
    """DuckDB puts an error of its own in the place of Ctrl-C."""
    return isinstance(error, KeyboardInterrupt) or (type(error) is RuntimeError and str(error) == "Query interrupted")


def _explanation(error: Exception) -> str | None:
    for cause in causes(error):
        for number, advice in _ADVICE.items():
            # DuckDB has no error numbers, but quotes the system's wording.
            if getattr(cause, "errno", None) == number or _is_duckdb_saying(cause, os.strerror(number)):
                return f"Cannot write to the disk: {os.strerror(number)}. {advice} {_KEPT}"
        if getattr(cause, "sqlite_errorname", "").startswith(_SQLITE_REFUSALS):
            return f"Cannot write in the state folder: {cause}. Is its disk full? {_ADVICE[errno.ENOSPC]} {_KEPT}"
        if isinstance(cause, MemoryError) or _is_duckdb_saying(cause, "Out of Memory"):
            return f"Out of memory. Close other programs, or mine a shorter period with --since. {_KEPT}"
    if isinstance(error, UserError):
        return str(error)
    return f"{error}. Mend that and try again." if isinstance(error, OSError) else None


def _is_duckdb_saying(error: BaseException, words: str) -> bool:
    return "duckdb" in type(error).__module__ and words in str(error)


def _flush_output() -> None:
    """Output whose reader has gone, as after `| head`, is dropped without a word."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if not isinstance(error, BrokenPipeError):
                with suppress(OSError):
                    print(f"error: The output could not be written: {error.strerror}.", file=sys.stderr)
                sys.exit(1)
