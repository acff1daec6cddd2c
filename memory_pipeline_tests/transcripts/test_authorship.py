import random
import shutil
from datetime import timedelta

import pytest

from memory_pipeline.agents.dispatch import wrapped
from memory_pipeline.store.tables.sessions import Message, Session
from memory_pipeline.store.tables.transcripts import SessionAuthor
from memory_pipeline.transcripts.archive.people import name_people
from memory_pipeline.transcripts.recording.session import AUTHOR_OF, Recording
from memory_pipeline.transcripts.recording.typed_text import split_prompt
from memory_pipeline_tests.made_up_sessions import ClaudeSession

ORDERS = (
    "You are one worker in a nightly batch. Never ask a question, because nobody will read it.\n"
    "Always run the whole test suite before you finish. Do not touch files outside the ticket's folder.\n"
    "Write your findings to the report file. Print the word FINISHED on a line of its own at the end."
)
RULE = "Never use npm here, always pnpm."
TOPICS = ["cart", "tax", "login", "search", "invoice", "refund"]
REFUSED = wrapped("This edit would undo another session's change to the rounding of tax.")


def command(name, arguments):
    return f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>"


@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("# Context from my IDE setup:\nNever use tabs.\n\n## My request:\nWhy?", "Why?"),
        ("# Selected text:\n## My request:\nNever use tabs.\n## My request for Codex:\nWhy?", "Why?"),
        ('<browser-state source="x">\nA page\n</browser-state>\n\n## My request:\nWhy?', "Why?"),
        ("<heartbeat>\n<instructions>Never push.</instructions>\n</heartbeat>", ""),
        ("<wake at='9'>Never push.</wake>", ""),
        ("<plugin_rules>\nNever push.\n</plugin_rules>\nFix it\n<turn-info>3</turn-info>", "Fix it"),
        ("<USER_REQUEST>Fix it</USER_REQUEST>\n<ADDITIONAL_METADATA>x</ADDITIONAL_METADATA>", "Fix it"),
        ("Another Claude session sent a message:\n<agent-message>Hi</agent-message>\nNever escalate.", ""),
        ("Fix it\n&lt;memory-pipeline&gt;\nUse pnpm.\n&lt;/memory-pipeline&gt;", "Fix it"),
        (command("/model", "opus"), ""),
        (command("/rename", "tax work"), ""),
        ("/effort high", ""),
        (command("/review", "never mock the clock"), "never mock the clock"),
        ("/config must never be cached", None),
        ("<rules>Never push.</rules>\nFix the cart", None),
        ("<my-widget></my-widget> does not render", None),
        ('<div class="cart">Total</div>', None),
        ("Never push.\n## My request:\nFix it", None),
    ],
)
def test_what_a_person_typed(prompt, typed):
    found = "".join(piece.text for piece in split_prompt(prompt) if AUTHOR_OF[piece.via] == "human")
    assert found == (prompt if typed is None else typed)


def test_a_scripts_template_is_nobodys_and_a_repeated_rule_is_a_persons(reader):
    scripted = [ClaudeSession().human(f"Take the {topic} ticket.\n{ORDERS}\nFolder: {topic}") for topic in TOPICS]
    reader.run(*scripted, *(ClaudeSession().human(RULE) for _ in range(12)))
    assert reader.said() == [("typed", RULE)] * 12
    assert {via for via, _ in reader.said("harness")} == {"scripted"}


def test_templates_that_share_a_sentence_are_told_apart(reader):
    footer = "The ticket's text is in the folder that the environment names, with all of its attachments."
    reader.run(*(ClaudeSession().human(f"{orders}\n{footer}") for orders in [ORDERS, ORDERS.upper()] * 5))
    assert reader.said() == []


def test_a_preamble_goes_and_the_request_after_it_stays(reader):
    requests = [f"Fix the {topic}." for topic in TOPICS] + [RULE] * 4
    reader.run(*(ClaudeSession().human(f"{ORDERS}\n\n{request}").human("thanks") for request in requests))
    assert [text for _, text in reader.said() if text != "thanks"] == requests


