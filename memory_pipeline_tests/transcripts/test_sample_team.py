import subprocess
import sys

from memory_pipeline.operations.demo import lay_out
from memory_pipeline_tests.conftest import ROOT
from memory_pipeline_tests.support import git


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_stored_file_is_committed_under_its_real_name(tmp_path):
    repository, sessions = lay_out(tmp_path / "demo")

    stored = {path.as_posix().removesuffix(".sample") for path in contents(ROOT / "data/sample_team/repository")}
    assert set(git(repository, "ls-files").splitlines()) == stored
    assert git(repository, "status", "--porcelain") == ""
    assert "R100\tspoke/billing/pricing.py" in git(repository, "show", "--name-status")
    assert sorted(path.name for path in sessions.iterdir()) == ["lin", "maya", "tomas"]


def test_the_history_is_the_same_whatever_the_users_git_settings(tmp_path, home):
    plain, _ = lay_out(tmp_path / "plain")
    (home / ".gitconfig").write_text("[commit]\ngpgSign = true\n[init]\ndefaultBranch = trunk\n")
    configured, _ = lay_out(tmp_path / "configured")

    assert git(configured, "rev-parse", "main") == git(plain, "rev-parse", "main")


def test_laying_out_again_keeps_the_users_changes(tmp_path):
    repository, _ = lay_out(tmp_path)
    (repository / "AGENTS.md").write_text("Mine\n")

    lay_out(tmp_path)

    assert (repository / "AGENTS.md").read_text() == "Mine\n"


def test_the_committed_transcripts_and_labels_are_what_the_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write_sample_team.py", tmp_path / "data"], check=True)

    for folder in ("sample_team/sessions", "labels/sample-team"):
        assert contents(tmp_path / "data" / folder) == contents(ROOT / "data" / folder)
