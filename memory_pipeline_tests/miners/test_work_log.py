import pytest

from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import query, run_stages


@pytest.fixture
def log(project, tmp_path):
    def run(session):
        session.save(tmp_path / "sessions")
        run_stages(project, "repository", "sessions", "work_log", sessions=[str(tmp_path / "sessions")])
        (row,) = query(project, "FROM work_log")
        return row

    return run


def started():
    return ClaudeSession(branch="export").human("hi").human("Add a CSV export\nfor invoices").edit("shop/export.py")


def test_it_follows_the_tools_and_not_the_agents_claims(log):
    session = started().shell("pytest | tail", "FAILED tests/test_export.py::test_rows\n1 failed")
    row = log(session.agent("All tests pass, and I have committed the work."))
    assert (row["task"], row["branch"], row["outcome"]) == ("Add a CSV export for invoices", "export", "failing")
    assert row["left_open"] == [
        "`pytest` failed when last run",
        "The agent did not commit its edits to `shop/export.py`",
    ]

    session.edit("shop/rows.py").shell("pytest").shell("git commit -m \"$(cat <<'EOF'\nAdd export\n\nWhy\nEOF\n)\"")
    row = log(session.shell("git push"))
    assert (row["outcome"], row["commits"], row["left_open"]) == ("committed", ["Add export"], [])
    assert row["tried"] == ["`pytest` failed 1 time, then passed"]
    assert row["files_changed"] == ["shop/export.py", "shop/rows.py"]


def test_failed_and_refused_calls_change_nothing(log):
    session = started().edit("shop/other.py", fails="String not found").shell("git commit -m One", fails="hook failed")
    row = log(session.refuse("git commit --no-verify -m One"))
    assert (row["outcome"], row["commits"], row["files_changed"]) == ("interrupted", [], ["shop/export.py"])
    assert "No check ran after the last edit" in row["left_open"]


def test_an_edit_that_was_taken_back_is_something_tried(log):
    row = log(started().shell("git checkout -- shop/export.py"))
    assert (row["outcome"], row["tried"]) == ("no_changes", ["Took back its edits to `shop/export.py`"])


def test_a_subagents_work_is_its_parents(log):
    session = started().delegate("Write the tests.")
    (subagent,) = session.subagents.values()
    subagent.edit("tests/test_export.py")
    assert log(session)["files_changed"] == ["shop/export.py", "tests/test_export.py"]
