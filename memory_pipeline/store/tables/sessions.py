from datetime import datetime
from typing import Annotated, Literal

from memory_pipeline.store.schema import Row, table

Author = Literal["human", "agent", "harness"]
Via = Literal[
    "typed",
    "queued",
    "rejection",
    "command",
    "answer",
    "reply",
    "delegation",
    "report",
    "plan",
    "note",
    "interrupt",
    "tool_error",
    "injected",
    "relayed",
    "scripted",
    "review",
]
Action = Literal["read", "search", "edit", "shell", "delegate", "web", "other"]


@table("sessions", "session_id", public=True)
class Session(Row, kw_only=True):
    """A session with one agent. A subagent's is a session of its own, with a parent."""

    session_id: Annotated[str, "The agent's own id for it"]
    agent: Annotated[str, "The program, such as claude-code or codex"]
    person: Annotated[str, "Who ran it, with aliases merged"]
    started_at: Annotated[datetime | None, "Its first record's time"]
    ended_at: Annotated[datetime | None, "Its last record's time"]
    parent_session_id: Annotated[str | None, "The session that spawned it or that it was forked from"] = None
    witness_id: Annotated[str, "The session at the top of its family: subagents and forks are not second witnesses"]
    is_subagent: Annotated[bool, "Whether an agent started it"] = False
    cwd: Annotated[str | None, "The working folder as recorded"] = None
    branch: Annotated[str | None, "The git branch as last recorded"] = None
    transcript: Annotated[str, "Where it was read from"]
    revision: Annotated[str, "Changes whenever its messages or tool calls do"]
    model: Annotated[str | None, "The model that wrote most of it, as the transcript names it"] = None
    input_tokens: Annotated[int | None, "Tokens sent, apart from cached ones; null if the transcript has none"] = None
    cache_read_tokens: Annotated[int | None, "Tokens read from the provider's cache"] = None
    cache_write_tokens: Annotated[int | None, "Tokens written to that cache"] = None
    output_tokens: Annotated[int | None, "Tokens received, reasoning included"] = None
    cost_usd: Annotated[
        float | None,
        "An estimate: its tokens at list price, or null where a price is unknown. "
        "Like the tokens, it leaves out its subagents' sessions and history that it copied",
    ] = None


@table("messages", "session_id", "message_id", public=True)
class Message(Row, kw_only=True):
    """A piece of prose, redacted. Whatever a shard can cite is here, failed tool results included."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The record's own id, else one derived from the content"]
    position: Annotated[int, "Its order in the session, on one scale with tool calls"]
    timestamp: Annotated[datetime | None, "When it was written"]
    author: Annotated[Author, "human, agent or harness"]
    via: Annotated[
        Via,
        "Human: typed, queued, rejection, command, answer. Agent: reply, delegation, report (a subagent's), plan, "
        "note (added to a memory or instruction file). "
        "Harness: interrupt, tool_error, injected, relayed (typed by another agent), scripted (a template or a bot's), "
        "review (a code-review comment that the agent fetched)",
    ]
    text: Annotated[str, "What it says"]


@table("tool_calls", "session_id", "position", public=True)
class ToolCall(Row, kw_only=True):
    """A tool call with its result."""

    session_id: Annotated[str, "Its session"]
    message_id: Annotated[str, "The record that holds the call; for a delegation, the message that holds the request"]
    position: Annotated[int, "Its order in the session, on one scale with messages"]
    timestamp: Annotated[datetime | None, "When it was called"]
    tool: Annotated[str, "The agent's own name for the tool"]
    action: Annotated[Action, "read, search, edit, shell, delegate, web or other, whichever agent it was"]
    argument: Annotated[str, "The command, search pattern, address, task title or MCP arguments"] = ""
    paths: Annotated[list[str], "The repository-relative paths that it names"] = []
    failed: Annotated[bool, "Whether it failed, by its status or, if that is hidden, by its output"] = False
    rejected: Annotated[bool, "Whether a person or a permission rule refused it"] = False
    result_message_id: Annotated[str | None, "The message with its error output, or with the subagent's report"] = None
    subagent_session_id: Annotated[str | None, "For a delegation, the subagent's session, which may not be kept"] = None
    added_lines: Annotated[list[int], "For an edit, hashes of the lines that it wrote"] = []
    removed_lines: Annotated[list[int], "For an edit, hashes of the lines that it took out"] = []


Event = Message | ToolCall
AMONG = "session_id IN (SELECT unnest(?))"
"""The condition for the rows of some sessions. Its parameter is the list of their ids."""
