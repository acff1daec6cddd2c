"""Codex's tool calls and how each ended, which may be told late, in pieces, twice, or only by a script's output."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from memory_pipeline.transcripts.content import parsed
from memory_pipeline.transcripts.readers.codex_scripts import Printed, calls_in, results_in
from memory_pipeline.transcripts.recording.session import Call, Recording
from memory_pipeline.transcripts.recording.tools import string_in, strings_in, text_of

_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,12})", re.M)
_STILL_RUNNING = re.compile(r"^(?:Process running with session|Script running with cell) ID (\S+)", re.M)
_HEADER = re.compile(
    r"\A(?:Command: (?s:.*?)\n)?(?:Chunk ID|Exit code|Process exited|Wall time|Script \w+)[^\n]*\n"
    r"(?:[^\n]*\n){0,5}?Output:(?:\n|\Z)"
    r"|\A(?:(?:Chunk ID|Wall time): [^\n]*\n){0,2}(?:Process exited with code|Exit code:) -?\d+\n?"
)
_FAILURE = re.compile(r"(?:apply_patch verification|\w+) failed\b|execution error|failed to parse func|tool call error")
# A refusal opens the output, or is the reason that Codex gives after quoting the command.
_REASON = r"""\A(?:\w+ failed\b.*?\bRejected\(\\*"|\[\{"type": ?"text", ?"text": ?"|Error: |err: )?"""
_BY_PERSON = re.compile(
    _REASON + r"(?:(?:exec command |patch )?rejected by user|user (?:rejected|cancelled) MCP tool call)", re.S
)
_BY_RULE = re.compile(
    r"""\w+ failed\b.*?\bRejected\(\\*"|(?:exec command|patch) rejected|rejected by configuration"""
    r"|approval policy is \w+; reject|automatic approval review denied|This action was rejected",
    re.S,
)
_SCRIPT_ERROR = "Script error:"
_ITEM_OF_EVENT = {
    "exec_command_end": "CommandExecution",
    "patch_apply_end": "FileChange",
    "mcp_tool_call_end": "McpToolCall",
}


@dataclass(slots=True, eq=False)
class _Run:
    """A call, with what it has printed so far."""

    call: Call
    output: list[str] = field(default_factory=list)
    is_over: bool = False
    was_stopped: bool = False


@dataclass(slots=True)
class _Script:
    source: str
    runs: list[_Run] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)
    has_failure: bool = False


class _OldOutput(msgspec.Struct):
    output: str
    metadata: dict[str, Any] = {}


