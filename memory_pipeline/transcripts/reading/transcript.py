"""The work for one transcript: from its bytes to redacted rows. It touches no state, so it can run anywhere."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import cache

import msgspec

from memory_pipeline import secret_patterns
from memory_pipeline.store.forgotten import Forgotten
from memory_pipeline.store.tables.sessions import Message, Session, ToolCall
from memory_pipeline.store.tables.transcripts import PathLookup, SessionAuthor, SessionCopy, TokenUsage, Transcript
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts import limits, readers
from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.finding.claims import Claim
from memory_pipeline.transcripts.finding.scope import Evidence, Scope, Standing, is_under
from memory_pipeline.transcripts.paths import Checkouts, absolute, account, answers, endings, likely_folder, normalise
from memory_pipeline.transcripts.reading.forgotten_copies import without_forgotten
from memory_pipeline.transcripts.recording.repeats import demote_repeats
from memory_pipeline.transcripts.recording.session import Call, Recording, Traces
from memory_pipeline.transcripts.redaction import redact
from memory_pipeline.transcripts.source import RULES_VERSION, LocalFile, Source

_PATHS_PER_CALL = 50
# Notes, data and settings, which lie in many a checkout without ever being committed.
_OFTEN_LOOSE = re.compile(r"^[^/]*$|/\.?[^./]*$|\.(?:[ct]sv|jsonl?|log|txt|md|env|local|ya?ml|ini|sql|out)$")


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
        content = Content(stream, source, cache(lambda cwd: _may_belong(source, scope, cwd)), scope.worktrees)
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
        standing, folder = _place(family, source, scope, asked)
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


def _may_belong(source: Source, scope: Scope, cwd: str) -> bool:
    return scope.may_hold(cwd) if source.may_be_elsewhere else source.author is not None or not scope.is_elsewhere(cwd)


def _place(family: list[Recording], source: Source, scope: Scope, asked: set[int]) -> tuple[Standing, str]:
    """Makes the paths of a session and its subagents repository-relative. Returns its standing and its folder."""
    recorded = list(dict.fromkeys(folder for member in family for folder in member.folders))
    if recorded and not _may_belong(source, scope, recorded[0]):
        return Standing.UNKNOWN, ""
    folders = {folder: normalise(folder) for folder in recorded}
    calls = [event for member in family for event in member.events if isinstance(event, Call) and event.use.paths]
    absolutes: dict[tuple[str | None, str, str], str] = {}
    for call in calls:
        for path in call.use.paths[:_PATHS_PER_CALL]:
            if (call.cwd, call.use.folder, path) not in absolutes:
                cwd = folders.get(call.cwd or "") or next(iter(folders.values()), "")
                absolutes[call.cwd, call.use.folder, path] = absolute(path, absolute(call.use.folder, cwd))
    asked |= endings({*folders.values(), *absolutes.values()})
    below = [worktree for worktree in scope.worktrees if recorded and is_under(worktree, recorded[0])]
    known = [root for folder in (*recorded[:20], *below) if (root := scope.checkout(folder))]
    checkouts = Checkouts(list(folders.values()), set(absolutes.values()), scope.tracked, known)
    relatives = {key: inside for key, whole in absolutes.items() if (inside := checkouts.relative(whole))}
    relatives = {key: path if path in scope.tracked.files else redact(path) for key, path in relatives.items()}
    for call in calls:
        keys = ((call.cwd, call.use.folder, path) for path in call.use.paths[:_PATHS_PER_CALL])
        call.row.paths = list(dict.fromkeys(relatives[key] for key in keys if key in relatives))
    # Cursor files sessions by their folder alone, which another project may have had.
    if not source.may_be_elsewhere and source.origin != "cursor":
        return Standing.PROVEN, ""
    cwd = recorded[0] if recorded else ""
    ended_at = max((member.ended_at for member in family if member.ended_at), default=None)
    named = {path for call in calls for path in call.row.paths}
    evidence = Evidence(cwd, family[0].remote, family[0].commit, ended_at, named, *_found_and_made(calls))
    return scope.standing(evidence), redact((scope.checkout(cwd) or cwd)[:1024])


def _found_and_made(calls: list[Call]) -> tuple[set[str], set[str]]:
    """The files that were there before the session touched them, and those that it wrote. Loose files say nothing."""
    was_there: dict[str, bool] = {}
    for call in calls:
        row = call.row
        if not (row.failed or row.rejected or row.result_message_id):
            found = row.action in ("read", "search") or bool(row.removed_lines)
            for path in row.paths:
                if (found and not call.use.is_command) or not _OFTEN_LOOSE.search(path):
                    was_there.setdefault(path, found)
    return {path for path in was_there if was_there[path]}, {path for path in was_there if not was_there[path]}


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
