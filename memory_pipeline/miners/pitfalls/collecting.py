"""The `pitfalls` stage. Failures are found once per session; advice is worked out afresh against today's checkout."""

from collections.abc import Iterator

from memory_pipeline.miners.pitfalls.advice import Advice, Met, grouped, witnesses
from memory_pipeline.miners.pitfalls.command_advice import advise_on_commands
from memory_pipeline.miners.pitfalls.lint_advice import advise_on_lint
from memory_pipeline.miners.pitfalls.path_advice import advise_on_ignored, advise_on_paths
from memory_pipeline.miners.pitfalls.remedies import find_failures
from memory_pipeline.miners.steps import load_steps, pending_batches
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.store.tables.pitfalls import Failure, Pitfall, PitfallSighting
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.phrasing import counted

_STAGE = "pitfalls"
_ADVISERS = {"path": advise_on_paths, "ignored": advise_on_ignored, "lint": advise_on_lint}


def mine_pitfalls(context: StageContext) -> Outcome:
    db = context.db
    for batch in pending_batches(context, _STAGE):
        folders = dict(
            db.tuples("SELECT session_id, cwd FROM sessions WHERE session_id IN (SELECT unnest(?))", [batch])
        )
        found = [
            failure
            for session_id, steps in load_steps(db, batch).items()
            for failure in find_failures(steps, folders[session_id] or "")
        ]
        with context.finishing(_STAGE, batch):
            db.replace(Failure, found, "session_id IN (SELECT unnest(?))", [batch])
    evidence = _evidence(context)
    checkout = Checkout(context.project.root, listed_tree(db))
    advice = [
        piece
        for adviser, failures in grouped(evidence, lambda met: _ADVISERS.get(met.kind, advise_on_commands)).items()
        for piece in adviser(failures, checkout)
    ]
    pitfalls = [_pitfall(piece) for piece in advice]
    with db.transaction():
        db.replace(Pitfall, pitfalls)
        db.replace(PitfallSighting, [sighting for piece in advice for sighting in _sightings_of(piece)])
    recurring = sum(pitfall.sessions > 1 for pitfall in pitfalls)
    return Outcome({"failures": len(evidence), "pitfalls": len(pitfalls), "recurring": recurring})


def sightings(context: StageContext) -> list[Shard]:
    rows = context.db.records(
        """SELECT topic, text, reasoning, paths, strength, session_id, message_id, quote, calls_lost AS effort
           FROM pitfalls JOIN pitfall_sightings USING (topic) ORDER BY topic, session_id"""
    )
    return [
        Shard(shard_id=content_id("pitfall", row["session_id"], row["message_id"], row["topic"]), kind="pitfall", **row)
        for row in rows
    ]


def _evidence(context: StageContext) -> list[Met]:
    rows = context.db.records(
        f"""SELECT f.*, s.witness_id FROM failures f JOIN sessions s USING (session_id)
            WHERE {context.in_dates("s.started_at")} ORDER BY s.started_at, session_id, position, signature"""
    )
    disproved = _disproved(context)
    return [
        Met(witness_id=row.pop("witness_id"), failure=Failure(**row))
        for row in rows
        if row["signature"] not in disproved
    ]


def _disproved(context: StageContext) -> set[str]:
    """Blocked commands that were let through after all, and flags that worked after they last failed."""
    return set(
        context.db.column(
            """WITH claims AS (
                   SELECT signature, string_split(regexp_replace(signature, '^\\w+:', ''), ' -') AS parts,
                          CASE WHEN signature LIKE 'flag:%' THEN max(c.timestamp) ELSE min(c.timestamp) END AS since
                   FROM failures JOIN tool_calls c USING (session_id, position)
                   WHERE signature LIKE 'flag:%' OR signature LIKE 'blocked:%' GROUP BY signature)
               SELECT DISTINCT signature FROM claims JOIN tool_calls c
                 ON c.timestamp > since AND starts_with(c.argument, parts[1] || ' ')
                    AND (len(parts) = 1 OR contains(c.argument, ' -' || parts[2]))
               WHERE NOT c.failed AND NOT c.rejected AND c.result_message_id IS NULL
                 AND (len(parts) = 1 OR NOT regexp_matches(c.argument, '[|;&]'))"""
        )
    )


def _pitfall(advice: Advice) -> Pitfall:
    sessions = witnesses(advice.evidence)
    lost = sum(sighting.calls_lost for sighting in _sightings_of(advice))
    return Pitfall(
        topic=advice.topic,
        text=advice.text,
        reasoning=f"Agents ran into this in {counted(sessions, 'session')}, and spent {counted(lost, 'call')} on it.",
        signatures=sorted({advice.topic, *(met.failure.signature for met in advice.evidence)}),
        paths=list(advice.paths),
        sessions=sessions,
        strength=advice.strength,
    )


def _sightings_of(advice: Advice) -> Iterator[PitfallSighting]:
    for session_id, in_session in grouped(advice.evidence, lambda met: met.failure.session_id).items():
        first = in_session[0].failure
        yield PitfallSighting(
            topic=advice.topic,
            session_id=session_id,
            message_id=first.message_id,
            quote=first.quote,
            calls_lost=first.calls_lost,
        )
