from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Resolution = Literal["instead", "first", "edit", "retry", "none"]


@table("failures", "session_id", "position", "signature", public=True)
class Failure(Row, kw_only=True):
    """A recognised fault in one tool call's output, and what the session did about it."""

    session_id: Annotated[str, "Its session"]
    position: Annotated[int, "The call's order in the session"]
    message_id: Annotated[str, "The message with the error output"]
    signature: Annotated[str, "The kind of fault and its subject, as in `lint:no-console`; the same wherever it recurs"]
    quote: Annotated[str, "The line of output that shows it"]
    detail: Annotated[str, "That line and the two after it"] = ""
    file: Annotated[str, "The file that the output blames, as written there"] = ""
    command: Annotated[list[str], "The words of the simple command that failed"] = []
    folder: Annotated[str, "Where the shell had last been sent, relative to the session's folder"] = ""
    resolution: Annotated[
        Resolution, "What made it pass: another command instead, another first, an edit, a plain retry, or none"
    ] = "none"
    remedy: Annotated[list[str], "The words of that other command"] = []
    remedy_folder: Annotated[str, "The folder that it was run in, if the agent changed folder for it"] = ""
    opened: Annotated[list[str], "For a missing path, the files that were opened next"] = []
    calls_lost: Annotated[int, "The calls from the failure to what worked"] = 1
    explanation: Annotated[str, "The most telling of the agent's next words"] = ""
    p_explained: Annotated[float, "The probability that those words hold a lesson"] = 0.0


@table("pitfalls", "topic", public=True)
class Pitfall(Row, kw_only=True):
    """Failures with one cause, and what to do about them as far as that is known."""

    topic: Annotated[str, "Its shards' topic"]
    text: Annotated[str, "The advice, as a line for an instruction file"]
    reasoning: Annotated[str, "How often it was met and what it cost"]
    signatures: Annotated[list[str], "A failed call with any of these signatures has met it"]
    paths: Annotated[list[str], "The existing paths that it is about"] = []
    sessions: Annotated[int, "Independent sessions that met it"]
    strength: Annotated[float, "How ready the line is to commit, from 0 to 1"]
    call_id: Annotated[str | None, "The model call that worded it"] = None


@table("pitfall_sightings", "topic", "session_id")
class PitfallSighting(Row, kw_only=True):
    """The first time that a session met a pitfall."""

    topic: Annotated[str, "The pitfall"]
    session_id: Annotated[str, "The session"]
    message_id: Annotated[str, "The message with the error output"]
    quote: Annotated[str, "The line of output that shows it"]
    calls_lost: Annotated[int, "The calls from the failure to what worked"]
