"""GitHub Copilot CLI: one event a line."""

import re
from typing import Any

import msgspec

from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.recording.session import Call, Recording
from memory_pipeline.transcripts.recording.tools import strings_in, text_of
from memory_pipeline.transcripts.recording.usage import Tokens, counts

AGENT = "copilot"
_BOOKKEEPING = (
    "session.",
    "assistant.",
    "hook.",
    "system.",
    "skill.",
    "subagent.",
    "permission.",
    "tool.",
    "user_input.",
)
_EXIT_CODE = re.compile(r"\n?<[^<>\n]{0,60}exit code (\d+)>\s*\Z")
_REFUSAL = "The user rejected this tool call"


class _Context(msgspec.Struct, rename="camel"):
    cwd: str | None = None
    branch: str | None = None
    repository: str | None = None
    repository_host: str = "github.com"


class _Request(msgspec.Struct, rename="camel"):
    tool_call_id: str = ""
    name: str = ""
    arguments: Any = None


class _Data(msgspec.Struct, rename="camel"):
    session_id: str | None = None
    context: _Context | str | None = None
    content: Any = None
    source: str | None = None
    is_autopilot_continuation: bool | None = None
    tool_requests: list[_Request] | None = None
    tool_call_id: str = ""
    parent_tool_call_id: str | None = None
    tool_name: str = ""
    arguments: Any = None
    success: bool | None = None
    result: Any = None
    error: Any = None
    model: Any = None
    model_metrics: Any = None
    session_start_time: Any = None


class _Event(msgspec.Struct, rename="camel"):
    type: str = ""
    id: str | None = None
    timestamp: str | float | None = None
    agent_id: str | None = None
    data: _Data = msgspec.field(default_factory=_Data)


def recognises(content: Content) -> bool:
    kinds = ("session.start", "user.message", "assistant.message")
    return any(record.get("type") in kinds and "data" in record for record in content.first_records)


def read(content: Content) -> list[Recording]:
    main = Recording(AGENT, content.stem)
    subagents: dict[str, Recording] = {}
    calls: dict[str, tuple[Call, Any]] = {}
    requested: dict[str, _Request] = {}
    for event in content.records(_Event):
        data, session = event.data, main
        if event.type == "session.start":
            main.session_id = data.session_id or main.session_id
        if isinstance(context := data.context, _Context):
            main.enter(context.cwd)
            main.branch = context.branch or main.branch
            main.remote = f"{context.repository_host}/{context.repository}" if context.repository else main.remote
            if main.folders and not content.wanted(main.folders[0]):
                break
        if agent_id := event.agent_id or data.parent_tool_call_id:
            if agent_id not in subagents:
                subagents[agent_id] = main.subagent(agent_id)
            session = subagents[agent_id]
            if spawning := calls.get(data.parent_tool_call_id or agent_id):
                spawning[0].row.subagent_session_id = session.session_id
        session.record(event.id, event.timestamp)
        if event.type == "user.message":
            typed = data.source in (None, "", "user") and not data.is_autopilot_continuation
            session.prompt(text_of(data.content), "typed" if typed else "injected")
        elif event.type == "assistant.message":
            session.say("reply", text_of(data.content))
            session.spent(data.model)
            requested |= {request.tool_call_id: request for request in data.tool_requests or ()}
        elif event.type == "tool.execution_start":
            requested.pop(data.tool_call_id, None)
            calls[data.tool_call_id] = session.call(data.tool_call_id, data.tool_name, data.arguments), data.arguments
        elif event.type == "tool.execution_complete":
            if never_started := requested.pop(data.tool_call_id, None):
                call = session.call(data.tool_call_id, never_started.name, never_started.arguments)
                calls[data.tool_call_id] = call, never_started.arguments
            arguments = calls[data.tool_call_id][1] if data.tool_call_id in calls else None
            _result(session, session.answered(data.tool_call_id), data, arguments)
        elif event.type == "session.shutdown" and isinstance(data.model_metrics, dict):
            _spent(session, data)
        elif event.type == "abort":
            session.interrupted()
        elif not event.type.startswith(_BOOKKEEPING):
            content.unknown(event.type)
    return [main, *subagents.values()]


def _spent(session: Recording, data: _Data) -> None:
    """Only a shutdown has the tokens sent: totals by model, which a resumed session carries on."""
    for model, metrics in data.model_metrics.items():
        usage = isinstance(metrics, dict) and metrics.get("usage")
        tokens = Tokens(*counts(usage, "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"))
        session.spent(model, tokens, reply=(model, str(data.session_start_time)))


def _result(session: Recording, call: Call | None, data: _Data, arguments: Any) -> None:
    output = "\n".join(strings_in(data.error, "message") or strings_in(data.result, "content")) or text_of(data.error)
    if output.startswith(_REFUSAL):
        session.refusal(call, output.partition("User feedback:")[2])
    elif call and call.row.tool == "ask_user":
        session.answers([output.partition("User responded:")[2]], strings_in(arguments, "choices"))
    else:
        exit_code = _EXIT_CODE.search(output[-100:]) if call and call.use.is_command else None
        session.result(call, output, failed=data.success is False or bool(exit_code and exit_code[1] != "0"))
