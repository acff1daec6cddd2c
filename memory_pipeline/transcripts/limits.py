"""How much a transcript may hold. Each limit is far above real use."""

MIB = 1 << 20
LINE_BYTES = 64 * MIB
FILE_BYTES = 1024 * MIB
"""Holds for a compressed file's content too."""
DOCUMENT_BYTES = 128 * MIB
"""For formats that are one JSON document or one page of Markdown, which must be in memory whole."""
LINES = 2_000_000
BAD_LINES = 10_000
TOO_LONG = f"more than {LINES:,} lines"
TOO_LARGE = f"more than {FILE_BYTES // MIB} MiB of content"


class Refused(Exception):
    """A file that cannot be read. The message gives the cause, and never the file's text."""