def test_a_persons_favourite_prompt_stays(reader):
    reader.run(*(ClaudeSession().human(ORDERS).agent("Done.").human(f"Now the {topic}") for topic in TOPICS))
    assert reader.said().count(("typed", ORDERS)) == len(TOPICS)


@pytest.mark.parametrize("seed", range(3))
def test_verdicts_on_templates_equal_a_rebuild(reader, another_reader, seed):
    chance = random.Random(seed)
    sessions = [ClaudeSession().human(ORDERS + (f"\nFix the {topic}." if seed else "")) for topic in TOPICS]
    for session in chance.sample(sessions, 4), sessions:
        reader.run(*session)
    assert len(reader.said("harness")) == len(TOPICS)
    sessions.append(sessions[0].fork("fork").human("go on"))
    reader.run(*(session.human("and the docs") for session in chance.sample(sessions, 4)), sessions[-1])
    rebuilt = another_reader()
    rebuilt.run(*sessions)
    assert reader.everything() == rebuilt.everything()
    assert len(reader.said("harness")) == (len(TOPICS) if seed else 0)


def test_a_message_that_is_logged_again_and_again_counts_once(reader):
    session = ClaudeSession().human("start")
    for _ in range(200):
        session.queued(RULE).agent("Working.")
    reader.run(session)
    assert reader.said() == [("typed", "start"), ("queued", RULE)]


@pytest.mark.parametrize(("minutes", "turns"), [((5, 5, 5, 5, 5), 1), ((2, 9, 4, 31, 6), 5)])
def test_a_timers_prompt_counts_once(reader, minutes, turns):
    session = ClaudeSession()
    for pause in minutes:
        session.time += timedelta(minutes=pause)
        session.human("check the build")
    reader.run(session)
    assert len(reader.said()) == turns


def test_bots_are_not_people(reader):
    for name, home in (("ci-helper[bot]", "runner"), ("release-bot", "ada"), ("Talbot", "runner")):
        head = {"type": "session", "format": "memory-pipeline/1", "session_id": name, "person": name}
        reader.write(name, [head | {"cwd": f"/home/{home}/shop"}, {"type": "message", "via": "typed", "text": RULE}])
    reader.run()
    assert reader.rows("SELECT person, author FROM sessions JOIN messages USING (session_id) ORDER BY 1") == [
        ("Talbot", "human"),
        ("ada", "human"),
        ("unknown", "harness"),
    ]


def test_an_agent_that_commits_is_not_a_person():
    times = {"started_at": None, "ended_at": None}
    session = Session(session_id="s", agent="", person="", witness_id="s", transcript="", revision="", **times)
    author = SessionAuthor(session_id="s", transcript="", name="Claude", email="noreply@anthropic.com")
    assert name_people([session], [author]) == {"s": "unknown"}


@pytest.mark.parametrize(
    ("tool", "output", "failed"),
    [
        ("Edit", REFUSED, True),
        ("Edit", f"PreToolUse:Edit hook error: {REFUSED}", True),
        ("exec_command", f"Command blocked by PreToolUse hook: {REFUSED}. Command: git stash", False),
        ("replace", "Tool execution blocked: " + REFUSED.replace("<", "&lt;").replace(">", "&gt;"), True),
        ("Bash", "Exit code 1\nmemory-pipeline stopped this commit.\nIt would undo a change.", True),
    ],
)
def test_the_guards_refusal_is_no_tool_error(tool, output, failed):
    session = Recording("any")
    call = session.call("1", tool, {"command": "git stash"})
    session.result(call, output, failed=failed)
    assert (session.events, call.row.rejected, call.row.failed) == ([call], True, False)


