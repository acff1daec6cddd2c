"""Simulated agents, which put Claude Code's events to the guard and then act on real files."""

import os
import subprocess
import time

from memory_pipeline.agents.protocols import read_event
from memory_pipeline.project import Project
from memory_pipeline.serving.guard import hooks
from memory_pipeline.serving.hook_events import HookReply
from memory_pipeline_tests.support import git

FILE = "src/cart.py"
BUG, FIX = "    return sum(items[1:])", "    return sum(items)"
BUGGY = f'def total(items):\n{BUG}\n\n\ndef label(item):\n    return "Item " + item.name\n'
FIXED = BUGGY.replace(BUG, FIX)
MORE = "\n\ndef count(items):\n    return len(items)\n"
LONG_AGO = "2020-01-01T00:00:00Z"
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Ada"), ("EMAIL", "ada@example.com"))
}


class Agent:
    """Each action returns what the guard said, and is carried out unless it was denied."""

    def __init__(self, project, name, request="", minutes_ago=0, subagent=None):
        self.project, self.name, self.minutes_ago = project, name, minutes_ago
        self.subagent = subagent
        if request:
            self.send("UserPromptSubmit", prompt=request)

    def send(self, name, **fields):
        payload = {"hook_event_name": name, "session_id": self.name, "cwd": str(self.project.root), **fields}
        event = read_event("claude-code", payload | ({"agent_id": self.subagent} if self.subagent else {}))
        event.state = str(self.project.state)
        return hooks.handle(event, time.time() - 60 * self.minutes_ago) or HookReply()

    def call(self, tool, arguments, act):
        if denial := self.send("PreToolUse", tool_name=tool, tool_input=arguments).denial:
            return denial
        act()
        return self.send("PostToolUse", tool_name=tool, tool_input=arguments).context

    def read(self, path=FILE):
        return self.call("Read", {"file_path": str(self.project.root / path)}, lambda: None)

    def write(self, content, path=FILE):
        file = self.project.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        return self.call(
            "Write", {"file_path": str(file), "content": content}, lambda: file.write_bytes(content.encode())
        )

    def edit(self, old, new, path=FILE):
        file = self.project.root / path
        arguments = {"file_path": str(file), "old_string": old, "new_string": new}
        return self.call(
            "Edit", arguments, lambda: file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))
        )

    def shell(self, command):
        def run():
            environment = os.environ | IDENTITY | self.project.environment
            self.ran = subprocess.run(
                command, shell=True, cwd=self.project.root, env=environment, capture_output=True, text=True
            )

        return self.call("Bash", {"command": command}, run)

    def fix(self):
        self.read()
        assert self.edit(BUG, FIX) == ""

    def end(self):
        self.send("SessionEnd")


def worktree(project, branch):
    root = project.root.parent / branch
    git(project.root, "worktree", "add", "-q", "-b", branch, root)
    return Project(root, project.state)


def text(project, path=FILE):
    return (project.root / path).read_text(encoding="utf-8")
