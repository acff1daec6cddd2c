"""The work for one transcript: from its bytes to redacted rows. It touches no state, so it can run anywhere."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cache

import msgspec

from memory_pipeline import secret_patterns
from memory_pipeline.code_version import code_version
from memory_pipeline.store.tables.sessions import Event, Message, Session, ToolCall
from memory_pipeline.store.tables.transcripts import PathLookup, SessionAuthor, SessionCopy, TokenUsage, Transcript
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts import limits, readers
from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.finding.claims import Claim
from memory_pipeline.transcripts.finding.scope import Scope, Standing
from memory_pipeline.transcripts.forgotten import Forgotten
from memory_pipeline.transcripts.paths import account, answers, likely_folder
from memory_pipeline.transcripts.reading.forgotten_copies import without_forgotten
from memory_pipeline.transcripts.reading.placing import may_belong, place
from memory_pipeline.transcripts.recording.repeats import demote_repeats
from memory_pipeline.transcripts.recording.session import Call, Recording, Traces
from memory_pipeline.transcripts.redaction import redact
from memory_pipeline.transcripts.source import LocalFile, Source

RULES_VERSION = code_version(__name__)
"""Follows the readers and redaction. When it changes, transcripts are read again and the archive redacted again."""


@dataclass(frozen=True)
class Rules:
    """What every transcript of a run is read under."""

    scope: Scope
    forgotten: Forgotten
    patterns: tuple[str, ...] = field(default_factory=secret_patterns.in_use)


class SessionRows(msgspec.Struct):
    session: Session
    copy: SessionCopy
    author: SessionAuthor | None
    messages: list[Message]
    tool_calls: list[ToolCall]
    traces: Traces
    usage: list[TokenUsage]

    @property
    def events(self) -> list[Event]:
        return sorted([*self.messages, *self.tool_calls], key=lambda event: event.position)


class Reading(msgspec.Struct):
    transcript: Transcript
    sessions: list[SessionRows]
    lookup: PathLookup
    claims: list[Claim] = []


def fingerprint(source: Source) -> str:
    version = f"{RULES_VERSION}+{content_id(*own)}" if (own := secret_patterns.in_use()) else RULES_VERSION
    return f"{version} {'found' if source.may_be_elsewhere else 'given'} {source.stamp}"


def read_source(source: Source, rules: Rules) -> Reading:
    """Never raises for anything in the transcript: a failure is a row that says why."""
    with secret_patterns.pinned(rules.patterns):
        return _reading(source, rules)


def _reading(source: Source, rules: Rules) -> Reading:
    row = Transcript(location=source.location, fingerprint=fingerprint(source), status="failed", bytes=source.size)
    sessions: list[SessionRows] = []
    asked: set[int] = set()
    claims: list[Claim] = []
    try:
        sessions = _read(source, rules, row, asked, claims)
    except limits.Refused as refusal:
        row.problems = [str(refusal)]
    except OSError as error:
        row.problems, row.fingerprint = [error.strerror or str(error)], ""  # It may be readable next time.
    except Exception as error:
        row.problems = [f"the reader failed with {type(error).__name__}, which is a bug in memory-pipeline"]
    row.sessions = len(sessions)
    lookup = PathLookup(location=source.location, asked=sorted(asked), answers=answers(rules.scope.tracked, asked))
    return Reading(row, sessions, lookup, claims)


def _read(source: Source, rules: Rules, row: Transcript, asked: set[int], claims: list[Claim]) -> list[SessionRows]:
    """Fills in `row` and `claims`, and adds to `asked` what it looks up among the tracked files."""
    scope = rules.scope
    if source.size > limits.FILE_BYTES and not isinstance(source.opener, LocalFile):
        raise limits.Refused(limits.TOO_LARGE)
    with source.opener.open() as stream:
        content = Content(stream, source, cache(lambda cwd: may_belong(source, scope, cwd)), scope.worktrees)
        reader = next((reader for reader in readers.READERS if reader.recognises(content)), None)
        if reader is None:
            row.status, row.problems = "failed" if content.problems else "unrecognised", content.problems
            return []
        row.format = reader.AGENT
        if source.size > limits.FILE_BYTES and not content.is_database:
            raise limits.Refused(limits.TOO_LARGE)
        recordings = reader.read(content)
    row.bad_lines, row.problems, row.unknown_types = content.bad_lines, content.problems, dict(content.unknown_types)
    families: dict[str, list[Recording]] = {}
    for recording in recordings:
        if recording.session_id == "REDACTED":
            recording.session_id = content.stem
        if not recording.folders:
            named = {path for event in recording.events if isinstance(event, Call) for path in event.use.paths}
            recording.enter(source.cwd or likely_folder(named, scope.tracked))
        head = recording.parent_session_id if recording.is_subagent else None
        families.setdefault(head or recording.session_id, []).append(recording)
    ours: list[Recording] = []
    for head, family in families.items():
        standing, folder = place(family, source, scope, asked)
        claims += [Claim(m.session_id, head, rules.forgotten.scrub(folder), m.ended_at, standing) for m in family]
        ours += family if standing >= Standing.LIKELY else []
    sessions = [_rows(recording, source, rules.forgotten) for recording in ours if recording.events]
    row.status = "read" if ours or not recordings else "elsewhere"
    return without_copies(sessions, rules.forgotten)


def without_copies(sessions: list[SessionRows], forgotten: Forgotten) -> list[SessionRows]:
    """Less what they repeat of forgotten sessions. Those themselves pass, so that what they have added is noted."""
    for rows in sessions:
        if not forgotten.has_session(rows.session.session_id):
            rows.messages, rows.tool_calls = without_forgotten(rows.messages, rows.tool_calls, forgotten)
    return [rows for rows in sessions if rows.messages or rows.tool_calls]


def _rows(recording: Recording, source: Source, forgotten: Forgotten) -> SessionRows:
    demote_repeats(recording)
    messages, calls = [], []
    for position, event in enumerate(recording.events):
        row = event.row if isinstance(event, Call) else event
        row.session_id, row.position = recording.session_id, position
        if isinstance(row, Message):
            row.text = forgotten.scrub(row.text)
            messages.append(row)
        else:
            row.argument, row.paths = forgotten.scrub(row.argument), [forgotten.scrub(path) for path in row.paths]
            calls.append(row)
    cwd, branch = (
        forgotten.scrub(redact(text[:1024])) if text else None
        for text in (next(iter(recording.folders), None), recording.branch)
    )
    session = Session(
        session_id=recording.session_id,
        agent=recording.agent,
        person="",
        started_at=recording.started_at,
        ended_at=recording.ended_at,
        witness_id=recording.session_id,
        is_subagent=recording.is_subagent,
        cwd=cwd,
        branch=branch,
        transcript=source.location,
        revision="",
    )
    copy = SessionCopy(
        session_id=recording.session_id,
        transcript=source.location,
        is_native=not recording.is_rendering,
        records=recording.records,
        events=len(recording.events),
        digest=hashlib.sha256(msgspec.json.encode((messages, calls))).hexdigest()[:16],
        declared_parent=recording.parent_session_id,
        version=RULES_VERSION,
    )
    name, email = (redact(recording.person), "") if recording.person else source.author or ("", "")
    if not name and source.is_own and not account(cwd):
        name = os.path.basename(os.path.expanduser("~"))
    author = SessionAuthor(session_id=recording.session_id, transcript=source.location, name=name, email=email)
    usage = recording.usage.rows(recording.session_id)
    models = {model: forgotten.scrub(redact(model)) for model in {reply.model for reply in usage}}
    for reply in usage:
        reply.model = models[reply.model]
    return SessionRows(session, copy, author if name else None, messages, calls, recording.traces, usage)
