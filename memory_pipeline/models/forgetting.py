"""Purges what model calls hold of some sessions."""

from collections.abc import Sequence

from memory_pipeline.store.database import Database


def forget_sessions(db: Database, session_ids: Sequence[str]) -> None:
    """A call keeps its tokens and cost and loses its text. Other sessions' answers from the same call stay cached."""
    drew_on_them, parameters = "list_has_any(session_ids, $1::VARCHAR[])", [list(session_ids)]
    with db.transaction():
        for table in ("llm_answers", "llm_requests", "summary_themes"):
            db.execute(f"DELETE FROM {table} WHERE {drew_on_them}", parameters)
        db.execute(
            f"""UPDATE llm_calls SET prompt = '(forgotten)', response = NULL, error = split_part(error, ':', 1),
                  session_ids = list_filter(session_ids, lambda id: NOT list_contains($1::VARCHAR[], id))
                WHERE {drew_on_them}""",
            parameters,
        )
