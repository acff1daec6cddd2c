import json

import pytest

from memory_pipeline.memories.instructions.block import BEGIN, END
from memory_pipeline.operations.sharing.allow_list import allowed
from memory_pipeline.repo.tree import tracked_tree
from memory_pipeline.store.tables.sessions import Message
from memory_pipeline.transcripts.recording.session import Recording
from memory_pipeline_tests.transcripts import samples
from memory_pipeline_tests.transcripts.samples import codex_call, codex_line, codex_output

FETCH = "gh api repos/a/shop/pulls/7/comments"
POINT = "Round after tax\nRounding `Vec<i>` first loses a cent."
BODY = (
    "**<sub><sub>![P2 Badge](https://example.com/p2)</sub></sub>  Round after tax**\n\n"
    "Rounding `Vec<i>` first loses a cent.\n```suggestion\nx\n```\n<details>More</details>\n\nUseful? React with 👍"
)
COMMENT = {"path": "app/cart.py", "user": {"login": "lint[bot]"}, "body": BODY}
THREAD = {"isResolved": False, "comments": {"nodes": [{"body": BODY}, {"body": "That is so by design, see the docs."}]}}
MEMORY = "/home/ada/.claude/projects/shop/memory/"


def record(*calls, failed=False):
    session = Recording("acme", "s")
    for number, (tool, arguments, output) in enumerate(calls):
        session.record(f"r{number}")
        session.result(session.call("c", tool, arguments), output, failed=failed)
    return session


def said(session, via):
    return [event.text for event in session.events if isinstance(event, Message) and event.via == via]


def shell(command, output):
    return "Bash", {"command": command}, output


@pytest.mark.parametrize(
    "call",
    [
        shell(FETCH, json.dumps([COMMENT])),
        shell(FETCH, json.dumps([COMMENT, COMMENT])[:-30]),
        shell("gh api graphql -f query='{reviewThreads}'", json.dumps(THREAD)),
        shell(f"{FETCH} --jq '.[].body'", f"{BODY}\n{BODY}"),
        shell(f"{FETCH} --jq '.[] | .path, .body'", f"---\nfile: app/cart.py\n{POINT}\n---\n"),
        shell("gh pr view 7 --comments", f"author:\tbo\nstatus:\tcommented\n--\n{POINT}\n--\n"),
        shell("glab api projects/1/merge_requests/7/notes", json.dumps([{"body": POINT}])),
        ("mcp__github__pull_request_read", {"method": "get_review_comments"}, json.dumps([COMMENT])),
    ],
)
def test_a_comment_is_kept_once_however_it_is_fetched(call):
    assert said(record(call, call), "review") == [POINT]


def test_replies_triggers_and_summaries_are_no_comments():
    mine = "The total is now computed in cents."
    others = [
        {"body": mine},
        {"body": "@lint review this once more, if you would"},
        COMMENT | {"path": None, "body": POINT},
    ]
    fetch = shell("gh pr view 7 --json comments", json.dumps({"body": POINT, "comments": others}))
    assert said(record(shell(f"gh pr comment 7 --body '{mine}'", ""), fetch), "review") == []


def test_comments_are_limited_and_redacted():
    key = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    many = [{"body": f"Line {number} leaks {key} " + "and more " * 99} for number in range(250)]
    kept = said(record(shell(FETCH, json.dumps(many))), "review")
    assert len(kept) == 200
    assert all(len(text) <= 600 and key not in text for text in kept)


@pytest.mark.parametrize(
    ("tool", "arguments", "kept"),
    [
        (
            "Write",
            {"path": MEMORY + "a.md", "content": "---\nname: a\ndescription: Tax\n---\nUse cents"},
            ["Tax\nUse cents"],
        ),
        ("Write", {"path": MEMORY + "MEMORY.md", "content": "# Index\n- [Tax](a.md) — cents"}, []),
        ("Edit", {"path": "AGENTS.md", "old_string": "Old", "new_string": "Old\nUse cents"}, ["Use cents"]),
        ("Write", {"path": "CLAUDE.md", "content": f"Use cents\n{BEGIN}\n- Ours\n{END}"}, ["Use cents"]),
        ("Write", {"path": "CLAUDE.md", "content": "A long file\n" * 200}, []),
        ("Write", {"path": "README.md", "content": "Use cents"}, []),
        ("apply_patch", "*** Update File: a.py\n+x\n*** Update File: AGENTS.md\n Old\n+Use cents", ["Use cents"]),
        ("save_memory", {"fact": "Use cents"}, ["Use cents"]),
        ("mcp__serena__write_memory", {"content": "Use cents"}, ["Use cents"]),
    ],
)
def test_a_note_is_what_a_successful_edit_added(tool, arguments, kept):
    assert said(record((tool, arguments, "ok")), "note") == kept
    assert said(record((tool, arguments, "no"), failed=True), "note") == []


def test_a_ci_log_keeps_its_cause():
    cause = "app/cart.go:3:1: total is unused"
    lines = [*["setting up"] * 300, "##[group]Run lint", f"##[error]{cause}", *["cleaning up"] * 300]
    log = "\n".join(f"lint\tRun lint\t2026-03-01T09:00:00.1234567Z {line}" for line in lines)
    assert said(record(shell("gh run view 1 --log-failed", log)), "tool_error") == [f"Run lint\n{cause}"]


def test_they_take_no_records_id_and_are_never_exported(project):
    session = record(("save_memory", {"fact": "Use cents"}, "ok"), shell(FETCH, json.dumps(COMMENT)))
    assert session.say("reply", "Done").message_id == "r1"
    events = [getattr(event, "row", event) for event in session.events]
    assert [event.via for event in events if isinstance(event, Message)] == ["note", "review", "reply"]
    assert [event.via for event in allowed(events, tracked_tree(project.root)) if isinstance(event, Message)] == [
        "reply"
    ]


def test_a_fork_counts_a_comment_once(reader):
    call = codex_call("1", "exec_command", {"cmd": FETCH}, codex_output("exited with code 0", json.dumps(COMMENT)))
    for name in "ab":
        reader.write(
            name, [codex_line("session_meta", id=name, cwd=samples.CWD), *samples.codex_turn("t", "Fix it"), *call]
        )
    reader.run()
    assert reader.column("SELECT text FROM messages WHERE via = 'review'") == [POINT]
