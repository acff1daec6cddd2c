"""A memory's whole life for someone who only ever uses `remember`."""

import pytest

from memory_pipeline.memories.catalogue import load_catalogue
from memory_pipeline.memories.health.check import check_repository
from memory_pipeline.operations.decisions import approve, remember, undo
from memory_pipeline.project import Project
from memory_pipeline.serving.recall.lookup import Recaller
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import cli, cli_json, commit, git, query, run_stages

ALWAYS, NEVER = "Always squash before merging.", "Never squash before merging."


def approved(project):
    return [memory.text for memory in load_catalogue(project).memories if memory.status == "approved"]


def recalled(project, text, **options):
    return [row["text"] for row in Recaller(project, pytest.fail).memories(text, **options)]


def test_sql_sees_what_was_remembered(project):
    assert "memory-pipeline run" in cli(project, "sql", "FROM memories", expect=1).stderr
    remember(project, ALWAYS)
    assert cli_json(project, "sql", "SELECT text, status FROM memories") == [{"text": ALWAYS, "status": "approved"}]
    assert not project.warehouse.exists()


@pytest.mark.parametrize(
    ("older", "newer", "is_reversal"),
    [
        (ALWAYS, NEVER, True),
        ("Use British spelling.", "Write US English everywhere.", True),
        ("Use npm to install packages.", "Use pnpm to install packages.", True),
        ("Indent with tabs.", "Use four spaces for indentation.", True),
        (ALWAYS, "Never squash hotfixes before merging.", False),
        ("Use tabs to indent Makefiles.", "Use spaces to indent Python files.", False),
        ("Run the tests before pushing.", "Never push without running the tests.", False),
        ("Use British spelling in newsletters.", "Use US spelling in identifiers.", False),
        ("Use uv in the API.", "Use poetry in the worker.", False),
    ],
)
def test_only_a_plain_reversal_retires_the_older_memory(project, older, newer, is_reversal):
    remember(project, older)
    remember(project, newer)
    assert approved(project) == ([newer] if is_reversal else [older, newer])


def test_a_reversal_reaches_recall_the_files_and_teammates(project, tmp_path):
    older = remember(project, ALWAYS)
    assert f"supersedes {older.memory_id}" in cli(project, "remember", NEVER).stdout
    cli(project, "apply")
    assert ALWAYS not in (project.root / "AGENTS.md").read_text()
    assert check_repository(project.root) == []
    commit(project.root, {})
    git(tmp_path, "clone", "-q", project.root, "theirs")
    for clone in (project, Project(tmp_path / "theirs", tmp_path / "their-state")):
        assert recalled(clone, "squash and merge") == [NEVER]


@pytest.mark.parametrize("has_warehouse", [False, True])
def test_a_reversal_can_be_taken_back_or_reversed_again(project, tmp_path, has_warehouse):
    if has_warehouse:
        run_stages(project, "repository")
    older = remember(project, ALWAYS)
    remember(project, NEVER)
    undo(project)
    assert approved(project) == [ALWAYS]
    remember(project, NEVER)
    approve(project, [older.memory_id])
    assert approved(project) == [ALWAYS]
    ClaudeSession().human("Add a cart.").agent("Done.").save(tmp_path / "logs")
    run_stages(project, sessions=[str(tmp_path / "logs")])
    assert query(project, "SELECT text FROM memories WHERE status = 'approved'") == [{"text": ALWAYS}]


def test_another_region_or_a_personal_memory_reverses_nothing(project):
    remember(project, ALWAYS)
    remember(project, NEVER, personal=True)
    remember(project, NEVER, region="vendor")
    assert approved(project) == [ALWAYS, NEVER, NEVER]


def test_a_memory_is_not_served_once_a_file_that_it_names_is_gone(project):
    commit(project.root, {"shop/prices.py": ""})
    text = remember(project, "Discounts are worked out in `shop/prices.py`.", kind="fact", region="shop").text
    assert recalled(project, "add a discount") == recalled(project, "", file="shop/new.py") == [text]
    commit(project.root, {"shop/prices.py": None})
    assert recalled(project, "add a discount") == recalled(project, "", file="shop/new.py") == []
