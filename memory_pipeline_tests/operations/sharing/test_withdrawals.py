import shutil

import pytest

from memory_pipeline_tests.operations.sharing.team import RULE, files_holding

PRIVATE = "Never mention Quillfeather in commit messages, always say the client."


@pytest.fixture
def exported(ada, bo, share):
    """Ada has exported two sessions and Bo one."""
    ada.says("ada-private", PRIVATE, "Also fix the cart.")
    ada.says("ada-public", RULE, day=1)
    bo.says("bo-session", "Always run the linter before you commit.", day=2)
    for person in (ada, bo):
        person.cli("export", share, "--yes")


@pytest.mark.parametrize(
    ("what", "left"),
    [
        (["--session", "ada-priv"], ["ada-public", "bo-session"]),
        (["--person", "Ada"], ["bo-session"]),
        (["--text", "quillfeather"], ["ada-private", "ada-public", "bo-session"]),
    ],
)
def test_forget_reaches_the_export_and_its_readers(exported, ada, bo, share, what, left):
    bo.cli("run", "--sessions", share)
    assert files_holding(bo.project.state, "Quillfeather")
    shutil.rmtree(ada.transcripts)  # Agents delete theirs.
    assert str(share) in ada.cli("forget", *what).stdout
    assert files_holding(share, "Quillfeather") == []
    tombstones = list(share.glob("*.withdrawn"))
    assert tombstones and all(path.read_bytes() == b"" and "ada-" not in path.name for path in tombstones)

    assert "withdrawn from an export" in bo.cli("run", "--sessions", share).stdout
    assert bo.session_ids() == left
    assert files_holding(bo.project.state, "Quillfeather") == []
    assert bo.column("SELECT count(*) FROM messages WHERE text = 'Also fix the cart.'") == ["ada-private" in left]
    written = bo.project.working_warehouse.stat().st_mtime_ns
    assert "Nothing has changed" in bo.cli("run", "--sessions", share).stdout
    assert bo.project.working_warehouse.stat().st_mtime_ns == written


def test_what_was_forgotten_is_not_exported_again(exported, ada, share):
    ada.cli("forget", "--text", "Quillfeather", "--session", "ada-public")
    ada.says("ada-later", "Quillfeather called.", day=3)
    ada.cli("export", share, "--yes")
    assert files_holding(share, "Quillfeather") == files_holding(share, RULE) == []
    assert len(files_holding(share, "[forgotten]")) == 2
    assert "forgotten" in ada.fails("export", share, "--include", "ada-public")

    shutil.rmtree(ada.project.state)
    again = {row["session_id"] for row in ada.json("export", share, "--dry-run")}
    assert again.isdisjoint({"ada-private", "ada-public"})


def test_a_deleted_file_deletes_nothing(exported, bo, share):
    bo.mine(share)
    for file in share.iterdir():
        file.unlink()
    assert bo.mine(share)[0] == []
    assert len(bo.session_ids()) == 3


def test_a_session_whose_file_was_deleted_can_still_be_withdrawn(exported, ada, bo, share):
    bo.mine(share)
    (share / files_holding(share, "Quillfeather")[0]).unlink()
    assert "could not be searched" in ada.cli("forget", "--text", "Quillfeather").stdout
    ada.cli("export", "--leave-out", "ada-private")
    bo.mine(share)
    assert bo.session_ids() == ["ada-public", "bo-session"]


def test_a_restored_file_stays_withdrawn_until_its_owner_includes_it(exported, ada, bo, share, tmp_path):
    shutil.copytree(share, tmp_path / "backup")
    ada.cli("export", "--leave-out", "ada-private")
    bo.mine(share, tmp_path / "backup")
    assert bo.session_ids() == ["ada-public", "bo-session"]
    ada.cli("export", share, "--include", "ada-private", "--yes")
    bo.mine(share, tmp_path / "backup")
    assert len(bo.session_ids()) == 3


def test_withdrawing_leaves_the_owners_own_archive_whole(exported, ada, share):
    ada.mine(ada.transcripts, share)
    ada.cli("export", "--leave-out", "ada-private", "--leave-out", "ada-public")
    ada.mine(ada.transcripts, share)
    assert len(ada.session_ids()) == 3
    shutil.rmtree(ada.transcripts)
    ada.mine(share)
    assert len(ada.session_ids()) == 3


def test_forgetting_a_teammates_session_is_a_local_matter(exported, bo, share):
    before = sorted(share.iterdir())
    bo.mine(share)
    bo.cli("forget", "--person", "Ada")
    assert bo.session_ids() == ["bo-session"] and sorted(share.iterdir()) == before


def test_a_share_that_was_away_is_reached_by_the_next_run(exported, ada, share, tmp_path):
    share.rename(tmp_path / "away")
    assert "is not there" in ada.fails("forget", "--session", "ada-private")
    (tmp_path / "away").rename(share)
    assert "Withdrew 1 session" in ada.mine()[0][0]
    assert files_holding(share, "Quillfeather") == []
