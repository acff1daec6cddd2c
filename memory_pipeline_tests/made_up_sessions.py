"""Builds made-up transcripts in Claude Code's own format.

    session = ClaudeSession(person="ada", day=3)
    session.human("Fix the login test").read("app/login.py").shell("make test", fails="1 failed").agent("Fixed.")
    session.save(folder)

Each step returns the session. `last_id` is the id of the record just written: after a tool call, that of its result.
"""

import itertools
import json
import uuid
from datetime import datetime, timedelta
from pathlib import Path

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."
_numbers = itertools.count(1)


class ClaudeSession:
    def __init__(self, session_id=None, *, person="ada", cwd=None, day=0, start=None, branch="main"):
        """It starts at `start`, or `day` days after 2026-03-01. Each record comes ten seconds after the last."""
        self.session_id = session_id or f"session-{next(_numbers):04}"
        self.cwd = str(cwd or f"/home/{person}/shop")
        self.time = start or datetime(2026, 3, 1, 9) + timedelta(days=day)
        self.branch = branch
        self.records = []
        self.subagents = {}
        self.last_id = None
        self._fields = {}

    def human(self, text, **fields):
        return self.record("user", message={"role": "user", "content": text}, **fields)

    def agent(self, text):
        return self._assistant({"type": "text", "text": text})

    def queued(self, text):
        """Typed while the agent was working."""
        self.raw(type="queue-operation", operation="enqueue", content=text, timestamp=self._tick())
        self.raw(type="queue-operation", operation="remove", timestamp=self._tick())
        return self.record("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": text})

    def interrupt(self):
        return self.human([{"type": "text", "text": "[Request interrupted by user]"}])

    def read(self, *paths, fails=None):
        for path in paths:
            self.tool("Read", {"file_path": self._absolute(path)}, "1\tcontent", fails=fails)
        return self

    def search(self, pattern, path="", output="Found 1 file"):
        return self.tool("Grep", {"pattern": pattern, "path": self._absolute(path)}, output)

    def edit(self, path, old="old", new="new", fails=None):
        arguments = {"file_path": self._absolute(path), "old_string": old, "new_string": new}
        return self.tool("Edit", arguments, "The file has been updated.", fails=fails)

    def write(self, path, content):
        return self.tool("Write", {"file_path": self._absolute(path), "content": content}, "File created.")

    def shell(self, command, output="", fails=None):
        """`fails` is what it printed as it failed."""
        return self.tool("Bash", {"command": command}, output, fails=fails and f"Exit code 1\n{fails}")

    def refuse(self, command, feedback=""):
        """The person refuses a shell command."""
        said = f" To tell you how to proceed, the user said:\n{feedback}" if feedback else ""
        return self.tool("Bash", {"command": command}, fails=REFUSAL + said)

    def delegate(self, request, report="Done.", reads=(), title="Explore"):
        """A subagent, with a file of its own, reads `reads` and reports."""
        agent_id = f"a{len(self.subagents) + 1:06}"
        child = ClaudeSession(self.session_id, cwd=self.cwd, start=self.time + timedelta(seconds=10))
        child._fields = {"isSidechain": True, "agentId": agent_id}
        self.subagents[agent_id] = child.human(request).read(*reads).agent(report)
        arguments = {"description": title, "prompt": request, "subagent_type": "Explore"}
        return self.tool("Agent", arguments, [{"type": "text", "text": report}], details={"agentId": agent_id})

    def tool(self, name, arguments, output="", *, fails=None, details=None):
        call_id = f"toolu_{len(self.records):04}"
        self._assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": call_id, "content": fails or output, "is_error": bool(fails)}
        return self.human([result], toolUseResult=details)

    def fork(self, session_id):
        """A new session that starts with a copy of this one's history."""
        fork = ClaudeSession(session_id, cwd=self.cwd, start=self.time + timedelta(hours=1), branch=self.branch)
        fork.records = [record | {"sessionId": session_id} for record in self.records]
        fork.last_id = self.last_id
        return fork

    def record(self, kind, **fields):
        seed = f"{self.session_id} {self._fields.get('agentId')} {len(self.records)}"
        parent, self.last_id = self.last_id, str(uuid.uuid5(uuid.NAMESPACE_OID, seed))
        common = {"type": kind, "uuid": self.last_id, "parentUuid": parent, "timestamp": self._tick()}
        place = {"cwd": self.cwd, "gitBranch": self.branch, "isSidechain": False}
        return self.raw(**common | place | self._fields | fields)

    def raw(self, **record):
        self.records.append({"sessionId": self.session_id} | record)
        return self

    def text(self):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in self.records)

    def save(self, folder):
        """Writes `<folder>/<session>.jsonl`, with any subagents' files, and returns its path."""
        path = Path(folder, f"{self.session_id}.jsonl")
        files = {
            Path(folder, self.session_id, "subagents", f"agent-{key}.jsonl"): s for key, s in self.subagents.items()
        }
        for file, session in {path: self, **files}.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(session.text(), encoding="utf-8")
        return path

    def _assistant(self, block):
        return self.record("assistant", message={"role": "assistant", "content": [block]})

    def _absolute(self, path):
        return path if path.startswith("/") else f"{self.cwd}/{path}".removesuffix("/")

    def _tick(self):
        self.time += timedelta(seconds=10)
        return f"{self.time.isoformat(timespec='milliseconds')}Z"
