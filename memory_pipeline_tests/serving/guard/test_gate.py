import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.serving.guard import actions
from memory_pipeline.settings import save_setting
from memory_pipeline_tests.serving.guard.agents import (
    BUG,
    BUGGY,
    FILE,
    FIX,
    FIXED,
    LONG_AGO,
    MORE,
    Agent,
    text,
    worktree,
)
from memory_pipeline_tests.support import cli, cli_json, commit, git

LABEL, NEW_LABEL = '"Item "', '"Article "'


def test_a_stale_rewrite_is_refused_until_a_reason_is_stated(shop, other, fixer):
    for _ in range(2):
        refusal = other.write(BUGGY + MORE)
        assert all(part in refusal for part in ("Refused", "fixer", "skips the first item", FIX.strip()))
    assert text(shop) == FIXED
    assert f"memory-pipeline guard allow {FILE} --session other --reason" in refusal

    cli(shop, "guard", "allow", FILE, "--reason", "The first item is a header")

    assert other.write(BUGGY + MORE) == ""
    entries = cli_json(shop, "guard", "log")
    assert [entry["kind"] for entry in entries] == ["edit", "reason", "refused", "refused", "edit"]
    assert (entries[1]["session_id"], entries[1]["note"]) == ("other", "The first item is a header")
    assert (entries[4]["lines"], entries[4]["commit_id"]) == ([2], git(shop.root, "rev-parse", "HEAD"))


def test_a_reason_covers_neither_later_changes_nor_other_sessions(shop, other, fixer):
    actions.allow_undo(shop, [FILE], "It was right before", "other")
    assert "Refused" in Agent(shop, "third").write(BUGGY)
    fixer.edit(LABEL, NEW_LABEL)
    assert "Article" in other.write(BUGGY)


def test_bringing_back_a_deleted_line_is_refused(shop, other):
    remover = Agent(shop, "remover")
    remover.edit(BUGGY[BUGGY.index("\n\ndef label") :], "")
    assert "it removed: def label(item):" in other.write(BUGGY + MORE)


def test_an_unseen_change_holds_the_first_edit_once(shop, other, fixer):
    fixer.end()
    held = other.edit(LABEL, NEW_LABEL)
    assert held.startswith("Held once") and "skips the first item" in held
    assert other.edit(LABEL, NEW_LABEL) == ""


def test_carrying_on_from_an_ended_session_takes_a_fresh_read(shop, other, fixer):
    fixer.end()
    assert "Refused" in other.edit(FIX, BUG)
    other.read()
    assert other.edit(FIX, BUG) == ""


def test_a_read_through_the_shell_counts(shop, other, fixer):
    fixer.end()
    other.shell("cd src && sed -n 1,40p cart.py")
    assert other.edit(FIX, BUG) == ""


def test_reading_is_no_licence_against_a_live_session(other, fixer):
    other.read()
    assert "Refused" in other.edit(FIX, BUG)


def test_a_session_may_undo_its_own_work(fixer):
    assert fixer.write(BUGGY) == ""


@pytest.mark.parametrize(
    "layout",
    [
        FIXED.replace("    ", "\t"),
        "\ufeff" + FIXED.replace("\n", "\r\n"),
        FIXED.replace("sum(items)", "sum(\n        items,\n    )"),
        "\n\n\n".join(reversed(FIXED.strip().split("\n\n\n"))) + "\n",
    ],
)
def test_moving_or_reformatting_undoes_nothing(other, fixer, layout):
    assert "Refused" not in other.write(layout)
    assert other.write(layout) == ""


def test_another_copy_of_a_common_line_is_not_that_sessions(shop):
    before = "def a():\n    step()\n    check()\n    return 1\ndef b():\n    walk()\n    return 2\n"
    commit(shop.root, {FILE: before}, date=LONG_AGO)
    Agent(shop, "first").edit("    walk()\n", "    walk()\n    check()\n")
    second = Agent(shop, "second")
    assert "Refused" not in second.edit("    step()\n    check()\n", "    step()\n")
    assert "Refused" in second.edit("    walk()\n    check()\n", "    walk()\n")


def test_an_uncommitted_change_in_another_worktree_is_protected(shop, fixer):
    elsewhere = Agent(worktree(shop, "count"), "elsewhere")
    elsewhere.read()
    assert str(shop.root) in elsewhere.write(BUGGY + MORE)
    assert "Refused" in elsewhere.edit(BUG, "    return round(sum(items[1:]))")
    assert elsewhere.edit(LABEL, NEW_LABEL) == ""
    assert elsewhere.edit(BUG, FIX) == ""


def test_a_change_dropped_in_its_own_worktree_is_not(shop, fixer):
    fixer.write(BUGGY)
    fixer.end()
    assert Agent(worktree(shop, "count"), "elsewhere").write(BUGGY + MORE) == ""


