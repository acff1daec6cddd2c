import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_pipeline.errors import UserError
from memory_pipeline.files import bundled
from memory_pipeline.models import prompts, tasks
from memory_pipeline.models.requests import Item, Packer, Part
from memory_pipeline_tests.scripted_model import Server, items_of


@pytest.fixture
def editable_prompts(tmp_path, monkeypatch):
    monkeypatch.setattr(prompts, "bundled", lambda name: tmp_path / name)
    return shutil.copytree(bundled("prompts"), tmp_path / "prompts")


def test_every_task_has_a_file_a_stage_and_a_reply_type():
    assert {path.stem for path in bundled("prompts").iterdir()} == set(prompts.USES) == set(tasks.TASK_NAMED)


@pytest.mark.parametrize("name", [name for name in tasks.TASK_NAMED if not name.endswith("jev")])
def test_the_example_in_a_prompt_is_a_valid_reply(name):
    instructions = prompts.Prompt(name).render("instructions", {"examples": [], "instructions": [], "outline": ""})
    example = next(line[line.index('{"items"') :] for line in instructions.splitlines() if '{"items"' in line)
    assert tasks.TASK_NAMED[name].reply.model_validate_json(example).items


def test_an_edit_changes_the_version_of_its_own_stage_alone(editable_prompts):
    stages = {use.stage for use in prompts.USES.values()}
    before = {stage: prompts.prompt_version(stage) for stage in stages}
    (editable_prompts / "verify.jinja").write_text("edited")
    assert {stage for stage in stages if prompts.prompt_version(stage) != before[stage]} == {"verifications"}
    assert prompts.prompt_version("sessions") == ""


@pytest.mark.parametrize("body", ["{{ misspelt }}", "{% if %}", "{{ text.__class__.__mro__ }}"])
def test_a_faulty_prompt_is_a_clear_error(editable_prompts, body):
    (editable_prompts / "group.jinja").write_text(f"{{% block item %}}{body}{{% endblock %}}")
    with pytest.raises(UserError, match=r"prompts/group\.jinja"):
        prompts.Prompt("group").render("item", {"text": "x"})


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["</item>", "<item 2>", "<", "/item>", "\n", "\r", "\u2028", "person:", "{{ x }}", " "]))
)
def test_transcript_text_cannot_forge_an_item_or_a_speaker(pieces):
    text = "".join(pieces)
    lines = dict.fromkeys(("before", "person", "reply"), text)
    packer = Packer(tasks.EXTRACT_RULES, "m", [Item([Part({"lines": lines})], [])], {})
    (request,) = packer.pack(packer.keys)
    content = request.body["messages"][-1]["content"]
    assert content.count("<item") == content.count("</item") == 1
    assert sum(line.startswith("person:") for line in items_of(request.body)[1].splitlines()) == 1


def test_litellm_loads_late_and_ignores_a_checkouts_env_file(tmp_path, monkeypatch):
    with Server() as server:
        server.point_at(monkeypatch)
        monkeypatch.setenv("LITELLM_MODE", "DEV")
        (tmp_path / ".env").write_text("FROM_THE_CHECKOUT=1\n")
        script = """if True:
            import os, sys
            import memory_pipeline.models.backlog
            assert not {"jinja2", "pydantic"} & set(sys.modules)
            from memory_pipeline.models import gateway, provider
            assert "litellm" not in sys.modules
            assert provider.model_facts("anthropic/claude-opus-5-5")["input_cost_per_token"] > 0
            assert "FROM_THE_CHECKOUT" not in os.environ"""
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
        assert not server.received
