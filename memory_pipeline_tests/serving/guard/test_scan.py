import pytest

from memory_pipeline.serving.guard.scan.silent_reverts import scan
from memory_pipeline_tests.serving.guard.agents import BUG, BUGGY, FILE, FIX, FIXED, MORE
from memory_pipeline_tests.support import cli, cli_json, commit, git, query, run_stages

CHECKED = BUGGY.replace(BUG, f"    assert all(item >= 0 for item in items)\n{BUG}")
SHORTER = BUGGY[: BUGGY.index("\n\ndef label")]


def found(project, *revisions):
    return [(f.commit.id, f.undoes.id, f.file) for f in scan(project.root, revisions or ["HEAD"], 14).findings]


def test_a_stale_rewrite_is_reported_and_can_be_silenced(shop):
    fix = commit(shop.root, {FILE: FIXED}, "Count the first item", author="Grace")
    stale = commit(shop.root, {FILE: BUGGY + MORE, "NOTES.md": "More\n"}, "Add a counter")
    [finding] = cli_json(shop, "guard", "scan", expect=1)
    assert [finding[key] for key in ("commit", "undoes", "file", "lines")] == [stale, fix, FILE, [FIX, BUG]]
    assert fix[:10] in cli(shop, "guard", "scan", "HEAD~1..HEAD", expect=1).stdout
    assert cli_json(shop, "guard", "scan", f"{fix}~1..{fix}") == []
    run_stages(shop, "guard_log")
    assert query(shop, "SELECT commit_id, restored FROM silent_reverts") == [{"commit_id": stale, "restored": [BUG]}]

    cli(shop, "guard", "silence", stale, "--reason", "Agreed with Grace")
    git(shop.root, "add", "-A")
    git(shop.root, "commit", "--amend", "--no-edit")

    assert "1 silenced" in cli(shop, "guard", "scan").stdout
    assert run_stages(shop, "guard_log")["guard_log"].counts["silent_reverts"] == 0


@pytest.mark.parametrize("change", [FIXED, CHECKED, SHORTER, BUGGY.replace("items[1:]", '"items[1:]"')])
@pytest.mark.parametrize("name", [FILE, 'odd "näme" b/x.py'])
def test_fixes_additions_and_deletions_are_all_found(shop, change, name):
    commit(shop.root, {name: BUGGY}, date="2020-01-02T00:00:00Z")
    fix = commit(shop.root, {name: change}, author="Grace")
    stale = commit(shop.root, {name: "import os\n" + BUGGY})
    assert found(shop) == [(stale, fix, name)]


