"""Codex: rollouts with and without the envelope, with message events or with paginated items."""

import re
from typing import Any

import msgspec

from memory_pipeline.sources import prompts
from memory_pipeline.sources.content import Content, parsed
from memory_pipeline.sources.recording import Call, Recording
from memory_pipeline.sources.tools import strings_in, text_of
from memory_pipeline.store.tables.sessions import Message

AGENT = "codex"
_BOOKKEEPING = frozenset(
    "compacted compaction reasoning ghost_snapshot world_state tool_search_call tool_search_output agent_message "
    "inter_agent_communication inter_agent_communication_metadata image_generation_call state".split()
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)", re.M)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.M)
_HEADER = re.compile(
    r"\A(?:Command: (?s:.*?)\n)?(?:Chunk ID|Exit code|Process exited|Wall time|Script \w+)[^\n]*\n"
    r"(?:[^\n]*\n){0,5}?Output:(?:\n|\Z)"
    r"|\A(?:(?:Chunk ID|Wall time): [^\n]*\n){0,2}(?:Process exited with code|Exit code:) -?\d+\n?"
)
_FAILURES = (
    "Script failed",
    "apply_patch verification failed",
    "exec_command failed",
    "execution error",
    "failed to parse function",
)
_REFUSAL = re.compile(r"(?:exec command|patch) rejected by user|user rejected MCP tool call|rejected by user\"")
_SCRIPT_ARGUMENT = re.compile(r"""(?:\b(cmd|workdir)"?: ?|(?="\*\*\* Begin Patch))("(?:[^"\\\n]|\\.)*+")""")
_SAME_REPLY_CHARS = 80
_ANSWER_TAG = "send_user_message_question_reply"


class _Git(msgspec.Struct):
    branch: str | None = None
    repository_url: str | None = None
    commit_hash: str | None = None


class _HistoryBase(msgspec.Struct):
    thread_id: str = ""
    end_ordinal_exclusive: int = 0


class _Payload(msgspec.Struct, gc=False):
    type: str = ""
    id: str | None = None
    cwd: str | None = None
    git: _Git | None = None
    source: Any = None
    originator: str | None = None
    thread_source: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_mode: str | None = None
    event_id: str | None = None
    agent_thread_id: str | None = None
    history_base: _HistoryBase | None = None
    subagent_history_start_ordinal: int | None = None
    turn_id: str | None = None
    role: str | None = None
    phase: str | None = None
    message: Any = None
    content: Any = None
    name: str = ""
    namespace: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    reason: Any = None
    item: dict[str, Any] | None = None


class _Record(_Payload):
    """The oldest files have no envelope, so a record may be its own payload."""

    timestamp: str | None = None
    ordinal: int | None = None
    record_type: str = ""
    payload: _Payload | None = None


