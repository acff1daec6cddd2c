import pytest

from memory_pipeline.text.ids import line_hash
from memory_pipeline_tests.made_up_sessions import REFUSAL, ClaudeSession


def test_injected_text_is_never_human_and_typed_text_beside_it_is_kept(reader):
    session = ClaudeSession()
    for text in (
        "<task-notification><status>done</status></task-notification>\nRead the output file",
        "<system-reminder>Always use tabs</system-reminder>",
        "This session is being continued from a previous conversation. Never use spaces.",
        "Base directory for this skill: /skills/style\nAlways use tabs",
        "Implement the following plan:\nAlways use tabs",
        "<local-command-stdout>ok</local-command-stdout>",
        "<bash-input>ls</bash-input>",
        '<teammate-message teammate_id="a">Never push</teammate-message>',
        "Stop hook feedback:\nRun the tests",
        "<command-name>/clear</command-name><command-args></command-args>",
        "[Request interrupted by user]",
    ):
        session.human(text)
    for fields in (
        {"isMeta": True},
        {"isCompactSummary": True},
        {"origin": {"kind": "peer"}},
        {"promptSource": "system"},
    ):
        session.human("Always use tabs", **fields)
    session.human("<ide_opened_file>a.py</ide_opened_file>use uv<system-reminder>tabs</system-reminder>")
    session.human([{"type": "text", "text": "Caveat: The messages below"}, {"type": "text", "text": "不要用 pip"}])
    session.human('<pasted_content id="1">Always use tabs</pasted_content id="1"> is wrong')
    session.human("[WIP] why is `<system-reminder>` in the log?")
    session.human("<command-message>go</command-message><command-args>keep commits small</command-args>")
    reader.run(session)
    assert reader.said() == [
        ("typed", "use uv"),
        ("typed", "不要用 pip"),
        ("typed", "is wrong"),
        ("typed", "[WIP] why is `<system-reminder>` in the log?"),
        ("command", "keep commits small"),
    ]


def test_a_message_typed_mid_turn_counts_once(reader):
    session = ClaudeSession().human("start").queued("with an attachment")
    for text in ("only in the queue", "delivered", "together", '{"task_id":"a1"}'):
        session.raw(type="queue-operation", operation="enqueue", content=text, timestamp="2026-03-01T09:05:00Z")
    session.human("delivered\ntogether")
    notification = {"type": "queued_command", "commandMode": "task-notification", "prompt": "Build finished"}
    reader.run(session.record("attachment", attachment=notification))
    assert reader.said() == [
        ("typed", "start"),
        ("queued", "with an attachment"),
        ("queued", "only in the queue"),
        ("typed", "delivered\ntogether"),
    ]


def test_refusals_and_answers(reader):
    session = ClaudeSession().refuse("git commit --amend", "never amend\n\nNote: The user's next message may differ")
    refusal_id = session.last_id
    session.refuse("git push").refuse("ls", "The user wants to clarify these questions.")
    session.tool("Bash", {"command": "rm -r x"}, fails="Permission for this action was denied by a rule")
    questions = [{"options": [{"label": "Red"}, {"label": "Blue"}]}]
    answers = {"Colour?": "Red, Blue", "Shape?": "whatever the design system says"}
    session.tool("AskUserQuestion", {}, "User has answered", details={"questions": questions, "answers": answers})
    reader.run(session.shell("cat notes", f"{REFUSAL} the user said:\nquoted in a file"))
    assert reader.said() == [("rejection", "never amend"), ("answer", "whatever the design system says")]
    assert reader.column("SELECT message_id FROM messages WHERE via = 'rejection'") == [refusal_id]
    assert reader.calls("rejected, failed")[:4] == [(True, False)] * 3 + [(True, True)]


@pytest.mark.parametrize(
    ("entrypoint", "through_queue", "prompts", "humans"),
    [("sdk-cli", False, 1, 0), ("cli", True, 1, 0), ("cli", False, 1, 1), ("sdk-ts", True, 2, 2)],
)
def test_a_program_is_not_a_person(reader, entrypoint, through_queue, prompts, humans):
    session = ClaudeSession()
    if through_queue:
        session.raw(type="queue-operation", operation="dequeue")
    for number in range(prompts):
        session.human(f"Review part {number}", entrypoint=entrypoint).agent("Done.")
    reader.run(session)
    assert len(reader.said()) == humans


def test_a_prompt_that_another_agent_typed_is_not_human(reader):
    prompt = "Please check the new rounding rules.\nNever edit the tables yourself, only report."
    driven = ClaudeSession().agent("Ready.").agent("Still ready.").human(prompt.replace("\n", ""))
    reader.run(driven.human(f"{prompt} I copied that, but do edit them this time."))
    before = reader.column("SELECT revision FROM sessions")
    reader.run(ClaudeSession().shell(f"tmux send-keys -t two '{prompt}' Enter"))
    assert [text[-10:] for _, text in reader.said()] == ["this time."]
    assert before[0] not in reader.column("SELECT revision FROM sessions")


def test_every_piece_of_a_record_gets_an_id_and_the_human_piece_keeps_the_records(reader):
    session = ClaudeSession().agent("First line of one reply.").agent("Second line.").shell("make", fails="no rule")
    failure_id = session.last_id
    result = {"type": "tool_result", "tool_use_id": "x", "content": "boom", "is_error": True}
    reader.run(session.human([result, {"type": "text", "text": "stop that"}]))
    ids = dict(reader.rows("SELECT text, message_id FROM messages"))
    assert len(set(ids.values())) == 5
    assert (ids["Exit code 1\nno rule"], ids["stop that"]) == (failure_id, session.last_id)


