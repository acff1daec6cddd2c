import sys

import pytest

from memory_pipeline.agents.setup import git_install
from memory_pipeline.serving.guard import actions
from memory_pipeline_tests.serving.guard.agents import BUGGY, FILE, FIXED, MORE, Agent
from memory_pipeline_tests.support import cli, cli_json, commit, git


@pytest.fixture
def guarded(shop):
    cli(shop, "install", "git")
    return shop


def committing(agent, message="Work", paths="-A"):
    """Why the commit was stopped; empty if it was made."""
    agent.shell(f"git add {paths} && git commit -qm '{message}'")
    return agent.ran.stderr if agent.ran.returncode else ""


def test_a_commit_may_not_sweep_in_a_live_sessions_work(guarded, other, fixer):
    other.write("Counting\n", "NOTES.md")
    assert "sweeps in" in committing(other)
    git(guarded.root, "restore", "--staged", FILE)
    assert committing(other, paths="NOTES.md") == ""
    fixer.end()
    assert committing(other) == ""


def test_a_person_may_commit_one_sessions_work_but_not_two_at_once(guarded, other, fixer):
    other.write("Counting\n", "NOTES.md")
    with pytest.raises(AssertionError, match="several live sessions"):
        commit(guarded.root, {})
    git(guarded.root, "commit", "-m", "Fix", FILE)


def test_a_commit_stays_within_its_claims(guarded, fixer):
    actions.claim(guarded, ["src"], "Fix the total", "fixer")
    fixer.write("Fixed\n", "NOTES.md")
    assert "NOTES.md" in committing(fixer)
    actions.allow_undo(guarded, ["NOTES.md"], "The note belongs with it")
    assert committing(fixer) == ""


def test_a_commit_may_not_silently_undo_a_logged_change(guarded, other, fixer):
    assert committing(fixer) == ""
    (guarded.root / FILE).write_text(BUGGY + MORE)
    assert "skips the first item" in committing(other, "Add count")
    assert committing(other, "Add count, and revert the change to total") == ""


def test_a_commit_may_not_silently_revert_a_teammates(guarded, other):
    fix = commit(guarded.root, {FILE: FIXED}, "Count the first item", author="Grace")
    (guarded.root / FILE).write_text(BUGGY + MORE)
    assert fix[:10] in committing(other, "Add count")
    assert committing(other, f"Add count\n\nReverts {fix[:10]}") == ""


def test_an_author_may_iterate(guarded):
    commit(guarded.root, {FILE: FIXED})
    first, second = Agent(guarded, "first"), Agent(guarded, "second")
    first.read()
    first.write(BUGGY + MORE)
    assert committing(first) == ""
    first.end()
    second.read()
    second.write(BUGGY)
    assert committing(second) == ""


@pytest.mark.parametrize("hooks_path", [None, ".githooks"])
@pytest.mark.parametrize(
    "script",
    ['#!/bin/sh -e\nbasename "$0" > ran\nexit 0\n', f"#!{sys.executable}\nopen('ran', 'w').write('pre-commit')\n"],
)
def test_existing_hooks_still_run_and_come_back_byte_for_byte(shop, hooks_path, script):
    folder = shop.root / (hooks_path or ".git/hooks")
    folder.mkdir(exist_ok=True)
    if hooks_path:
        git(shop.root, "config", "core.hooksPath", hooks_path)
    (folder / "pre-commit").write_text(script)
    (folder / "pre-commit").chmod(0o755)
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    git_install.install(shop, ["true"], dry_run=True)
    assert not git_install.installed(shop)

    # A hook that has stopped working must not stop commits.
    for command in (["true"], ["false"], ["false"]):
        git_install.install(shop, command)
    commit(shop.root, {"a.txt": "a\n"})

    assert git_install.installed_commands(shop) == {"pre-commit": ["false"], "commit-msg": ["false"]}
    assert (shop.root / "ran").read_text().strip() == "pre-commit"
    git_install.uninstall(shop)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


def test_the_drill_fails_with_nothing_installed(shop):
    assert "No hooks are installed" in cli(shop, "guard", "drill", expect=1).stderr


def test_the_drill_is_caught_by_each_installation_and_leaves_no_trace(guarded):
    for agent in ("claude-code", "codex", "gemini", "cursor"):
        cli(guarded, "install", agent)
    status = git(guarded.root, "status", "--porcelain")
    results = cli_json(guarded, "guard", "drill")
    assert {row["hooks"]: row["caught"] for row in results} == dict.fromkeys(
        ("claude-code", "codex", "gemini", "cursor", "git"), True
    )
    assert cli_json(guarded, "guard", "log") == []
    assert git(guarded.root, "status", "--porcelain") == status


def test_the_drill_fails_when_edits_are_not_hooked(shop):
    cli(shop, "install", "claude-code")
    settings = next((shop.root / ".claude").glob("settings*.json"))
    settings.write_text(settings.read_text().replace('"PreToolUse"', '"Notification"'))
    assert "NOT caught" in cli(shop, "guard", "drill", expect=1).stdout


def test_lost_uncommitted_work_stops_a_commit_unless_its_own_session_dropped_it(guarded, other, fixer):
    (guarded.root / FILE).write_text(BUGGY + MORE)
    assert "silently undoes" in committing(other)
    fixer.shell("git reset --hard")
    (guarded.root / FILE).write_text(BUGGY + MORE)
    assert committing(other) == ""
