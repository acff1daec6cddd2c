"""Some servers shorten a prompt that does not fit and answer as if all were well. Their token count gives it away."""

import re

from memory_pipeline.models.requests import estimate_tokens
from memory_pipeline.store.database import Database

CAUSE = "the server read only part of the prompt. Give the model a larger context"

# Tokenizers seldom join two of these into one token.
_PIECE = re.compile(r"[^\W\d_]{1,12}|\d{1,3}|[^\w\s]+")
_FEWEST_TOKENS_A_PIECE = 0.8
_SMALLEST_CUT = 1024 - 8
"""No server's default context is cut to less. A lower count is a stand-in, or leaves out a cached part."""
_HOLDERS = ("llm_answers", "model_results", "shard_relations", "verdicts", "research_findings", "summary_themes")


def was_cut(prompt: str, tokens_read: int, *, unpriced: bool) -> bool:
    """The count is too low for the text or, for a model that may be local, stops where a context or its half ends."""
    if not _SMALLEST_CUT <= tokens_read < estimate_tokens(prompt):
        return False
    at_an_end = (tokens_read + 4) % 1024 <= 8 and ((tokens_read + 4) // 1024).bit_count() == 1
    return (unpriced and at_an_end) or tokens_read < len(_PIECE.findall(prompt)) * _FEWEST_TOKENS_A_PIECE


def discard_cut_answers(db: Database) -> None:
    """Marks stored calls with cut prompts as failed, so that their items are asked again. The replies are kept."""
    # Imported answers, which took no seconds, may carry any count.
    suspects = db.tuples(
        """SELECT call_id, prompt, input_tokens FROM llm_calls
           WHERE error IS NULL AND seconds > 0 AND coalesce(cost_usd, 0) = 0 AND input_tokens >= ?""",
        [_SMALLEST_CUT],
    )
    if not (cut := [call_id for call_id, prompt, tokens in suspects if was_cut(prompt, tokens, unpriced=True)]):
        return
    among_them = "call_id IN (SELECT unnest($1))"
    with db.transaction():
        for table in _HOLDERS:
            db.execute(f"DELETE FROM {table} WHERE {among_them}", [cut])
        db.execute(
            f"""DELETE FROM stage_progress p USING llm_calls c
                WHERE {among_them} AND p.stage = c.stage AND list_contains(c.session_ids, p.session_id)""",
            [cut],
        )
        db.execute(f"UPDATE llm_calls SET error = $2 WHERE {among_them}", [cut, f"too_long: {CAUSE}"])