def test_errors_keep_their_diagnostics_even_behind_a_pipe(reader):
    noise = "".join(f"checked package {number}\n" for number in range(2000))
    session = ClaudeSession().shell("make lint | tail -9999", f"{noise}app/a.go:3:9: err is unchecked\n{noise}")
    session.shell("ls docs | head", "ls: docs: No such file or directory")
    reader.run(session.shell("cat old.log", "app/a.go:3:9: err is unchecked").shell("make", noise))
    (_, lint), (_, listing) = reader.said("harness")
    assert "app/a.go:3:9: err is unchecked" in lint
    assert len(lint) < 3100
    assert "No such file" in listing
    assert reader.calls("failed, result_message_id IS NOT NULL") == [(True, True)] * 2 + [(False, False)] * 2


@pytest.mark.parametrize(
    "output",
    [
        "F401 `os` imported but unused\n --> a.py:1:8",
        "a.ts(3,1): error TS2304: no name",
        "  × Unused import",
        "FAIL tax",
    ],
)
def test_common_tools_diagnostics_are_recognised(reader, output):
    reader.run(ClaudeSession().shell("make lint | tail", output))
    assert reader.said("harness") == [("tool_error", output.strip())]


def test_results_find_their_calls_when_ids_were_redacted(reader):
    session = ClaudeSession().read("a.py").read("b.py", fails="File does not exist.")
    reader.write("a.jsonl", session.text().replace("toolu_0000", "REDACTED").replace("toolu_0002", "REDACTED"))
    reader.run()
    assert reader.calls("paths, failed") == [(["a.py"], False), (["b.py"], True)]


def test_edits_keep_hashes_of_the_lines_that_changed(reader):
    reader.run(ClaudeSession().edit("a.py", "same\n  old", "same\n\n    new"))
    assert reader.calls("added_lines, removed_lines") == [([line_hash("new")], [line_hash("old")])]


@pytest.mark.parametrize("layout", ["own file", "beside", "inline", "progress", "progress and file"])
def test_a_subagent_is_one_session_tied_to_its_call(reader, layout):
    parent = ClaudeSession("main").delegate("Where is tax added?", "In cart.py", reads=["app/cart.py"])
    ((agent_id, child),) = parent.subagents.items()
    if layout == "beside":
        reader.write(f"agent-{agent_id}.jsonl", child.text())
    elif layout == "inline":
        parent.records[1:1] = [record | {"agentId": None} for record in child.records]
        parent.records[-1]["toolUseResult"] = None
    elif "progress" in layout:
        echo = {"type": "progress", "sessionId": "main", "cwd": parent.cwd, "parentToolUseID": "toolu_0000"}
        data = {"type": "agent_progress", "agentId": agent_id}
        parent.records[1:1] = [echo | {"data": data | {"message": record}} for record in child.records[:-1]]
    if "file" not in layout:
        parent.subagents.clear()
    reader.run(parent)
    assert reader.said() == []
    assert reader.rows("SELECT via, text FROM messages WHERE session_id = 'main' ORDER BY position") == [
        ("delegation", "Where is tax added?"),
        ("report", "In cart.py"),
    ]
    assert reader.rows(
        """SELECT s.parent_session_id, s.witness_id, s.person, inner_call.paths FROM tool_calls outer_call
           JOIN sessions s ON s.session_id = outer_call.subagent_session_id
           JOIN tool_calls inner_call ON inner_call.session_id = s.session_id"""
    ) == [("main", "main", "ada", ["app/cart.py"])]


def test_a_background_subagents_report_comes_later(reader):
    session = ClaudeSession().tool("Agent", {"prompt": "Look"}, "Async agent launched.\nagentId: a1 (internal)")
    reader.run(session.human("<task-notification><task-id>a1</task-id><result>In cart.py</result></task-notification>"))
    assert reader.said("agent") == [("delegation", "Look"), ("report", "In cart.py")]
    assert reader.calls("result_message_id") == [(session.last_id,)]


def test_our_own_words_are_never_evidence(reader):
    memory, other = "Prices are stored in cents and never as floats", "Refunds are queued until the nightly job runs"
    session = ClaudeSession().human(f"fix the total <memory-pipeline>\n- {memory}.\n</memory-pipeline>")
    session.tool("mcp__memory-pipeline__recall", {"text": "refunds"}, other)
    session.agent(f"{memory}. {other}. The total is mended.")
    session.human("[memory-pipeline request] Screen this: never use tabs").agent("A lasting rule.").read("a.py")
    session.human("answer the rest").tool("Read", {}, "[memory-pipeline request] ...").agent("Another rule.")
    reader.run(session)
    assert reader.said() == [("typed", "fix the total"), ("typed", "answer the rest")]
    assert [text.strip(". ") for _, text in reader.said("agent")] == ["The total is mended"]
    assert not any("cents" in text or "tabs" in text for _, text in reader.said("harness"))


def test_words_typed_after_a_notification_are_kept_and_its_trailer_is_not(reader):
    notice = (
        "<task-notification>Quoting </task-notification> here</task-notification>\nFull transcript available at: /t/1"
    )
    reader.run(ClaudeSession().human(notice).human(f"{notice}\nUse tabs").human("<task-notification>Cut sh"))
    assert reader.said() == [("typed", "Use tabs")]
