from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table
from memory_pipeline.store.tables.memories import Tier


@table("human_corrections", "session_id", "message_id", public=True)
class HumanCorrection(Row, kw_only=True):
    """A human turn, screened."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The turn"]
    p_correction: Annotated[float, "The probability that it pushes back on the agent"]
    p_durable: Annotated[float, "The probability that it holds something worth knowing in later sessions"]
    is_correction: Annotated[bool, "Whether it counts as a correction"]
    kept: Annotated[bool, "Whether it goes on to the Extract tier"] = False
    sent_chars: Annotated[int, "Its characters as sent on, after truncation; 0 unless kept"] = 0
    chars: Annotated[int, "Its whole length"]
    tier: Annotated[Tier, "Which tier screened it"] = "builtin"
    call_id: Annotated[str | None, "The model call that screened it"] = None


@table("fact_candidates", "session_id", "message_id")
class FactCandidate(Row, kw_only=True):
    """An agent's reply or note, a subagent's report or a review comment, screened."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The message"]
    p_fact: Annotated[float, "The probability that it holds a hard-to-find fact"]
    kept: Annotated[bool, "Whether it goes on to the Extract tier"] = False
    sent_chars: Annotated[int, "Its characters as sent on, after truncation; 0 unless kept"] = 0
    chars: Annotated[int, "Its whole length"]
    tier: Annotated[Tier, "Which tier screened it"] = "builtin"
    call_id: Annotated[str | None, "The model call that screened it"] = None


@table("rule_extractions", "session_id", "message_id", "text")
class RuleExtraction(Row, kw_only=True):
    """Something lasting that a person said in one turn."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The turn"]
    kind: Annotated[Literal["rule", "fact", "decision"], "rule, fact or decision"]
    text: Annotated[str, "The statement, on one line"]
    reasoning: Annotated[str, "Why it matters, or what prompted it"]
    quote: Annotated[str, "Words that stand in the turn exactly"]
    paths: Annotated[list[str], "The repository-relative paths that it is about"]
    strength: Annotated[float, "How likely it is to be worth keeping, from 0 to 1"]
    outright: Annotated[bool, "Whether it was stated as a standing rule"]
    tier: Annotated[Tier, "Which tier extracted it"] = "builtin"
    call_id: Annotated[str | None, "The model call that extracted it"] = None


@table("fact_extractions", "session_id", "message_id", "text", public=True)
class FactExtraction(Row, kw_only=True):
    """A fact or decision found in one session."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The agent's message"]
    kind: Annotated[Literal["fact", "decision"], "fact or decision"]
    text: Annotated[str, "The statement, on one line"]
    reasoning: Annotated[str, "Why it matters, or how it was found"]
    quote: Annotated[str, "Words that stand in the message exactly"]
    paths: Annotated[list[str], "The repository-relative paths that it is about"]
    p_fact: Annotated[float, "How likely it is to be worth keeping, from 0 to 1"]
    effort: Annotated[int, "The tool calls that finding it out took"]
    tier: Annotated[Tier, "Which tier extracted it"] = "builtin"
    call_id: Annotated[str | None, "The model call that extracted it"] = None


@table("model_results", "step", "session_id", "message_id")
class ModelResult(Row, kw_only=True):
    """What a model made of one message in one step. It is kept so that no message is paid for twice."""

    step: Annotated[Literal["screen", "extract"], "screen or extract"]
    session_id: Annotated[str, "The message's session"]
    message_id: Annotated[str, "The message"]
    text_hash: Annotated[str, "A hash of the message's text at the time"]
    state: Annotated[Literal["done", "waiting", "failed"], "How the latest try ended: done, waiting or failed"]
    error: Annotated[str | None, "Why the latest try failed"] = None
    version: Annotated[str | None, "The model and prompt behind the answer"] = None
    answer: Annotated[str | None, "The last complete answer, as JSON. It stays while a newer one waits"] = None
    call_id: Annotated[str | None, "The model call behind the answer"] = None
