"""Speaks each agent's hook protocol to the real `memory-pipeline-hook`."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

from memory_pipeline.serving import hook_log

HOOK = str(Path(sysconfig.get_path("scripts"), "memory-pipeline-hook"))
AGENTS = ("claude-code", "codex", "gemini", "cursor")
_NAMES = {
    "start": ("SessionStart", "SessionStart", "SessionStart", "sessionStart"),
    "prompt": ("UserPromptSubmit", "UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt"),
    "before": ("PreToolUse", "PreToolUse", "BeforeTool", "preToolUse"),
    "after": ("PostToolUse", "PostToolUse", "AfterTool", "postToolUse"),
    "failed": ("PostToolUseFailure", "PostToolUse", "AfterTool", "postToolUseFailure"),
    "end": ("SessionEnd", "SessionEnd", "SessionEnd", "sessionEnd"),
    "write": ("Write", "apply_patch", "write_file", "Write"),
    "shell": ("Bash", "Bash", "run_shell_command", "Shell"),
}


def run_hook(project, stdin, *arguments):
    """What the hook prints. Whatever it is given, it must exit 0 and keep off standard error."""
    done = subprocess.run([HOOK, *arguments], input=stdin, env=os.environ | project.environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def faults(project):
    return [detail for _, _, detail in hook_log.faults(hook_log.connect(project.state))]


class Agent:
    """Each step gives the text that reaches the agent's context."""

    def __init__(self, project, name="claude-code", session="one", **fields):
        self.project, self.name = project, name
        if name == "cursor":
            self.fields = {"conversation_id": session, "workspace_roots": [str(project.root)], "cursor_version": "3"}
        else:
            self.fields = {"session_id": session, "cwd": str(project.root)}
        self.fields |= {"transcript_path": None} | fields

    def word_for(self, step):
        return _NAMES[step][AGENTS.index(self.name)]

    def send(self, step, **fields):
        payload = self.fields | {"hook_event_name": self.word_for(step)} | fields
        output = run_hook(self.project, json.dumps(payload).encode(), self.name)
        assert not faults(self.project)
        assert '"allow"' not in output
        return json.loads(output) if output else {}

    def context(self, step, **fields):
        if not (reply := self.send(step, **fields)):
            return ""
        if self.name == "cursor":
            assert step in ("start", "after", "failed")
            text = reply.pop("additional_context")
        else:
            assert (self.name, step) != ("gemini", "before")
            specific = reply.pop("hookSpecificOutput")
            text = specific.pop("additionalContext")
            assert specific == {"hookEventName": self.word_for(step)}
        assert not reply
        assert text.startswith("<memory-pipeline>\n") and text.endswith("\n</memory-pipeline>")
        return text

    def start(self, source="startup"):
        return self.context("start", source=source)

    def prompt(self, text):
        return self.context("prompt", prompt=text)

    def write_call(self, path, content):
        arguments = {"file_path": str(self.project.root / path), "content": content}
        if self.name == "codex":
            lines = "".join(f"+{line}\n" for line in content.splitlines())
            arguments = {"command": f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"}
        return {"tool_name": self.word_for("write"), "tool_input": arguments}

    def write(self, path, content="text\n"):
        before = self.context("before", **self.write_call(path, content))
        (self.project.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.project.root / path).write_text(content)
        return before + self.context("after", **self.write_call(path, content))

    def run(self, command, output="", *, fails=False):
        results = {
            "claude-code": {"error": f"Exit code 1\n{output}"} if fails else {"tool_response": {"stdout": output}},
            "codex": {"tool_response": output},
            "gemini": {"tool_response": {"llmContent": f"Output: {output}\nExit Code: {int(fails)}"}},
            "cursor": {"error_message": output} if fails else {"tool_output": json.dumps({"output": output})},
        }
        call = {"tool_name": self.word_for("shell"), "tool_input": {"command": command}}
        return self.context("failed" if fails else "after", **call, **results[self.name])
