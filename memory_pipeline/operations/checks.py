"""The promises that block publication. A fault is told in counts and ids, never in transcript text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memory_pipeline.code_version import code_version
from memory_pipeline.errors import UserError
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.schema import Table
from memory_pipeline.store.tables.bookkeeping import FailedCheck
from memory_pipeline.transcripts.redaction import has_secret


class CheckFailed(UserError):
    """The working warehouse breaks a promise, and so is not published."""


@dataclass(frozen=True)
class Check:
    name: str
    promise: str
    find_fault: Callable[[StageContext], str | None]


def checks_on(stage: str, tables: Sequence[Table]) -> list[Check]:
    unique = Check("unique_keys", "No two rows share a key.", lambda context: _duplicate_keys(context, tables))
    return ([unique] if tables else []) + _PARTICULAR.get(stage, [])


def run_checks(context: StageContext, stage: str, tables: Sequence[Table]) -> dict[str, str | None]:
    """Each check's fault, or None. Faults are recorded, which holds publication back until the stage passes."""
    faults = {check.name: check.find_fault(context) for check in checks_on(stage, tables)}
    failed = [FailedCheck(stage=stage, name=name, detail=fault) for name, fault in faults.items() if fault]
    context.db.replace(FailedCheck, failed, "stage = ?", [stage])
    return faults


def raise_for_failed_checks(db: Database) -> None:
    for failed in db.select(FailedCheck):
        raise CheckFailed(
            f"The check {failed.name} failed on {failed.stage}: {failed.detail} "
            "Nothing new was published. A full `run` checks again."
        )


def _duplicate_keys(context: StageContext, tables: Sequence[Table]) -> str | None:
    for table in tables:
        key = ", ".join(f'"{name}"' for name in table.key)
        if count := context.db.value(
            f"SELECT count(*) FROM (SELECT 1 FROM {table.name} GROUP BY {key} HAVING count(*) > 1)"
        ):
            return f"{count} keys occur more than once in {table.name}."
    return None


def _unresolved_citations(context: StageContext) -> str | None:
    broken = context.db.column(
        """SELECT c.shard_id FROM citations c
           LEFT JOIN messages m USING (session_id, message_id)
           WHERE NOT coalesce(contains(m.text, c.quote), false)
              OR c.shard_id NOT IN (SELECT shard_id FROM shards)
              OR c.memory_id NOT IN (SELECT memory_id FROM memories)"""
    )
    return f"{len(broken)} citations do not resolve, such as shard {broken[0]}'s." if broken else None


def _secrets_in_sessions(context: StageContext) -> str | None:
    all_dates = replace(context, settings=Settings(), code_version=code_version(has_secret.__module__))
    unchecked = all_dates.pending_sessions("no_secrets")
    for start in range(0, len(unchecked), 200):
        batch = unchecked[start : start + 200]
        texts = context.db.tuples(
            """SELECT * FROM (SELECT session_id, text FROM messages
                              UNION ALL SELECT session_id, argument FROM tool_calls)
               WHERE text <> '' AND session_id IN (SELECT unnest(?))""",
            [batch],
        )
        if leaking := next((session_id for session_id, text in texts if has_secret(text)), None):
            return f"Session {leaking} holds an unredacted secret; `forget --session {leaking}` removes it."
        with all_dates.finishing("no_secrets", batch):
            pass
    return None


def _secrets_in_memories(context: StageContext) -> str | None:
    texts = context.db.tuples("SELECT memory_id, text FROM memories")
    leaking = next((memory_id for memory_id, text in texts if has_secret(text)), None)
    return f"Memory {leaking} holds an unredacted secret." if leaking else None


_NO_SECRETS = "No stored text holds anything that the redactor would remove."
_PARTICULAR = {
    "sessions": [Check("no_secrets", _NO_SECRETS, _secrets_in_sessions)],
    "memories": [
        Check("citations_resolve", "Every quote stands in the message that it cites.", _unresolved_citations),
        Check("no_secrets", _NO_SECRETS, _secrets_in_memories),
    ],
}
