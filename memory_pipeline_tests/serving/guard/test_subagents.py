"""Subagents carry their parent's session id, and are told apart by their own."""

import pytest

from memory_pipeline.serving import hook_log
from memory_pipeline.serving.guard import actions
from memory_pipeline_tests.serving.guard.agents import BUGGY, FILE, FIX, FIXED, MORE, Agent, text, worktree
from memory_pipeline_tests.support import cli_json


@pytest.fixture
def parent(shop):
    agent = Agent(shop, "one", "Fix the total, and add a function that counts")
    agent.read()
    return agent


@pytest.fixture
def sibling(shop, parent):
    """A subagent that began before another fixed the bug."""
    agent = Agent(shop, "one", subagent="counter")
    agent.read()
    Agent(shop, "one", subagent="fixer").fix()
    return agent


def test_a_parallel_subagent_cannot_write_over_another_even_after_reading(shop, sibling):
    assert "subagent fixer of session one" in sibling.write(BUGGY + MORE)
    sibling.read()
    assert "Refused" in sibling.write(BUGGY + MORE)
    assert [(row["kind"], row["subagent_id"]) for row in cli_json(shop, "guard", "log")][-2:] == [
        ("refused", "counter"),
        ("edit", "fixer"),
    ]
    actions.allow_undo(shop, [FILE], "The first item is a heading")
    assert sibling.write(BUGGY + MORE) == ""


def test_subagents_edit_other_lines_in_silence(sibling):
    assert sibling.edit('"Item "', '"Article "') == ""


@pytest.mark.parametrize("subagent", [None, "reviewer"])
def test_the_parent_and_later_subagents_carry_on_once_they_have_read(shop, sibling, subagent):
    agent = Agent(shop, "one", subagent=subagent)
    assert "Refused" in agent.write(BUGGY + MORE)
    agent.read()
    assert agent.write(BUGGY + MORE) == ""


def test_only_the_parent_may_discard_a_subagents_work(shop, parent, sibling):
    assert "Refused" in sibling.shell("git stash")
    assert text(shop) == FIXED
    assert parent.shell("git stash") == ""


def test_a_subagents_shell_rewrite_is_caught(sibling):
    assert FIX.strip() in sibling.shell(f"git show HEAD:{FILE} > {FILE}")


def test_subagents_in_their_own_worktrees_are_guarded(shop, sibling):
    assert "Refused" in Agent(worktree(shop, "aside"), "one", subagent="third").write(BUGGY + MORE)


def test_each_subagent_is_told_what_it_has_not_seen(shop, fixer):
    fixer.end()
    for name in ("first", "second"):
        agent = Agent(shop, "one", subagent=name)
        assert "Held once" in agent.edit("label", "caption")
        assert agent.edit("label", "label") == ""


def test_forgetting_a_session_takes_its_subagents_rows(shop, sibling):
    sibling.write(BUGGY)
    hook_log.forget(shop.state, ["one"])
    assert hook_log.connect(shop.state).execute("SELECT 1 FROM views UNION SELECT 1 FROM seen").fetchall() == []
