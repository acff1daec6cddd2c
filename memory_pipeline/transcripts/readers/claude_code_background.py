"""Ties what Claude Code learns later about a background command to the call that started it."""

import re
from typing import Any

from memory_pipeline.transcripts.recording.session import Call, Recording
from memory_pipeline.transcripts.recording.typed_text import between

_STARTED = re.compile(r"Command [^\n]{0,100}background[^\n]{0,40}ID: ([\w-]+)")
_NOTIFICATION = re.compile(r"<(?:task|bash)-notification>")
_TASK_ID = re.compile(r"<(?:task|shell|bash)-id>([\w-]+)<")
_POLLS = ("TaskOutput", "BashOutput", "BashOutputTool")
_OUTPUT_FILE = re.compile(r"([\w-]{1,40})\.output\b")
_PRINTED = re.compile(r"<(?:output|stdout|stderr)>")
_FRAME = re.compile(r"</?(?:output|stdout|stderr)>|<timestamp>[^<]*</timestamp>|^ *\d+[\t→]", re.M)


class Background:
    def __init__(self) -> None:
        self._started: dict[str, tuple[Recording, Call]] = {}
        self._looking: dict[int, tuple[Call, str]] = {}
        """The calls that ask for a command's output, by their identity."""
        self._explained: set[str] = set()

    def called(self, call: Call, arguments: Any) -> None:
        if self._started and isinstance(arguments, dict):
            named = _OUTPUT_FILE.search(str(arguments.get("file_path") or call.use.argument)[:1000])
            polled = arguments.get("task_id") or arguments.get("bash_id") or arguments.get("shell_id")
            task_id = str(polled) if call.row.tool in _POLLS else named[1] if named else ""
            if task_id in self._started:
                self._looking[id(call)] = call, task_id

    def answered(self, recording: Recording, call: Call, output: str) -> bool:
        """Whether `output` was a background command's, and has been reported as its result."""
        if call.use.is_command and (started := _STARTED.match(output)):
            self._started[started[1]] = recording, call
        if id(call) not in self._looking or output.startswith(("<tool_use_error>", "Exit code")):
            return False
        task_id = self._looking.pop(id(call))[1]
        owner, command = self._started[task_id]
        failed: bool | None = command.row.failed or None
        heading = ""
        if call.row.tool in _POLLS:
            printed = _PRINTED.search(output)
            state = output[: printed.start()] if printed else output
            code, status = between(state, "<exit_code>", "</exit_code>"), between(state, "<status>", "</status>")
            if not status:
                return False
            output = output[len(state) :]
            if status == "failed" or (status == "completed" and code not in ("", "0")):
                failed, heading = True, f"Exit code {code or 1}\n"
            elif status == "completed":
                failed = False
        elif not failed:
            return False
        if task_id not in self._explained and (heading or output.strip()):
            owner.result(command, heading + _FRAME.sub("", output).strip(), failed=failed)
            if failed:
                self._explained.add(task_id)
        return True

    def notified(self, text: str) -> None:
        """The same notification may come through the queue, as an attachment and as a prompt."""
        if not self._started or not text.startswith("<"):
            return
        for notification in _NOTIFICATION.split(text)[1:]:
            task = _TASK_ID.search(notification)
            if task and task[1] in self._started and between(notification, "<status>", "</status>") == "failed":
                owner, command = self._started[task[1]]
                if command.row.result_message_id:
                    command.row.failed = True
                else:
                    owner.result(command, between(notification, "<summary>", "</summary>"), failed=True)