def test_content_that_the_clone_lacks_costs_only_its_own_file(shop):
    fix = commit(shop.root, {FILE: FIXED, "large.json": "[1]\n"}, author="Grace")
    stale = commit(shop.root, {FILE: BUGGY + MORE, "large.json": "[2]\n"})
    blob = git(shop.root, "rev-parse", f"{fix}:large.json")
    (shop.root / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    assert found(shop) == [(stale, fix, FILE)]
    assert run_stages(shop, "guard_log")["guard_log"].counts["silent_reverts"] == 1


def test_history_that_cannot_be_read_does_not_stop_a_run(shop):
    tree = git(shop.root, "rev-parse", f"{commit(shop.root, {FILE: FIXED})}^{{tree}}")
    commit(shop.root, {FILE: FIXED + MORE})
    (shop.root / ".git" / "objects" / tree[:2] / tree[2:]).unlink()
    assert "not scanned" in run_stages(shop, "guard_log")["guard_log"].notes[0]


def test_a_change_is_followed_through_a_rename(shop):
    fix = commit(shop.root, {FILE: FIXED}, author="Grace")
    commit(shop.root, {FILE: None, "basket.py": FIXED})
    assert found(shop, commit(shop.root, {"basket.py": BUGGY + MORE}))[0][1:] == (fix, "basket.py")


@pytest.mark.parametrize(
    ("message", "is_silent"),
    [
        ('Revert "Count the first item"', False),
        ("Add a counter\n\nThis also undoes {fix}.", False),
        ("fix: go back to skipping the first item", False),
        ("Add a counter and restore the logo", True),
        ('Revert "Something else"\n\nThis reverts commit 1234567abc.', True),
    ],
)
def test_a_declared_revert_is_no_finding(shop, message, is_silent):
    fix = commit(shop.root, {FILE: FIXED}, "Count the first item", author="Grace")
    commit(shop.root, {FILE: BUGGY + MORE}, message.format(fix=fix[:8]))
    assert bool(found(shop)) == is_silent


@pytest.mark.parametrize(
    "files",
    [
        {FILE: BUGGY, "src/more.py": MORE},
        {FILE: MORE + BUGGY},
        {FILE: (BUGGY + MORE).replace("    ", "\t").replace('"', "'").replace("\n", "\r\n")},
        {FILE: BUGGY + MORE.replace("len(items)", "len(\n        items,\n    )")},
        {FILE: BUGGY + MORE.replace("items", "articles")},
    ],
)
def test_moved_reformatted_or_reworked_code_is_no_finding(shop, files):
    commit(shop.root, {FILE: BUGGY + MORE}, author="Grace")
    commit(shop.root, files)
    assert found(shop) == []


@pytest.mark.parametrize(("name", "header"), [("yarn.lock", ""), ("api.py", "# @generated\n"), ("out.py", "")])
def test_a_generated_file_is_no_finding(shop, name, header):
    commit(shop.root, {name: header + BUGGY, ".gitattributes": "out.py linguist-generated\n"})
    commit(shop.root, {name: header + FIXED}, author="Grace")
    commit(shop.root, {name: header + BUGGY})
    assert found(shop) == []


def test_an_old_change_is_no_finding(shop):
    commit(shop.root, {FILE: FIXED}, author="Grace", date="2020-02-01T00:00:00Z")
    commit(shop.root, {FILE: BUGGY}, date="2020-02-20T00:00:00Z")
    assert found(shop) == []
    assert len(cli_json(shop, "guard", "scan", "--days", "30", expect=1)) == 1


def test_an_author_iterates_on_one_branch_but_not_across_two(shop):
    commit(shop.root, {FILE: FIXED})
    commit(shop.root, {FILE: BUGGY})
    fix = commit(shop.root, {FILE: FIXED})
    git(shop.root, "switch", "-qc", "count")
    stale = commit(shop.root, {FILE: BUGGY + MORE})
    assert found(shop) == [(stale, fix, FILE)]
    git(shop.root, "switch", "-q", "main")
    git(shop.root, "merge", "--no-ff", "count", "-m", "Merge")
    assert found(shop) == [(stale, fix, FILE)]


@pytest.mark.parametrize("resolution", [FIXED + MORE, BUGGY + MORE, FIXED, "import os\n" + BUGGY + MORE])
def test_a_merge_is_found_if_it_drops_either_side(shop, resolution):
    git(shop.root, "branch", "count")
    fix = commit(shop.root, {FILE: FIXED})
    git(shop.root, "switch", "-q", "count")
    more = commit(shop.root, {FILE: BUGGY + MORE})
    git(shop.root, "merge", "--no-commit", "main")
    merge = commit(shop.root, {FILE: resolution}, f"Merge commit '{fix}'")
    dropped = [side for side, kept in ((fix, FIX + "\n"), (more, MORE)) if kept not in resolution]
    assert found(shop) == [(merge, side, FILE) for side in dropped]


def test_bad_ranges_and_thin_repositories(shop, tmp_path):
    assert "Give a range" in cli(shop, "guard", "scan", "nowhere..HEAD", expect=1).stderr
    cli(shop, "guard", "scan", "--", f"--output={tmp_path}/written", expect=1)
    assert not (tmp_path / "written").exists()
    git(tmp_path, "clone", "-q", "--depth=1", shop.root.as_uri(), "shallow")
    git(tmp_path, "init", "-q", "empty")
    for name in ("shallow", "empty"):
        thin = type(shop)(tmp_path / name, tmp_path / f"{name}-state")
        assert ("shallow" in cli(thin, "guard", "scan").stderr) == (name == "shallow")
        assert run_stages(thin, "guard_log")["guard_log"].counts["silent_reverts"] == 0
