import subprocess
from unittest.mock import patch

from memory_pipeline.repo.blobs import read_in_turn, stop_kept_gits
from memory_pipeline_tests.support import commit, git


def test_one_git_serves_many_blobs_and_a_missing_one_spoils_no_other(project):
    files = {"empty": b"", "lines": b"one\n\ntwo\n", "large": bytes(range(256)) * 4096}
    commit(project.root, files)
    ids = {name: git(project.root, "rev-parse", f"HEAD:{name}") for name in files}
    root = str(project.root)

    with patch("subprocess.Popen", wraps=subprocess.Popen) as started:
        assert {name: read_in_turn(root, blob) for name, blob in ids.items()} == files
    assert started.call_count == 1

    assert read_in_turn(root, "1" * 40) is None
    assert read_in_turn(root, ids["lines"]) == files["lines"]
    stop_kept_gits()
