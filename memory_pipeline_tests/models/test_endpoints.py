import os

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.models import endpoints
from memory_pipeline.models.budget import price_of
from memory_pipeline.models.gateway import ask
from memory_pipeline.settings import load_settings, save_setting
from memory_pipeline_tests.models.test_gateway import TASK, items, scores, scoring
from memory_pipeline_tests.scripted_model import MODEL, Server


def save(project, model):
    save_setting(project, "model", model)
    endpoints.save(project, [model])


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        (MODEL, "OPENAI_API_BASE"),
        ("gpt-4o", "OPENAI_BASE_URL"),
        ("claude-opus-5-5", "ANTHROPIC_BASE_URL"),
        ("jev-latest", "TYPESAFE_API_BASE"),
        ("ollama_chat/small", "OLLAMA_API_BASE"),
        ("hosted_vllm/small", "HOSTED_VLLM_API_BASE"),
        ("huggingface/a/small", "HF_API_BASE"),
        ("bedrock/small", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
    ],
)
def test_each_providers_variable_is_restored_for_the_calls_alone(project, new_run, monkeypatch, model, variable):
    monkeypatch.setenv(variable, "http://127.0.0.1:1/v1")
    save(project, model)
    monkeypatch.delenv(variable)
    assert variable in endpoints.describe(model, load_settings(project))
    with endpoints.in_force(model, new_run()):
        assert os.environ[variable] == "http://127.0.0.1:1/v1"
    assert variable not in os.environ


def test_the_saved_endpoint_goes_before_one_that_a_run_inherits(server, project, new_run, monkeypatch):
    server.script = scoring
    monkeypatch.delenv("OPENAI_BASE_URL")
    save(project, MODEL)
    with Server() as other:
        other.point_at(monkeypatch)
        assert scores(ask(new_run(), TASK, MODEL, items(1))) == [1]
    assert not other.received


def test_saving_again_from_a_bare_shell_keeps_the_endpoint_and_no_password(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "http://ada:hunter2@127.0.0.1:1/v1?key=hunter2")
    save(project, "gpt-4o")
    monkeypatch.delenv("OPENAI_API_BASE")
    save(project, "gpt-4o")
    assert load_settings(project).endpoints == {"gpt-4o": {"OPENAI_API_BASE": "http://127.0.0.1:1/v1"}}


@pytest.mark.parametrize("model", [MODEL, "gpt-4o", "claude-opus-5-5"])
def test_a_model_saved_with_no_endpoint_never_goes_to_the_default(project, new_run, model):
    save_setting(project, "model", model)
    with pytest.raises(UserError, match=f"settings model {model}"), endpoints.in_force(model, new_run()):
        pytest.fail("It would have been called.")


def test_the_default_is_used_once_saved_and_not_when_the_shell_says_otherwise(project, new_run, monkeypatch):
    save(project, "gpt-4o")
    with endpoints.in_force("gpt-4o", new_run()):
        monkeypatch.setenv("OPENAI_API_BASE", "http://127.0.0.1:1")
    with pytest.raises(UserError, match="OPENAI_API_BASE is set"), endpoints.in_force("gpt-4o", new_run()):
        pytest.fail("It would have been called.")


@pytest.mark.parametrize(
    ("model", "address", "free"),
    [
        ("ollama/small", "", True),
        ("ollama/large:cloud", "", False),
        (MODEL, "http://localhost:8080/v1", True),
        (MODEL, "http://[::1]:8080/v1", True),
        (MODEL, "http://192.168.1.9/v1", True),
        (MODEL, "https://localhost.example.com/v1", False),
        (MODEL, "", False),
        ("openai/claude-opus-5-5", "http://localhost:4000", False),
    ],
)
def test_only_a_local_model_is_free(project, monkeypatch, model, address, free):
    monkeypatch.setenv("OPENAI_API_BASE", address)
    assert (price_of(model, load_settings(project)).input == 0) == free