def recognises(content: Content) -> bool:
    return any(
        (record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context") and "payload" in record)
        or record.get("record_type") == "state"
        or record.keys() >= {"id", "timestamp", "instructions"}
        for record in content.first_records
    )


def read(content: Content) -> list[Recording]:
    reader = _Reader(content)
    for record in content.records(_Record):
        reader.take(record)
        if record.type == "session_meta" and reader.session.cwd and not content.wanted(reader.session.cwd):
            break
    return [reader.finish()]


class _Reader:
    def __init__(self, content: Content) -> None:
        self.content = content
        self.session = Recording(AGENT)
        self.headless = False
        self.is_paginated = False
        self.first_own_ordinal = 0
        self.in_turn = False
        self.has_prompt_events = False
        self.fallback_prompts: list[Message] = []
        self.unrepeated_reply: str | None = None
        self.running: dict[str, Call] = {}
        self.polls: dict[str, Call] = {}
        self.questions: dict[str, Any] = {}
        self.calls: dict[str, Call] = {}

    def take(self, record: _Record) -> None:
        if record.ordinal is not None and record.ordinal < self.first_own_ordinal:
            return
        payload = record.payload or record
        self.session.record(None, record.timestamp)
        if record.type == "session_meta" or (record.id and not record.type):
            self._header(payload)
        elif record.type == "turn_context":
            self.session.enter(payload.cwd)
            self.session.scope = payload.turn_id or self.session.scope
        elif record.type == "event_msg":
            self._event(payload)
        elif record.type == "response_item" or not record.payload:
            self._item(payload, payload.type or record.record_type)
        elif record.type not in _BOOKKEEPING:
            self.content.unknown(record.type)

    def finish(self) -> Recording:
        session = self.session
        session.session_id = session.session_id or self.content.stem
        if self.headless:
            session.demote_prompts()
        return session

    def _header(self, meta: _Payload) -> None:
        session = self.session
        # A fork repeats its ancestors' headers and re-times their records, so ids hang on the eldest's id.
        session.scope = meta.forked_from_id or meta.id or ""
        if session.session_id:
            return
        session.session_id = meta.id or ""
        session.enter(meta.cwd)
        if meta.git:
            session.branch, session.remote = meta.git.branch, meta.git.repository_url
            session.commit = meta.git.commit_hash
        parents = (meta.parent_thread_id, *strings_in(meta.source, "parent_thread_id"), meta.forked_from_id)
        session.parent_session_id = next(filter(None, parents), None)
        session.is_subagent = meta.thread_source == "subagent" or (
            isinstance(meta.source, dict) and "subagent" in meta.source
        )
        self.headless = meta.source in ("exec", "mcp") or meta.originator == "codex_exec"
        self.is_paginated = meta.history_mode == "paginated"
        self.first_own_ordinal = meta.subagent_history_start_ordinal or 0
        if base := meta.history_base:
            session.parent_session_id = session.parent_session_id or base.thread_id
            if base.thread_id == meta.id:  # A reverted thread goes on in a new file, under the same id.
                session.session_id = f"{meta.id}:{self.content.stem.rpartition('_')[2]}"

    def _event(self, event: _Payload) -> None:
        if event.type == "task_started":
            self.session.scope = event.turn_id or self.session.scope
        if event.type in ("task_started", "task_complete", "turn_aborted"):
            self.in_turn = False
        if event.type == "user_message":
            self._prompt_event(text_of(event.message))
        elif event.type == "agent_message":
            self._reply(text_of(event.message))
        elif event.type == "turn_aborted" and event.reason in ("interrupted", None):
            self.session.say("interrupt", "[Turn interrupted]")
        elif event.type == "sub_agent_activity" and (call := self.calls.get(event.event_id or "")):
            call.row.subagent_session_id = event.agent_thread_id if call.use.action == "delegate" else None
        elif event.type == "item_completed" and event.item:
            self._completed(event.item)

    def _prompt_event(self, text: str) -> None:
        # The same words usually came just before, in the form that also carries injected text.
        self.has_prompt_events, self.unrepeated_reply = True, None
        for message in self.fallback_prompts:
            self.session.retract(message)
        self.fallback_prompts.clear()
        if text.lstrip().startswith(f"<{_ANSWER_TAG}>"):
            replies = parsed(prompts.between(text, f"<{_ANSWER_TAG}>", f"</{_ANSWER_TAG}>"), list[dict[str, Any]])
            self.session.answers([text_of(reply.get("answer")) for reply in replies or ()], [])
        else:
            self.session.prompt(text, "queued" if self.in_turn else "typed")

    def _reply(self, text: str) -> None:
        """A reply is usually there twice, as an event and as an item, in either order."""
        opening = "".join(text.split())[:_SAME_REPLY_CHARS]
        if opening == self.unrepeated_reply:
            self.unrepeated_reply = None
        else:
            self.unrepeated_reply = opening
            self.session.say("reply", text)

    def _completed(self, item: dict[str, Any]) -> None:
        kind, session = item.get("type"), self.session
        if kind == "UserMessage":
            self._prompt_event(text_of(item.get("content")))
        elif kind == "AgentMessage":
            self._reply(text_of(item.get("content")))
        elif kind == "Plan":
            session.say("plan", text_of(item.get("text")))
        elif text_of(item.get("id")) in self.calls:
            return
        elif kind == "CommandExecution":
            call = session.call("", "exec_command", item)
            if item.get("status") == "declined":
                session.refusal(call)
            else:
                failed = item.get("status") == "failed" or bool(item.get("exit_code"))
                session.result(call, text_of(item.get("aggregated_output")), failed=failed)
        elif kind == "FileChange" and isinstance(changes := item.get("changes"), dict):
            call = session.call("", "apply_patch", "\n".join(_as_patch(*change) for change in changes.items()))
            session.result(call, text_of(item.get("stderr")), failed=item.get("status") == "failed")

    def _item(self, item: _Payload, kind: str) -> None:
        if kind == "message":
            self._message(item)
        elif kind in ("function_call", "custom_tool_call", "local_shell_call", "web_search_call"):
            self._call(item, kind)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._output(item.call_id or "", text_of(item.output))
        elif kind not in _BOOKKEEPING:
            self.content.unknown(kind)

    def _message(self, item: _Payload) -> None:
        text = text_of(item.content)
        if item.role == "assistant":
            self.in_turn = item.phase == "commentary"
            self._reply(text)
            return
        self.session.notice(text)
        self.unrepeated_reply = None
        if not self.session.cwd:
            self.session.enter(prompts.between(text, "<cwd>", "</cwd>"))
        if item.role == "user" and not self.has_prompt_events and not prompts.is_injected(text):
            before = len(self.session.events)
            self.session.prompt(text)
            self.fallback_prompts += [event for event in self.session.events[before:] if isinstance(event, Message)]

    def _call(self, item: _Payload, kind: str) -> None:
        self.in_turn = True
        call_id = item.call_id or ""
        arguments = parsed(item.arguments, dict) if isinstance(item.arguments, str) else item.arguments
        if item.name == "write_stdin":
            # Polls a command that is still running: what comes back is that command's result.
            if isinstance(arguments, dict) and (call := self.running.get(str(arguments.get("session_id")))):
                self.polls[call_id] = call
            return
        if item.name == "exec" and isinstance(item.input, str):
            if not self.is_paginated:  # Else each command follows as an item of its own.
                self._script(call_id, item.input)
            return
        if item.name == "request_user_input":
            self.questions[call_id] = arguments
        name = f"{item.namespace or ''}{item.name}" if "mcp" in (item.namespace or "") else item.name
        given = arguments or item.input or item.action
        self.calls[call_id] = self.session.call(call_id, name or kind.removesuffix("_call"), given)

    def _script(self, call_id: str, script: str) -> None:
        """In code mode a call is JavaScript that calls the tools. Its output is taken to be the first command's."""
        literals = [(key, parsed(literal, str) or "") for key, literal in _SCRIPT_ARGUMENT.findall(script)]
        folder = next((text for key, text in literals if key == "workdir"), "")
        for key, text in literals:
            if key == "cmd":
                self.session.call(call_id, "exec_command", {"cmd": text, "workdir": folder})
            elif text.startswith("*** Begin Patch"):
                self.session.call(call_id, "apply_patch", text)

    def _output(self, call_id: str, output: str) -> None:
        session = self.session
        call = session.answered(call_id) or self.polls.pop(call_id, None)
        if call_id in self.questions:
            answers = [answer.removeprefix("user_note: ") for answer in strings_in(output, "answers")]
            session.answers(answers, strings_in(self.questions[call_id], "label"))
            return
        if call is None and self.is_paginated:
            return
        if _REFUSAL.search(output[:100]):
            session.refusal(call)
            return
        header = _HEADER.match(output)
        status, body = (header[0], output[header.end() :]) if header else ("", output)
        if call and (running := _STILL_RUNNING.search(status)):
            self.running[running[1]] = call
        exit_code = _EXIT_CODE.search(status)
        failed = exit_code[1] != "0" if exit_code else output.startswith(_FAILURES)
        if output.startswith('{"output"') and (old := parsed(output, _OldOutput)):
            body, failed = old.output, bool(old.metadata.get("exit_code"))
        if call and call.use.action == "delegate":
            call.row.subagent_session_id = next(iter(strings_in(output, "agent_id")), call.row.subagent_session_id)
            body = body if failed else ""
        session.result(call, f"Exit code {exit_code[1]}\n{body}" if failed and exit_code else body, failed=failed)


class _OldOutput(msgspec.Struct):
    output: str
    metadata: dict[str, Any] = {}


def _as_patch(path: str, change: Any) -> str:
    details = change if isinstance(change, dict) else {}
    sign = "-" if details.get("type") == "delete" else "+"
    whole = "\n".join(sign + line for line in text_of(details.get("content")).splitlines())
    return f"*** Update File: {path}\n{text_of(details.get('unified_diff')) or whole}"
