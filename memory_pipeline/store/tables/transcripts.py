from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Status = Literal["read", "elsewhere", "unrecognised", "failed"]


@table("transcripts", "location", public=True)
class Transcript(Row, kw_only=True):
    """A file or checkpoint that was looked at, and what came of it. The row stays when the file is deleted."""

    location: Annotated[str, "Its path, or `entire:` and the session's id"]
    fingerprint: Annotated[str, "Changes with the file, and with the rules for reading it"]
    status: Annotated[Status, "read, elsewhere (another repository's), unrecognised or failed"]
    format: Annotated[str | None, "The reader that recognised it"] = None
    bytes: Annotated[int, "Its size as stored"] = 0
    sessions: Annotated[int, "How many sessions of this repository it holds"] = 0
    bad_lines: Annotated[int, "How many lines or records were skipped"] = 0
    problems: Annotated[list[str], "Why it failed, or where the first skipped lines are and why"] = []
    unknown_types: Annotated[dict[str, int], "Record types that its reader does not know, counted"] = {}


@table("path_lookups", "location")
class PathLookup(Row, kw_only=True):
    """What a transcript's paths were inferred from. It is read again when the tracked files answer otherwise."""

    location: Annotated[str, "The transcript"]
    asked: Annotated[list[int], "Hashes of the endings of its paths, any of which could be a tracked file or folder"]
    answers: Annotated[int, "A checksum of those that were"]


@table("session_copies", "session_id")
class SessionCopy(Row, kw_only=True):
    """The copy of a session that is kept, with what decides whether another copy is better."""

    session_id: Annotated[str, "The session"]
    transcript: Annotated[str, "Where this copy was read from"]
    is_native: Annotated[bool, "False for a rendering, which any native copy replaces"]
    records: Annotated[int, "How many records it had"]
    events: Annotated[int, "How many messages and tool calls they gave"]
    digest: Annotated[str, "A hash of those"]
    declared_parent: Annotated[str | None, "The parent that the transcript itself names"]
    version: Annotated[str, "The version of the rules for reading and redacting"]
    settled: Annotated[bool, "Whether it has been compared with other sessions for shared history"] = False


@table("session_authors", "session_id", "transcript")
class SessionAuthor(Row, kw_only=True):
    """Whom a checkpoint or an export names as a session's author."""

    session_id: Annotated[str, "The session"]
    transcript: Annotated[str, "The checkpoint or export"]
    name: Annotated[str, "The author's name"]
    email: Annotated[str, "The author's address, or empty"]


@table("inherited_events", "session_id", "position")
class InheritedEvent(Row, kw_only=True):
    """A message or tool call that a fork copied. It is stored once, under the session that had it first."""

    session_id: Annotated[str, "The fork"]
    position: Annotated[int, "Its place in the fork"]
    owner_session_id: Annotated[str, "The session that holds it"]
    event_key: Annotated[str, "What all its copies have in common"]


@table("token_usage", "session_id", "reply_key")
class TokenUsage(Row, kw_only=True):
    """The tokens of one reply, in each session that holds a copy of it. All are 0 where only the model is known."""

    session_id: Annotated[str, "The session"] = ""
    reply_key: Annotated[str, "What all its copies have in common"] = ""
    model: Annotated[str, "The model as the transcript names it, or empty"] = ""
    input_tokens: Annotated[int, "Tokens sent, apart from cached ones"] = 0
    cache_read_tokens: Annotated[int, "Tokens read from the provider's cache"] = 0
    cache_write_tokens: Annotated[int, "Tokens written to that cache"] = 0
    hour_cache_tokens: Annotated[int, "Those of them that were cached for an hour, which costs more"] = 0
    output_tokens: Annotated[int, "Tokens received, reasoning included"] = 0