def test_a_teammates_commit_that_this_checkout_is_behind_is_protected(shop):
    behind = Agent(worktree(shop, "count"), "behind")
    behind.read()
    fix = commit(shop.root, {FILE: FIXED}, "Count the first item too", author="Grace")
    refusal = behind.write(BUGGY + MORE)
    assert all(part in refusal for part in ("Refused", fix[:10], "Grace", "Count the first item too", "behind"))


def test_a_logged_change_keeps_its_request_on_a_branch_ahead(shop, other):
    git(shop.root, "switch", "-qc", "fix")
    fixer = Agent(shop, "fixer", "The total skips the first item")
    fixer.fix()
    commit(shop.root, {})
    fixer.end()
    git(shop.root, "switch", "-q", "main")
    assert "skips the first item" in other.write(BUGGY + MORE)
    assert fixer.write(BUGGY + MORE) == ""


def test_a_pulled_commit_may_be_changed_but_not_overwritten_from_an_old_read(shop, other):
    commit(shop.root, {FILE: FIXED}, author="Grace")
    assert "Refused" in other.write(BUGGY + MORE)
    other.read()
    assert other.edit(FIX, "    return sum(item.price for item in items)") == ""


def test_how_long_a_change_is_protected_can_be_set(shop, other):
    Agent(shop, "fixer", minutes_ago=15 * 1440).fix()
    save_setting(shop, "recent_days", 20)
    assert "Refused" in Agent(shop, "third").write(BUGGY)
    save_setting(shop, "recent_days", None)
    assert other.write(BUGGY) == ""


def test_generated_and_binary_files_are_not_guarded(shop):
    for path, content in (("uv.lock", "one\n"), ("api.py", "# Code generated by x\none\n"), ("logo.bin", "\0one")):
        Agent(shop, "first").write(content, path)
        assert "Refused" not in Agent(shop, "second").write(content.replace("one", "two"), path)


def test_a_standing_decision_holds_the_first_edit(shop, other):
    cli(shop, "remember", "Totals stay in integer cents", "--kind", "decision", "--region", "src")
    assert "integer cents" in other.edit(LABEL, NEW_LABEL)
    assert other.edit(LABEL, NEW_LABEL) == ""
    assert other.write("x = 1\n", "elsewhere.py") == ""


def test_others_are_told_once_who_holds_a_file(shop, other, fixer):
    other.read()
    assert "is being edited by session fixer" in other.edit(LABEL, NEW_LABEL)
    assert other.edit(LABEL, NEW_LABEL) == ""
    assert [lease["session_id"] for lease in cli_json(shop, "guard", "leases")] == ["fixer"]
    fixer.end()
    assert actions.live_leases(shop) == []


def test_a_lease_is_renewed_by_activity_and_lapses_without(shop):
    crashed = Agent(shop, "crashed", minutes_ago=50)
    crashed.fix()
    assert actions.live_leases(shop) == []
    crashed.minutes_ago = 25
    crashed.read("README.md")
    assert [lease["path"] for lease in actions.live_leases(shop)] == [FILE]


def test_a_claim_covers_a_folder_and_excludes_other_claims(shop, other):
    claimer = Agent(shop, "claimer", "Move the cart to decimal prices")
    claimer.send("PreToolUse", tool_name="mcp__memory-pipeline__claim", tool_input={})
    other.read()
    assert "claimer" in actions.claim(shop, ["src"], "Switching to Decimal")
    with pytest.raises(UserError, match="Switching to Decimal"):
        actions.claim(shop, ["docs", FILE], "Mine", "other")
    assert "Switching to Decimal" in other.write("x = 1\n", "src/new.py")
    actions.release(shop, "claimer")
    assert "Claimed" in actions.claim(shop, [FILE], "Mine", "other")


def test_an_edit_that_fails_is_not_logged(shop, other):
    other.call("Edit", {"file_path": str(shop.root / FILE), "old_string": BUG, "new_string": FIX}, lambda: None)
    assert actions.newest_entries(shop, ".", 10) == []


def test_overlapping_edits_are_each_logged_as_their_own(shop):
    first, second = Agent(shop, "first"), Agent(shop, "second")
    actions.allow_undo(shop, [FILE], "We work together", "second")

    def both():
        second.edit(LABEL, NEW_LABEL)
        (shop.root / FILE).write_text(text(shop).replace(BUG, FIX))

    first.call("Edit", {"file_path": str(shop.root / FILE), "old_string": BUG, "new_string": FIX}, both)
    edits = {entry["session_id"]: entry["lines"] for entry in actions.newest_entries(shop, ".", 2)}
    assert edits == {"first": [2], "second": [6]}
