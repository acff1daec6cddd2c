"""Plays a scene as Claude Code would record it."""

from collections.abc import Callable

from sample_team.screenplay import Scene, Step, read_steps

_REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)


class ClaudeCode:
    def __init__(self, scene: Scene, file_text: Callable[[str], str], agent_id: str = "") -> None:
        self.scene, self.file_text, self.agent_id = scene, file_text, agent_id
        self.records: list[dict] = []
        self.subagent_files: dict[str, list[dict]] = {}

    def files(self) -> dict[str, list[dict]]:
        for step in self.scene.steps:
            self.scene.cite(step, self.play(step))
        return {f"{self.scene.id}.jsonl": self.records, **self.subagent_files}

    def play(self, step: Step) -> dict:
        """Writes the step's records and returns the one that is its evidence."""
        path = f"{self.scene.cwd}/{step.text}"
        match step.verb:
            case "user" | "injected":
                return self.user(step.text)
            case "interrupt":
                return self.user([{"type": "text", "text": "[Request interrupted by user]"}])
            case "queued":
                queued = {"type": "queued_command", "commandMode": "prompt", "prompt": step.text}
                return self.record("attachment", attachment=queued | {"origin": {"kind": "human"}})
            case "agent":
                return self.assistant({"type": "text", "text": step.text})
            case "read":
                return self.tool("Read", {"file_path": path}, self.file_text(step.text))
            case "missing":
                error = "<tool_use_error>File does not exist.</tool_use_error>"
                return self.tool("Read", {"file_path": path}, error, failed=True)
            case "grep":
                return self.tool("Grep", {"pattern": step.text}, step.output)
            case "edit":
                old, new = step.output.splitlines()
                change = {"file_path": path, "old_string": old, "new_string": new}
                return self.tool("Edit", change, f"The file {path} has been updated.")
            case "run":
                return self.tool("Bash", {"command": step.text}, step.output)
            case "fail":
                code = 127 if "command not found" in step.output else 2
                return self.tool("Bash", {"command": step.text}, f"Exit code {code}\n{step.output}", failed=True)
            case "refused":
                return self.tool("Bash", {"command": step.text}, _REFUSAL + step.output, failed=True)
            case "explore":
                return self.explore(step)
        raise ValueError(f"Claude Code has no step named {step.verb}")

    def explore(self, step: Step) -> dict:
        task = {"subagent_type": "Explore", "description": "Explore the code", "prompt": step.text}
        call_id, request = self.call("Agent", task)
        child = ClaudeCode(self.scene, self.file_text, agent_id=f"a{request['uuid'][:6]}")
        child.user(step.text)
        steps = read_steps(step.output)
        for child_step in steps:
            child.play(child_step)
        self.subagent_files[f"{self.scene.id}/subagents/agent-{child.agent_id}.jsonl"] = child.records
        result = {"type": "tool_result", "tool_use_id": call_id, "content": [{"type": "text", "text": steps[-1].text}]}
        self.user([result])["toolUseResult"] = {"status": "completed", "agentId": child.agent_id}
        return request

    def tool(self, name: str, arguments: dict, output: str, failed: bool = False) -> dict:
        call_id, _ = self.call(name, arguments)
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}])

    def call(self, name: str, arguments: dict) -> tuple[str, dict]:
        call_id = f"toolu_{self.scene.now:%m%d%H%M%S}"
        return call_id, self.assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments})

    def user(self, content: str | list[dict]) -> dict:
        return self.record("user", message={"role": "user", "content": content})

    def assistant(self, block: dict) -> dict:
        message = {"id": f"msg_{self.scene.now:%m%d%H%M%S}", "role": "assistant", "content": [block]}
        return self.record("assistant", message=message)

    def record(self, kind: str, **fields: dict) -> dict:
        record_id, timestamp = self.scene.tick()
        record = {
            "type": kind,
            "uuid": record_id,
            "parentUuid": self.records[-1]["uuid"] if self.records else None,
            "sessionId": self.scene.id,
            "timestamp": timestamp,
            "cwd": self.scene.cwd,
            "gitBranch": self.scene.branch,
            "version": "2.1.199",
            "isSidechain": bool(self.agent_id),
            **({"agentId": self.agent_id} if self.agent_id else {}),
            **fields,
        }
        self.records.append(record)
        return record
