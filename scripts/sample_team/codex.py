"""Plays a scene as Codex would record it, in the old form (message events) or the new (completed items)."""

import json
import shlex
from collections.abc import Callable

from sample_team.screenplay import Scene, Step


class Codex:
    def __init__(self, scene: Scene, file_text: Callable[[str], str]) -> None:
        self.scene, self.file_text = scene, file_text
        self.is_new = scene.format == "codex-new"
        self.records: list[dict] = []

    def files(self) -> dict[str, list[dict]]:
        scene = self.scene
        name = f"rollout-{scene.now:%Y-%m-%dT%H-%M-%S}-{scene.id}.jsonl"
        version = "0.150.0" if self.is_new else "0.125.0"
        meta = {"id": scene.id, "cwd": scene.cwd, "originator": "codex-tui", "cli_version": version, "source": "cli"}
        self.record("session_meta", meta | {"git": {"branch": scene.branch}})
        for step in scene.steps:
            scene.cite(step, self.play(step))
        return {name: self.records}

    def play(self, step: Step) -> dict:
        """Writes the step's records and returns the one that is its evidence."""
        match step.verb:
            case "injected":
                rules = f"<INSTRUCTIONS>\n{self.file_text('AGENTS.md.sample')}</INSTRUCTIONS>"
                return self.message("user", f"# AGENTS.md instructions for {self.scene.cwd}\n\n{rules}")
            case "user":
                self.message("user", step.text)
                return self.event("user_message", "UserMessage", "text", step.text)
            case "agent":
                self.event("agent_message", "AgentMessage", "Text", step.text)
                return self.message("assistant", step.text)
            case "read":
                return self.shell(f"sed -n '1,200p' {step.text}", self.file_text(step.text), 0)
            case "grep":
                return self.shell(f"rg -l {shlex.quote(step.text)}", step.output, 0 if step.output else 1)
            case "run":
                return self.shell(step.text, step.output, 0)
            case "fail":
                return self.shell(step.text, step.output, 127 if "command not found" in step.output else 2)
            case "edit":
                return self.patch(step.text, *step.output.splitlines())
        raise ValueError(f"Codex has no step named {step.verb}")

    def message(self, role: str, text: str) -> dict:
        block = {"type": "input_text" if role == "user" else "output_text", "text": text}
        return self.record("response_item", {"type": "message", "role": role, "content": [block]})

    def event(self, old_type: str, item_type: str, block_type: str, text: str) -> dict:
        if not self.is_new:
            return self.record("event_msg", {"type": old_type, "message": text})
        item = {"type": item_type, "id": f"item-{len(self.records)}", "content": [{"type": block_type, "text": text}]}
        return self.record("event_msg", {"type": "item_completed", "item": item})

    def shell(self, command: str, output: str, code: int) -> dict:
        arguments = json.dumps({"cmd": command, "workdir": self.scene.cwd})
        result = f"Wall time: 0.4 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return self.tool("function_call", {"name": "exec_command", "arguments": arguments}, result)

    def patch(self, path: str, old: str, new: str) -> dict:
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        result = {"output": f"Success. Updated the following files:\nM {path}\n", "metadata": {"exit_code": 0}}
        return self.tool("custom_tool_call", {"name": "apply_patch", "input": patch}, json.dumps(result))

    def tool(self, kind: str, call: dict, output: str) -> dict:
        call_id = f"call_{self.scene.now:%m%d%H%M%S}"
        self.record("response_item", {"type": kind, "call_id": call_id, **call})
        return self.record("response_item", {"type": f"{kind}_output", "call_id": call_id, "output": output})

    def record(self, kind: str, payload: dict) -> dict:
        self.records.append({"timestamp": self.scene.tick()[1], "type": kind, "payload": payload})
        return self.records[-1]
