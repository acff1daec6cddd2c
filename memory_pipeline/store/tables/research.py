from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Origin = Literal["delegation", "run"]


@table("investigations", "session_id", "message_id")
class Investigation(Row, kw_only=True):
    """An attempt to learn how the code works, as its session alone shows it."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The request to a subagent, or the message that began a run of searching and reading"]
    origin: Annotated[Origin, "delegation or run"]
    title: Annotated[str, "What it is about, in a few words"]
    question: Annotated[str, "The sentence of that message that says what is wanted"]
    phrases: Annotated[dict[str, int], "The phrases that may name its subject, each with its prominence"] = {}
    read: Annotated[list[str], "The files read for it"] = []
    named: Annotated[list[str], "The file names in the request and the answer, as written"] = []
    answer_id: Annotated[str | None, "The subagent's report, or the agent's message after the run"] = None
    answered: Annotated[bool, "Whether that message has substance and does not give up"] = False
    effort: Annotated[int, "The tool calls that it took, where the transcript shows them"] = 1


@table("research_questions", "session_id", "message_id", public=True)
class ResearchQuestion(Row, kw_only=True):
    """One investigation, set against the others and against today's repository."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The message that asks it"]
    origin: Annotated[Origin, "delegation (a request to a subagent) or run (the agent searched and read by itself)"]
    question: Annotated[str, "What was asked"]
    paths: Annotated[list[str], "The files read for it, then the tracked files that its request and answer name"] = []
    answered: Annotated[bool, "Whether it ended in an answer"]
    answered_by: Annotated[str | None, "The tracked document that answers it already"] = None
    topics: Annotated[list[str], "The research topics that it belongs to"] = []
    effort: Annotated[int, "The tool calls that it took, where the transcript shows them"] = 1


@table("research_topics", "topic", public=True)
class ResearchTopic(Row, kw_only=True):
    """A subject that two or more independent sessions investigated."""

    topic: Annotated[str, "Its id"]
    subject: Annotated[str, "Its name, in a few words"]
    question: Annotated[str, "A typical question about it"]
    session_id: Annotated[str, "The session that asked that question"] = ""
    sessions: Annotated[int, "Independent sessions that investigated it"]
    people: Annotated[int, "People whose sessions did"]
    effort: Annotated[int, "The tool calls spent on it, where the transcripts show them"]
    paths: Annotated[list[str], "The tracked code files, or a folder, where the answer was found, best first"] = []
    document: Annotated[str | None, "The tracked document that answers it; none means that a note is missing"] = None
    note: Annotated[str, "A model's draft of the missing note, in Markdown"] = ""
    call_id: Annotated[str | None, "The model call that chose the document and drafted the note"] = None


@table("research_findings", "topic")
class ResearchFinding(Row, kw_only=True):
    """A model's answer on a research topic. It outlasts runs that name no model."""

    topic: Annotated[str, "The topic"]
    evidence_key: Annotated[str, "The model, the prompt and the evidence that it was shown"]
    session_ids: Annotated[list[str], "The sessions whose text it was shown"]
    subject: Annotated[str, "Its name for the subject; empty to keep the built-in one"] = ""
    document: Annotated[str | None, "The document that it chose"] = None
    answered: Annotated[dict[str, bool], "By `session_id/message_id`, whether the report answered the question"] = {}
    note: Annotated[str, "Its draft of the missing note"] = ""
    call_id: Annotated[str | None, "The call"] = None
