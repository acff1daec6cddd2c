import subprocess
import sys
from datetime import date

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings, load_number, load_settings, save_setting


def with_file(folder, text):
    project = Project(folder, folder)
    project.settings_file.write_text(text)
    return project


def test_saved_values_come_back_typed_and_comments_stay(tmp_path):
    project = with_file(tmp_path, "# mine\nsince = 2026-01-02\n[prices]\nlocal = [0, 1.5]\n")
    for name, typed in {"max_cost": "inf", "concurrency": "8", "judge_only": "true", "aliases": ["a=b"]}.items():
        save_setting(project, name, typed)
    assert load_settings(project, {"until": "2026-03-04"}) == Settings(
        since=date(2026, 1, 2),
        until=date(2026, 3, 4),
        prices={"local": (0, 1.5)},
        max_cost=float("inf"),
        concurrency=8,
        judge_only=True,
        aliases=("a=b",),
    )
    assert "# mine" in project.settings_file.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_cots = 1", "no setting named max_cots"),
        ("max_cost = true", "max_cost cannot be true or false"),
        ("max_cost = nan", "max_cost: .* greater than or equal to 0"),
        ("concurrency = 65\nmax_tokens = 0", "max_tokens: .* 1; concurrency: .* 64"),
        ("sessions = 'hunter2'", "sessions: .* list"),
        ("aliases = ['hunter2']", "OTHER=NAME"),
        ("prices = {local = [-1, 1]}", "prices must be 0 or more"),
        ("export_to = 'sftp://ada:hunter2@host'", "no password"),
    ],
)
def test_an_error_names_the_file_and_each_fault_but_no_value(tmp_path, text, cause):
    with pytest.raises(UserError, match=f"settings.toml: .*{cause}") as raised:
        load_settings(with_file(tmp_path, text))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("value", "number"), [("250", 250), ("'250'", 250), ("5", 600), ("[]", 600), ("", 600)])
def test_hooks_get_the_default_after_a_slip(tmp_path, value, number):
    assert load_number(with_file(tmp_path, f"context_tokens = {value}"), "context_tokens") == number


def test_hooks_read_a_number_without_pydantic(tmp_path):
    with_file(tmp_path, "recent_days = 3")
    program = """import pathlib, sys
from memory_pipeline.settings import Project, load_number
print(load_number(Project(pathlib.Path(), pathlib.Path()), "recent_days"), "pydantic" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "3.0 False\n"


def test_a_count_may_have_an_exponent_or_be_null(tmp_path):
    project = with_file(tmp_path, "since = 'null'")
    save_setting(project, "max_tokens", "1e6")
    assert load_settings(project) == Settings(max_tokens=1_000_000)
    save_setting(project, "max_tokens", "null")
    assert load_settings(project) == Settings()
