"""Contexts, quotas and delays, through litellm and real HTTP."""

import re

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.models import calling, tasks
from memory_pipeline.models.gateway import ask
from memory_pipeline.models.requests import Item, Part
from memory_pipeline_tests.models.test_gateway import TASK, errors, failure, items, scores, scoring
from memory_pipeline_tests.scripted_model import MODEL

GEMINI = "gemini/gemini-2.5-flash"
LONG = [Item([Part({"lines": {"message": f"{n} " + "and so on " * 50}})], [f"s{n}"]) for n in range(60)]


def tokens_in(body):
    return len(re.findall(r"\w+|[^\w\s]", body.get("prompt") or " ".join(m["content"] for m in body["messages"])))


def cutting_at(context, kept):
    """A server that reads only `kept` tokens of a prompt that overflows, and then answers wrongly."""

    def script(body):
        fits = tokens_in(body) <= context
        reply = scoring(body if fits else {"messages": [{"content": "<item 1>message: 99</item>"}]})
        return reply | {"usage": {"prompt_tokens": tokens_in(body) if fits else kept, "completion_tokens": 9}}

    return script


def ask_long(run, model=MODEL):
    return scores(ask(run, tasks.SCREEN_REPLIES, model, LONG))


@pytest.mark.parametrize("model", ["ollama/small", "ollama_chat/small"])
def test_ollama_is_told_its_context_and_gets_what_fits_at_no_cost(server, new_run, model):
    def ollama(body):
        text = scoring({"messages": body.get("messages") or [{"content": body["prompt"]}]})["choices"][0]["message"]
        return {"message": text, "response": text["content"], "prompt_eval_count": tokens_in(body), "done": True}

    server.script, server.pages = ollama, {"/api/show": {"model_info": {"small.context_length": 4096}}}
    assert ask_long(run := new_run(max_cost=0), model) == list(range(60))
    for body in server.received:
        assert (body["options"]["num_ctx"], body["truncate"]) == (4096, False)
        assert tokens_in(body) + body["options"]["num_predict"] <= 4096
    assert run.db.tuples("SELECT DISTINCT cost_usd, charged_usd, error FROM llm_calls") == [(0, 0, None)]


@pytest.mark.parametrize(
    "pages",
    [
        {"/props": {"default_generation_settings": {"n_ctx": 3000}}},
        {"/v1/models": {"data": [{"id": "other", "max_model_len": 99999}, {"id": "scripted", "max_model_len": 3000}]}},
    ],
)
def test_another_local_server_is_asked_for_its_context(server, new_run, pages):
    server.script, server.pages = cutting_at(3000, 3000), pages
    assert ask_long(run := new_run(prices={})) == list(range(60))
    assert set(errors(run)) == {None}


@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 2050), (2048, 1026), (3000, 3000), (8192, 8191)])
def test_an_answer_to_a_cut_prompt_is_never_taken(server, new_run, context, kept):
    server.script = cutting_at(context, kept)
    assert ask_long(run := new_run(prices={})) == list(range(60))
    assert "too_long" in errors(run)


@pytest.mark.parametrize("status", [413, 429])
def test_a_request_too_large_is_halved(server, new_run, status):
    too_large = failure(status, "Request too large on tokens per min (TPM): Limit 3000. Try again in 1s.")
    server.script = lambda body: too_large if tokens_in(body) > 3000 else scoring(body)
    assert ask_long(run := new_run()) == list(range(60))
    assert set(errors(run)) == {"too_long", None}


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "75s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return 429, {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (MODEL, failure(429, "You exceeded your current quota, please check your plan and billing details.")),
        (MODEL, failure(402)),
        (MODEL, failure(429, **{"Retry-After": "7200"})),
        (MODEL, failure(429, "Quota used up")),
        ("claude-opus-5-5", failure(400, "Your credit balance is too low to access the API.")),
        ("claude-opus-5-5", failure(400, "You have reached your specified API usage limits.")),
        (GEMINI, gemini_limit("GenerateRequestsPerDayPerProjectPerModel")),
    ],
)
def test_no_credit_or_quota_is_an_error(server, new_run, model, reply):
    server.script = lambda body: reply
    with pytest.raises(UserError, match="no credit or quota"):
        ask(new_run(), TASK, model, items(1))


def test_geminis_delay_is_honoured(server, new_run, monkeypatch):
    pauses = []
    monkeypatch.setattr(calling, "sleep", pauses.append)
    content = {"role": "model", "parts": [{"text": '{"items": [{"n": 1, "lasting": 0.5}]}'}]}
    answer = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}}
    server.script = lambda body: answer if server.received[1:] else gemini_limit("GenerateRequestsPerMinute")
    assert scores(ask(new_run(), TASK, GEMINI, items(1))) == [50]
    assert len(pauses) == 1 and 60 < pauses[0] <= 75