class Calls:
    def __init__(self, session: Recording) -> None:
        self.session = session
        self.is_paginated = False
        """Then each call that a script makes follows as an item of its own."""
        self.headless = False
        self._by_id: dict[str, _Run] = {}
        self._awaited: dict[str, list[_Run | _Script]] = {}
        self._processes: dict[str, _Run] = {}
        self._cells: dict[str, _Script] = {}
        self._script = _Script("")
        self._unfinished: dict[_Run, None] = {}
        self._latest_command: _Run | None = None
        self._questions: dict[str, Any] = {}

    def start(self, call_id: str, namespace: str, name: str, arguments: Any) -> None:
        awaited: _Run | _Script | None
        if namespace.startswith("mcp"):
            # An app's tools are named by what follows the app's name, underscore and all.
            name = namespace + name if name.startswith("_") else f"{namespace.removesuffix('__')}__{name}"
        if name == "exec" and isinstance(arguments, str):
            awaited = self._script = _Script(arguments)
            if not self.is_paginated:
                awaited.runs = [run for call in calls_in(arguments) if (run := self._run(*call))]
        elif name == "wait" and isinstance(arguments, dict) and "cell_id" in arguments:
            awaited = self._cells.get(str(arguments["cell_id"]))
        elif (awaited := self._run(name, arguments)) and name != "write_stdin" and call_id != "REDACTED":
            self._by_id[call_id] = awaited
        if name == "request_user_input":
            self._questions[call_id] = arguments
        elif awaited:
            self._awaited.setdefault(call_id, []).append(awaited)

    def output(self, call_id: str, content: Any) -> None:
        """What the model was shown. Where redaction has made ids equal, it answers the oldest call that waits."""
        output = text_of(content)
        self.session.notice(output)
        waiting = self._awaited.get(call_id)
        awaited = waiting.pop(0) if waiting else None
        header = _HEADER.match(output)
        status, body = (header[0], output[header.end() :].lstrip("\n")) if header else ("", output)
        exit_code, running = _EXIT_CODE.search(status), _STILL_RUNNING.search(status)
        if call_id in self._questions:
            answers = [answer.removeprefix("user_note: ") for answer in strings_in(output, "answers")]
            self.session.answers(answers, strings_in(self._questions[call_id], "label"))
        elif isinstance(awaited, _Script):
            blocks = [text_of(block) for block in content] if isinstance(content, list) else []
            awaited.blocks += blocks[1:] if blocks[:1] == [status] else [body]
            if running:
                self._cells[running[1]] = awaited
            else:
                self._script_ended(awaited, failed=output.startswith("Script failed"))
        elif awaited is None or output.startswith("write_stdin failed"):
            return
        elif exit_code or running:
            self._take(awaited, Printed(body, int(exit_code[1]) if exit_code else None, running and running[1]))
        elif output.startswith('{"output"') and (old := parsed(output, _OldOutput)):
            self._end(awaited, old.output, failed=bool(old.metadata.get("exit_code")))
        else:
            self._end(awaited, body, failed=bool(_FAILURE.match(output)) or None)

    def ended(self, item: dict[str, Any]) -> None:
        """Codex's own note of how a call ended: an event in older files, an item in paginated ones."""
        kind, status = _ITEM_OF_EVENT.get(text_of(item.get("type")), item.get("type")), item.get("status")
        call_id = text_of(item.get("call_id") or item.get("id"))
        failed = status == "failed" or item.get("success") is False
        arguments: Any
        if kind == "CommandExecution" and item.get("source") != "unified_exec_interaction":
            name, arguments, output = "exec_command", item, text_of(item.get("aggregated_output"))
        elif kind == "FileChange" and isinstance(changes := item.get("changes"), dict):
            name, output = "apply_patch", text_of(item.get("stderr"))
            arguments = "\n".join(_as_patch(*change) for change in changes.items())
        elif kind == "McpToolCall" and isinstance(asked := item.get("invocation", item), dict):
            name, arguments = f"mcp__{asked.get('server')}__{asked.get('tool')}", asked.get("arguments")
            output = "\n".join(strings_in([item.get("result"), item.get("error")], "text", "Err", "message"))
            failed = failed or _is_mcp_error(item.get("result"))
        else:
            return
        run = self._by_id.get(call_id) or self._scripted(name)
        if run is None and call_id != "REDACTED" and (self.is_paginated or "id" in item or kind == "McpToolCall"):
            run = self._run(name, arguments)
        if run is None:
            return
        if kind == "McpToolCall":
            run.call.row.tool = name[:100]
        run.output.clear()
        if status == "declined":
            self._end(run, output or "rejected by user", failed=True)
            run.call.row.rejected = True
        elif isinstance(exit_code := item.get("exit_code"), int):
            self._take(run, Printed(output, exit_code))
        else:
            self._end(run, output, failed=failed)
        self._script.has_failure |= run.call.row.failed or run.call.row.rejected

    def delegated(self, call_id: str, thread_id: str | None) -> None:
        if (run := self._by_id.get(call_id)) and run.call.use.action == "delegate":
            run.call.row.subagent_session_id = thread_id

    def end_turn(self) -> None:
        """Judges the commands that nobody waited for by what they printed."""
        for run in self._unfinished:
            if not run.is_over and not run.call.row.result_message_id:
                self.session.result(run.call, "".join(run.output), failed=None)
        self._unfinished.clear()

    def _run(self, name: str, arguments: Any) -> _Run | None:
        if name != "write_stdin":
            run = _Run(self.session.call("", name, arguments))
            self._latest_command = run if run.call.use.is_command else self._latest_command
            return run
        # A poll is no call of its own: what comes back belongs to the command that is still running.
        given = arguments if isinstance(arguments, dict) else {}
        polled = self._processes.get(str(given.get("session_id")))
        if polled is None and self._latest_command and self._script.source:  # The script did not print the id.
            polled = self._latest_command
            polled.is_over = polled.call.row.failed
        if polled and "\x03" in text_of(given.get("chars")):
            polled.was_stopped = True
        return polled

    def _scripted(self, name: str) -> _Run | None:
        """The latest script's next call of this tool. Scripts spell a name's dashes as underscores."""
        runs = (run for run in self._script.runs if not run.is_over)
        return next((run for run in runs if run.call.row.tool == name.replace("-", "_")), None)

    def _take(self, run: _Run, printed: Printed) -> None:
        if printed.exit_code is None and printed.session_id is not None:
            self._processes[str(printed.session_id)], self._unfinished[run] = run, None
            run.output.append(printed.output)
        elif printed.exit_code is None or run.was_stopped:
            self._end(run, printed.output, failed=None)
        else:
            run.output.insert(0, f"Exit code {printed.exit_code}\n" if printed.exit_code else "")
            self._end(run, printed.output, failed=printed.exit_code != 0)

    def _end(self, run: _Run, output: str, *, failed: bool | None) -> None:
        if run.is_over:
            return
        run.is_over, call, whole = True, run.call, "".join(run.output) + output
        run.output.clear()
        if failed is not False and _BY_PERSON.match(output):
            self.session.refusal(call, by_person=not self.headless)
            return
        if failed is not False and _BY_RULE.match(output):
            call.row.rejected = failed = True
        if call.use.action == "delegate":
            call.row.subagent_session_id = string_in(output, "agent_id") or call.row.subagent_session_id
            whole = whole if failed else ""
        self.session.result(call, whole, failed=failed)

    def _script_ended(self, script: _Script, *, failed: bool) -> None:
        error = ""
        if failed and script.blocks:
            before, _, error = script.blocks.pop().rpartition(_SCRIPT_ERROR)
            script.blocks += filter(None, [before])
        results = [printed for block in script.blocks for printed in results_in(block)]
        runs = script.runs
        commands = [run for run in runs if run.call.use.is_command]
        with_status = [printed for printed in results if (printed.exit_code, printed.session_id) != (None, None)]
        if with_status:
            pairs = list(zip(commands, with_status, strict=False))
        elif len(results) in (len(runs), len(commands)):
            pairs = list(zip(runs if len(results) == len(runs) else commands, results, strict=True))
        else:
            whole = "\n".join(script.blocks)
            pairs = [(_likeliest(commands, whole), Printed(whole))] if commands and not failed else []
        for run, printed in pairs:
            self._take(run, printed)
        for printed in with_status[len(commands) :] if commands else ():  # The last command was polled in a loop.
            self._take(commands[-1], printed)
        if failed and not script.has_failure:
            if self.is_paginated and (asked := calls_in(script.source)):  # A call that never started has no item.
                runs = list(filter(None, [self._run(*asked[-1])]))
            waiting = [run for run in runs if not run.is_over] or [_Run(self.session.call("", "exec", None))]
            self._end(_likeliest(waiting, error), error.strip(), failed=True)
        script.runs, script.blocks = [], []


def _likeliest(runs: list[_Run], output: str) -> _Run:
    """The call that an output speaks of most. Among equals, the last that does more than look."""
    words = set(re.findall(r"\w{3,}", output[-4000:]))

    def fit(run: _Run) -> tuple[bool, int]:
        row = run.call.row
        named = re.findall(r"\w{3,}", f"{row.tool} {row.tool.replace('_', ' ')} {row.argument}")
        return row.action not in ("read", "search"), len(words.intersection(named))

    return max(reversed(runs), key=fit)


def _is_mcp_error(result: Any) -> bool:
    return isinstance(result, dict) and bool(
        "Err" in result or result.get("isError") or result.get("is_error") or _is_mcp_error(result.get("Ok"))
    )


def _as_patch(path: str, change: Any) -> str:
    details = change if isinstance(change, dict) else {}
    sign = "-" if details.get("type") == "delete" else "+"
    whole = "\n".join(sign + line for line in text_of(details.get("content")).splitlines())
    return f"*** Update File: {path}\n{text_of(details.get('unified_diff')) or whole}"
