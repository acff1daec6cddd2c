import json
import shutil

import pytest

from memory_pipeline_tests.operations.sharing.team import RULE, files_holding
from memory_pipeline_tests.support import commit, git
from memory_pipeline_tests.transcripts import samples

FILES = {"app/cart.py": "", "app/tax.py": "", "app/web/page.py": ""}


def fate(ada, share, session_id):
    ada.says("surely-ours", "Hello", day=100)
    ada.mine()
    if session_id in [row["session_id"] for row in ada.json("export", share, "--yes")]:
        return "exported"
    return "mined" if session_id in ada.session_ids() else "ignored"


def set_remotes(root, origin, upstream=None):
    git(root, "remote", "set-url", "origin", f"git@example.com:{origin}.git")
    if upstream:
        git(root, "remote", "add", "upstream", f"https://example.com/{upstream}")


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["acme/shop"], ["acme/shop"], "exported"),
        (["ada/shop", "acme/shop"], ["acme/shop"], "exported"),
        (["acme/shop"], ["ada/shop", "acme/shop"], "exported"),
        (["ada/shop", "acme/shop"], ["bo/shop", "acme/shop"], "mined"),
        (["oss/starter"], ["client/site", "oss/starter"], "mined"),
        (["one/site", "oss/starter"], ["two/site", "oss/starter"], "ignored"),
    ],
)
def test_another_clone_counts_by_its_remotes(ada, bo, share, ours, theirs, expected):
    set_remotes(ada.project.root, *ours)
    set_remotes(bo.project.root, *theirs)
    ada.says("other-clone", RULE, cwd=bo.project.root)
    assert fate(ada, share, "other-clone") == expected


@pytest.mark.parametrize(
    ("day", "reads", "expected"),
    [
        (0, [], "exported"),
        (0, ["app/cart.py", "app/removed.py", "build/out.js"], "exported"),
        (0, ["README.md", "src/index.ts"], "mined"),
        (-4000, [], "mined"),
        (0, ["src/index.ts"], "ignored"),
    ],
)
def test_a_session_older_than_the_clone_in_its_folder(ada, share, day, reads, expected):
    commit(ada.project.root, {"app/removed.py": "", ".gitignore": "build/\n"})
    commit(ada.project.root, {"app/removed.py": None})
    ada.session("earlier", day=day).human(RULE).read(*reads).save(ada.transcripts)
    assert fate(ada, share, "earlier") == expected


def test_a_session_with_no_evidence_is_doubted_if_another_project_had_the_folder_after_it(ada, share):
    ada.says("just-talk", RULE)
    ada.session("foreign", day=1).read("src/index.ts").save(ada.transcripts)
    assert fate(ada, share, "just-talk") == "mined"


@pytest.mark.parametrize(
    ("remote", "has_commit", "expected"),
    [("acme/shop", False, "exported"), ("acme/old-name", True, "mined"), ("client/site", False, "ignored")],
)
def test_a_recorded_remote_outweighs_the_folder(ada, share, remote, has_commit, expected):
    root = ada.project.root
    set_remotes(root, "acme/shop")
    sample = samples.codex(str(root))
    records = [json.loads(line) for line in sample.splitlines()] if isinstance(sample, str) else sample
    head = git(root, "rev-parse", "HEAD") if has_commit else "1" * 40
    records[0]["payload"]["git"] = {"repository_url": f"https://example.com/{remote}", "commit_hash": head}
    folder = ada.home / ".codex" / "sessions"
    folder.mkdir(parents=True)
    (folder / "rollout.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert fate(ada, share, "codex-1") == expected


@pytest.mark.parametrize(("folder", "expected"), [("shop-fix", "mined"), ("workshops", "ignored")])
def test_a_name_counts_only_as_a_whole_word(ada, share, folder, expected):
    session = ada.session("gone", cwd=f"/gone/{folder}").read("app/cart.py", "app/web/page.py", "app/loans.py")
    session.save(ada.transcripts)
    assert fate(ada, share, "gone") == expected


def test_a_likely_session_leaves_only_once_confirmed(ada, share):
    commit(ada.project.root, FILES)
    old = ada.home / "prototype"
    ada.session("renamed-1", cwd=old).human(RULE).read(*FILES).save(ada.transcripts)
    [note] = ada.mine()[1]["sessions"].notes
    assert str(old) in note and "export --confirm" in note
    assert str(old) in ada.cli("export", share, "--yes").stderr and not files_holding(share, RULE)
    assert [row["unconfirmed"] for row in ada.json("export", "--list")] == [str(old)]
    assert "No session awaits" in ada.fails("export", "--confirm", ada.home / "other")
    ada.cli("export", "--confirm", old, "--dry-run")
    assert ada.json("export", share, "--yes") == []
    ada.cli("export", "--confirm", old)
    ada.session("next-user", cwd=old, day=1).human("Later").read(*FILES).save(ada.transcripts)
    assert [row["session_id"] for row in ada.json("export", share, "--yes")] == ["renamed-1"]


def test_a_stored_session_goes_when_contradicted_and_stays_when_merely_unproven(ada, member, share):
    deleted, client = member("Deleted"), member("Client")
    ada.says("ours", RULE)
    sessions = [
        ada.says("rightful", RULE, cwd=deleted.project.root, day=1),
        ada.says("stranger", RULE, "Never use floats for money.", cwd=client.project.root, day=2),
    ]
    ada.mine(stages=())
    ada.cli("export", share, "--yes")
    shutil.rmtree(deleted.home)
    set_remotes(ada.project.root, "one/site", "oss/starter")
    set_remotes(client.project.root, "two/portal", "oss/starter")
    for session in sessions:
        session.agent("More.").save(ada.transcripts)
    output = ada.cli("run").stdout
    assert "stranger" in output and "rightful" in output
    assert ada.session_ids() == ada.column("SELECT DISTINCT session_id FROM shards ORDER BY 1") == ["ours", "rightful"]
    assert "stranger" in ada.cli("export", share, "--yes").stderr
    ada.cli("export", "--leave-out", "stranger")
    assert files_holding(share, "floats") == []
