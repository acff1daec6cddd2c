from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Source = Literal["turn", "finding", "review", "failure"]


@table("episodes", "session_id", "message_id")
class Episode(Row, kw_only=True):
    """The small window around a message that may hold a lesson."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The message"]
    source: Annotated[Source, "turn (a person's), finding (an agent's words or note), review (a comment) or failure"]
    lines: Annotated[dict[str, str], "What a model is shown, by label"]
    quotes: Annotated[list[str], "The message's most telling pieces, the best first"]
    alone: Annotated[list[float], "For each, the probability that it is a standing rule that reads well alone"] = []
    score: Annotated[float, "The probability that it holds a lesson"]
    sessions: Annotated[int, "For a failure, the independent sessions that met the same error"] = 1
    effort: Annotated[int, "The tool calls that led up to it"] = 0
