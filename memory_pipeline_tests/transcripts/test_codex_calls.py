import json
import random

import pytest

from memory_pipeline.transcripts.readers.codex_scripts import calls_in
from memory_pipeline.transcripts.recording.tools import describe
from memory_pipeline_tests.transcripts import samples
from memory_pipeline_tests.transcripts.samples import codex_call, codex_line, codex_output

OUTCOMES = """SELECT argument, failed, text FROM tool_calls c LEFT JOIN messages m ON m.message_id = result_message_id
              ORDER BY c.position"""


def read(reader, *records, **header):
    reader.write("a", [codex_line("session_meta", id="a", cwd=samples.CWD, **header), *records])
    assert reader.run().notes == []


def script(source, *printed, status="completed", between=()):
    blocks = [
        f"Script {status}\nWall time 1 seconds\nOutput:\n",
        *(block if isinstance(block, str) else json.dumps(block) for block in printed),
    ]
    return [
        codex_line("response_item", type="custom_tool_call", name="exec", call_id="s", input=source),
        *between,
        codex_line("response_item", type="custom_tool_call_output", call_id="s", output=[{"text": b} for b in blocks]),
    ]


def item(**fields):
    return codex_line("event_msg", type="item_completed", item=fields)


def test_a_polled_command_keeps_the_cause_that_it_printed_early(reader):
    read(
        reader,
        *codex_call("a", "exec_command", {"cmd": "make"}, codex_output("running with session ID 7", "no linker\n")),
        *codex_call("b", "write_stdin", {"session_id": 7}, "write_stdin failed: stdin is closed"),
        *codex_call("c", "write_stdin", {"session_id": 7}, codex_output("exited with code 2", "")),
        *codex_call("d", "exec_command", {"cmd": "serve"}, codex_output("running with session ID 8", "Listening")),
        *codex_call("e", "write_stdin", {"session_id": 8, "chars": "\x03"}, codex_output("exited with code 130", "")),
        *codex_call("f", "exec_command", {"cmd": "tox"}, codex_output("running with session ID 9", "Error: no env")),
        *codex_call("g", "exec_command", {"cmd": "nox"}, codex_output("running with session ID 10", "")),
        codex_line("event_msg", type="exec_command_end", call_id="g", exit_code=1, aggregated_output="late"),
    )
    assert reader.rows(OUTCOMES) == [
        ("make", True, "Exit code 2\nno linker"),
        ("serve", False, None),
        ("tox", True, "Error: no env"),
        ("nox", True, "Exit code 1\nlate"),
    ]


def test_each_command_of_a_script_gets_its_own_result(reader):
    both = "await Promise.all([tools.exec_command({cmd: 'make a'}), tools.exec_command({cmd: `make b`})])"
    loop = 'const all = ["make c", "make d"]; for (const cmd of all) text((await tools.exec_command({cmd})).output)'
    read(
        reader,
        *script(both, [{"exit_code": 0, "output": ""}, {"session_id": 4, "output": "no disk\n"}]),
        *script("text(await tools.write_stdin({session_id: 4}))", {"exit_code": 1, "output": ""}),
        *script(loop, "failed to sign", "fine"),
        *script('tools.exec_command({cmd: "make e"}); tools.exec_command({cmd: "cat a.py"})', "Error: no e\nx = 1"),
        *script('tools.exec_command({cmd: "make f"})', status="running with cell ID 3"),
        *codex_call("w", "wait", {"cell_id": "3"}, "Script completed\nWall time 1\nOutput:\nfatal: no f"),
    )
    assert reader.rows(OUTCOMES) == [
        ("make a", False, None),
        ("make b", True, "Exit code 1\nno disk"),
        ("make c", True, "failed to sign"),
        ("make d", False, None),
        ("make e", True, "Error: no e\nx = 1"),
        ("cat a.py", False, None),
        ("make f", True, "fatal: no f"),
    ]


@pytest.mark.parametrize("mode", ["legacy", "paginated"])
def test_refusals_in_every_form(reader, mode):
    long = "deploy " + "x" * 200
    wrapped = f'exec_command failed for `{long}`: CreateProcess {{ message: "Rejected(\\"%s\\")" }}'
    read(
        reader,
        *codex_call("a", "exec_command", {"cmd": long}, wrapped % "rejected by user"),
        *codex_call("b", "exec_command", {"cmd": long}, wrapped % "blocked by policy"),
        *codex_call("c", "mcp__db__drop", {}, "Wall time: 0 seconds\nOutput:\nuser cancelled MCP tool call"),
        *script('tools.exec_command({cmd: "rm a"})', "Script error:\nexec command rejected by user", status="failed"),
        item(type="FileChange", id="p", changes={"a.py": {}}, status="declined"),
        *codex_call("d", "exec_command", {"cmd": "cat a"}, codex_output("exited with code 0", "rejected by user")),
        history_mode=mode,
    )
    assert reader.calls("rejected, failed") == [(True, False), (True, True), *[(True, False)] * 3, (False, False)]
    assert reader.column("SELECT count(*) FROM messages WHERE via = 'interrupt'") == [4]


def test_an_mcp_call_has_one_name_in_every_form(reader):
    asked = {"server": "db", "tool": "query", "arguments": {"table": "carts"}}
    error = {"content": [{"type": "text", "text": "no table"}], "isError": True}

    def end(call_id):
        return codex_line(
            "event_msg", type="mcp_tool_call_end", call_id=call_id, invocation=asked, result={"Ok": error}
        )

    call, output = codex_call("a", "query", asked["arguments"], "no table")
    call["payload"]["namespace"] = "mcp__db"
    read(
        reader,
        *(call, end("a"), output),
        *script('await tools.mcp__db__query({table: "carts"})', "no table", between=[end("inner")]),
        item(type="McpToolCall", id="i", status="failed", error={"message": "no table"}, **asked),
    )
    assert reader.column("SELECT DISTINCT tool FROM tool_calls") == ["mcp__db__query"]
    assert reader.rows(OUTCOMES) == [('{"table": "carts"}', True, "no table")] * 3


@pytest.mark.parametrize("tool", ["mcp__db__query", "mcp_db_query", "db_query", "db-query"])
def test_mcp_arguments_are_kept_short_and_without_secrets_or_files(tool):
    given = {"sql": "SELECT " + "price, " * 99, "password": "hunter2-Xk29", "content": "a whole file"}
    argument = describe(tool, given).argument
    assert argument.startswith('{"sql": "SELECT price')
    assert len(argument) < 300
    assert "hunter2" not in argument
    assert "whole file" not in argument


def test_any_script_can_be_read_and_quoted_calls_are_not_calls():
    pieces = [*"{}[]()'\"`\\,:=\n", "tools.exec_command(", "tools.apply_patch(", "cmd", "9", "/*", "\\ud800"]
    chance = random.Random(0)
    for _ in range(500):
        noise = "".join(chance.choices(pieces, k=30))
        assert {name for name, _ in calls_in(noise)} <= {"exec_command", "apply_patch"}
        command = noise.replace("\\ud800", "")
        assert calls_in(f"tools.exec_command({json.dumps({'cmd': command})})") == [("exec_command", {"cmd": command})]
