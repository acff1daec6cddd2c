"""Gemini CLI: one JSON document, or a log of changes to it."""

import hashlib
import os
import re
from pathlib import PurePath
from typing import Any

import msgspec

from memory_pipeline.transcripts.content import Content
from memory_pipeline.transcripts.recording import typed_text as prompts
from memory_pipeline.transcripts.recording.session import Call, Recording, parse_time
from memory_pipeline.transcripts.recording.tools import strings_in, text_of
from memory_pipeline.transcripts.recording.usage import Tokens, counts
from memory_pipeline.transcripts.source import LocalFile

AGENT = "gemini"
_EXIT_CODE = re.compile(r"^Exit Code: [1-9]", re.M)
_SHELL_FRAME = re.compile(r"\A(?:Command: (?s:.*?)\nDirectory: .*\n)?Output: |\nProcess Group PGID: .*")
_UNTRUSTED_FRAME = re.compile(r"<untrusted_context>\n?|\n?</untrusted_context>")
_PLAN_FEEDBACK = "Plan rejected. User feedback:"


class _ToolCall(msgspec.Struct, rename="camel"):
    name: str = ""
    args: Any = None
    result: Any = None
    status: str = ""
    agent_id: str | None = None


class _Record(msgspec.Struct, rename="camel"):
    """A message, the session's header, or a change to the header."""

    id: str | None = None
    timestamp: str | None = None
    type: str | None = None
    content: Any = None
    display_content: Any = None
    tool_calls: list[_ToolCall] | None = None
    model: Any = None
    tokens: Any = None
    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    directories: list[str] | None = None
    messages: list[msgspec.Raw] = []
    rewind_to: str | None = msgspec.field(name="$rewindTo", default=None)
    change: "_Record | None" = msgspec.field(name="$set", default=None)


def recognises(content: Content) -> bool:
    if content.first_records:
        return "projectHash" in content.first_records[0]
    return content.opens_document_with("projectHash")


def read(content: Content) -> list[Recording]:
    session = Recording(AGENT, content.stem)
    header = _Record()
    # A repeated id replaces its message. What is compacted away is kept; what is rewound was taken back.
    messages: dict[str, _Record] = {}
    for record in content.records(_Record) if content.first_records else [content.document(_Record)]:
        header = record if record.session_id else header
        while record.rewind_to in messages:
            message_id, rewound = messages.popitem()
            session.record(message_id)  # Still counted, or a copy from before the rewind would seem the fuller one.
            _spent(session, rewound)
            if rewound.timestamp and (moment := parse_time(rewound.timestamp)):
                session.traces.withdrawn.add(moment)
        listed = (content.convert(raw, _Record, "a message") for raw in (record.change or record).messages)
        messages |= {message.id: message for message in (record, *listed) if message and message.id}
    session.session_id = header.session_id or session.session_id
    session.is_subagent = header.kind == "subagent"
    if session.is_subagent and (path := PurePath(content.source.location)).parent.parent.name == "chats":
        session.parent_session_id = path.parent.name
    session.enter(_folder(content, header, list(messages.values())))
    if session.cwd and not content.wanted(session.cwd):
        return [session]
    for message in messages.values():
        session.record(message.id, message.timestamp)
        _message(content, session, message)
    return [session]


def _message(content: Content, session: Recording, message: _Record) -> None:
    text = text_of(message.content)
    if message.type == "user":
        session.notice(text)
        if text.startswith("User steering update:"):
            session.prompt(prompts.between(text, "<user_input>", "</user_input>"), "queued")
        else:
            session.prompt_or_command(text_of(message.display_content) or text)
    elif message.type == "gemini":
        session.say("reply", text)
        _spent(session, message)
        for tool in message.tool_calls or ():
            call = session.call("", tool.name, tool.args)
            call.row.subagent_session_id = tool.agent_id
            _result(session, call, tool)
    elif message.type == "info" and text.startswith("Request cancelled"):
        session.say("interrupt", text)
    elif message.type not in ("info", "error", "warning"):
        content.unknown(message.type or "")


def _spent(session: Recording, message: _Record) -> None:
    sent, for_tools, said, thought, cached = counts(message.tokens, "input", "tool", "output", "thoughts", "cached")
    session.spent(message.model, Tokens(sent + for_tools, said + thought, cached), reply=message.id)


def _result(session: Recording, call: Call, tool: _ToolCall) -> None:
    output = "\n".join(strings_in(tool.result, "output", "error")) or text_of(tool.result)
    output = _UNTRUSTED_FRAME.sub("", output)
    if output.startswith(_PLAN_FEEDBACK):
        session.refusal(call, output.removeprefix(_PLAN_FEEDBACK))
    elif tool.status == "cancelled":
        session.refusal(call)
    elif tool.name == "ask_user":
        session.answers(strings_in(output, "answers"), strings_in(tool.args, "label"))
    elif call.use.is_command:
        failed = tool.status == "error" or bool(_EXIT_CODE.search(output))
        session.result(call, _SHELL_FRAME.sub("", output), failed=failed)
    else:
        session.result(call, output, failed=tool.status == "error")


def _folder(content: Content, header: _Record, messages: list[_Record]) -> str | None:
    """The working folder is recorded only as a hash, so it is looked for beside the file and among the paths."""
    if isinstance(opener := content.source.opener, LocalFile):
        for folder in list(PurePath(opener.path).parents)[1:3]:
            if os.path.isfile(marker := folder / ".project_root") and not os.path.islink(marker):
                with open(marker, encoding="utf-8-sig", errors="replace") as file:
                    return file.readline(4096).strip()
    calls = [tool.args for message in messages for tool in message.tool_calls or ()]
    named = strings_in(calls, "file_path", "absolute_path", "dir_path", "path")
    for path in dict.fromkeys([*content.checkouts, *named[:200]]):
        for end in re.finditer(r"[/\\]|$", path[:1024]):
            if hashlib.sha256(path[: end.start()].encode()).hexdigest() == header.project_hash:
                return path[: end.start()]
    return next(iter(header.directories or ()), None)