def test_our_words_beside_a_real_error_are_dropped_with_their_echo():
    session = Recording("gemini")
    call = session.call("1", "run_shell_command", {"command": "make"})
    hint = "The tests of this project are run with just & never with make"
    context = f"&lt;memory-pipeline&gt;\n{hint.replace('&', '&amp;')}.\n&lt;/memory-pipeline&gt;"
    session.result(call, f"Error: no rule\n\n<hook_context>{context}</hook_context>", failed=True)
    session.say("reply", hint)
    assert [event.text for event in session.events if isinstance(event, Message)] == ["Error: no rule"]
    assert (call.row.failed, call.row.rejected) == (True, False)


def notification(task, status):
    summary = f'<summary>Background command "Build" {status} with exit code 2</summary>'
    return f"<task-notification>\n<task-id>{task}</task-id>\n<status>{status}</status>\n{summary}\n</task-notification>"


def test_a_background_commands_failure_is_its_own(reader):
    session = ClaudeSession().human("build")
    for task in "abcde":
        session.shell(f"make {task}", f"Command running in background with ID: {task}. Output is being written to: x")
    failure = "<status>failed</status>\n<exit_code>2</exit_code>\n"
    session.human(notification("a", "failed")).human(notification("e", "completed"))
    session.tool("TaskOutput", {"task_id": "b"}, f"{failure}<output>\nNo rule for b\n</output>")
    session.human(notification("b", "failed"))
    session.tool("BashOutput", {"bash_id": "c"}, f"{failure}<stderr>No rule for c</stderr>")
    session.human(notification("d", "failed")).tool("Read", {"file_path": "/tmp/d.output"}, "  1\tNo rule for d")
    reader.run(session)
    failures = "SELECT argument, text FROM tool_calls c LEFT JOIN messages m ON m.message_id = c.result_message_id"
    assert reader.rows(f"{failures} WHERE failed ORDER BY 1") == [
        ("make a", 'Background command "Build" failed with exit code 2'),
        ("make b", "Exit code 2\nNo rule for b"),
        ("make c", "Exit code 2\nNo rule for c"),
        ("make d", "No rule for d"),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_transcript_that_is_cut_and_regrows_loses_nothing(reader, seed):
    chance = random.Random(seed)
    session, steps, kept = ClaudeSession("cut"), [], []
    for _ in range(4):
        written = len(session.records)
        for _ in range(chance.randint(1, 3)):
            steps.append(step := f"step {len(steps)}")
            chance.choice((session.human, session.queued))(step).shell(step, fails=f"no {step}")
        kept += session.records[written:]
        reader.write("cut.jsonl", kept)
        reader.run()
        cut = chance.randrange(len(kept))
        kept = chance.choice((kept[:cut], kept[cut:], []))
    assert [text for _, text in reader.said()] == steps
    assert reader.calls("argument, failed") == [(step, True) for step in steps]
    assert [text for _, text in reader.said("harness")] == [f"Exit code 1\nno {step}" for step in steps]


def test_a_rewritten_transcript_may_use_its_ids_again(reader):
    for day, word in enumerate(("old", "new")):
        reader.run(ClaudeSession("same", day=day).human(word).shell(word, fails=word))
    assert reader.said() == [("typed", "old"), ("typed", "new")]
    results = "SELECT argument, text FROM tool_calls c JOIN messages m ON m.message_id = c.result_message_id"
    assert reader.rows(f"{results} ORDER BY c.position") == [(word, f"Exit code 1\n{word}") for word in ("old", "new")]


def test_a_longer_copy_of_a_rewritten_transcript_loses_nothing(reader):
    reader.run(ClaudeSession("same").human("old"))
    shutil.rmtree(reader.folder)
    rewritten = ClaudeSession("same", day=1).agent("Hello.").human("new")
    rewritten.records[0]["uuid"] = "another"
    reader.write("elsewhere.jsonl", rewritten.text())
    reader.run()
    assert reader.said() == [("typed", "old"), ("typed", "new")]
