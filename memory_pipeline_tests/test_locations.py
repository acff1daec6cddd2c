import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.locations import normalise_remote
from memory_pipeline.project import Project
from memory_pipeline_tests.support import cli, cli_json, git


def state_of(root):
    return Project.locate(str(root)).state


def test_worktrees_and_clones_share_a_state_folder_that_a_later_remote_does_not_move(project, tmp_path, home):
    git(project.root, "worktree", "add", "-q", tmp_path / "tree")
    git(tmp_path, "clone", "-q", project.root, "clone")
    state = state_of(project.root)
    git(project.root, "remote", "add", "origin", "https://example.com/team/shop.git")
    assert state_of(tmp_path / "tree") == state_of(tmp_path / "clone") == state_of(project.root) == state
    assert state.is_relative_to(home)


@pytest.mark.parametrize(
    "url",
    ["git@example.com:Team/shop.git", "https://bo:x@example.com/team/shop/", "ssh://git@example.com:22/team/shop"],
)
def test_a_remote_is_the_same_however_it_is_reached(url):
    assert normalise_remote(url) == "example.com/team/shop"


def test_outside_a_repository(tmp_path):
    with pytest.raises(UserError, match="--repo"):
        Project.locate(str(tmp_path))


def test_settings_are_saved_checked_and_read_as_editors_save_them(project):
    project.create_state()
    project.settings_file.write_bytes(b"\xef\xbb\xbf# mine\r\nmax_cost = 2\r\n\r\n")
    cli(project, "settings", "since", "2026-02-01")
    values = {row["name"]: row["value"] for row in cli_json(project, "settings")}
    assert (values["max_cost"], values["since"]) == (2, "2026-02-01")
    assert "# mine" in project.settings_file.read_text()
    assert "max_cost" in cli(project, "settings", "max_cost", "plenty", expect=1).stderr
    assert cli_json(project, "settings", "max_cost", "--unset")[0]["value"] == 5


def test_a_folder_that_all_users_share_is_not_made_private(project):
    project.state.mkdir()
    project.state.chmod(0o1777)
    assert "shared by all users" in cli(project, "settings", "max_cost", "1", expect=1).stderr
    assert project.state.stat().st_mode & 0o777 == 0o777
