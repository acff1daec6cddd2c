"""The gateway, through litellm and real HTTP."""

import threading
from dataclasses import replace

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.models import calling, tasks
from memory_pipeline.models.backlog import Unanswered, close_stage
from memory_pipeline.models.call_log import forget_sessions
from memory_pipeline.models.gateway import Answer, ask
from memory_pipeline.models.prompts import MARKER
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.stage import Outcome
from memory_pipeline_tests.scripted_model import MODEL, completion, items_of

TASK = replace(tasks.SCREEN_REPLIES, most_items=4)


def items(*numbers):
    return [Item([Part({"lines": {"message": str(number)}})], [f"s{number}"]) for number in numbers]


def scoring(body):
    """Scores "message: 7" at 0.07."""
    return completion([{"n": n, "lasting": int(text.split()[1]) / 100} for n, text in items_of(body).items()])


def scores(answers):
    return [round(a.entries[0].lasting * 100) if isinstance(a, Answer) else a.reason for a in answers]


def errors(context):
    return context.db.column("SELECT split_part(error, ':', 1) FROM llm_calls ORDER BY called_at")


def failure(status, message="no", **headers):
    return status, {"error": {"message": message, "type": "error"}}, headers


def test_calls_are_logged_and_only_new_items_are_paid_for(server, new_run):
    server.script = lambda body: scoring(body) | {"usage": {"prompt_tokens": 1000, "completion_tokens": 50}}
    assert scores(ask(new_run(), TASK, MODEL, items(1, 2, 3, 4, 5, 5))) == [1, 2, 3, 4, 5, 5]
    assert scores(ask(new_run(), TASK, MODEL, items(5, 4, 3, 2, 1))) == [5, 4, 3, 2, 1]
    assert len(server.received) == 2

    run = new_run()
    assert scores(ask(run, TASK, MODEL, items(9, 1, 2))) == [9, 1, 2]
    assert items_of(server.received[-1]) == {1: "message: 9"}
    (call,) = run.db.records("SELECT * FROM llm_calls WHERE run_id = ?", [run.run_id])
    assert (call["stage"], call["model"], call["error"], call["session_ids"]) == (
        "fact_extractions",
        MODEL,
        None,
        ["s9"],
    )
    assert (call["input_tokens"], call["output_tokens"], call["cost_usd"]) == (1000, 50, pytest.approx(0.005))
    assert MARKER in call["prompt"] and "message: 9" in call["prompt"] and "0.09" in call["response"]


def test_calls_are_in_flight_together(server, new_run):
    together = threading.Barrier(3, timeout=30)
    server.script = lambda body: (together.wait(), scoring(body))[1]
    assert scores(ask(new_run(concurrency=3), TASK, MODEL, items(*range(12)))) == list(range(12))
    assert len(server.received) == 3


BAD_REPLIES = {
    "rate limit": (failure(429), "rate_limited", 5),
    "server error": (failure(500), "unavailable", 3),
    "overloaded": (failure(529), "unavailable", 3),
    "not a completion": ((200, "<html>Sign in</html>"), "unavailable", 3),
    "bad request": (failure(400), "rejected", 1),
    "too long": (failure(400, "This model's maximum context length is 10 tokens"), "too_long", 1),
    "refusal": (completion(None, refusal="I cannot help with that."), "refused", 1),
    "filter": (completion("", "content_filter"), "refused", 1),
    "cut off": (completion([], "length"), "cut_off", 1),
    "prose": (completion("Nothing here!"), "malformed", 2),
    "empty": (completion(""), "malformed", 2),
    "other shape": (completion("{}"), "malformed", 2),
    "out of range": (completion([{"n": 1, "lasting": 7}]), "malformed", 2),
    "other items": (completion([{"n": 40, "lasting": 0.5}]), "malformed", 2),
}


@pytest.mark.parametrize(("reply", "kind", "tries"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_a_failure_is_bounded_logged_and_never_cached(server, new_run, reply, kind, tries):
    server.script = lambda body: reply
    (answer,) = ask(run := new_run(), TASK, MODEL, items(1))
    assert (answer.reason, answer.detail) == ("failed", kind)
    assert errors(run) == [kind] * tries and len(server.received) == tries
    close_stage(run, "fact_extractions", outcome := Outcome())
    assert outcome.waiting == 1 and kind in outcome.notes[0]

    server.script = scoring
    assert scores(ask(new_run(), TASK, MODEL, items(1))) == [1]


def test_a_rate_limit_waits_as_long_as_it_is_told(server, new_run, monkeypatch):
    pauses = []
    monkeypatch.setattr(calling, "sleep", pauses.append)
    server.script = lambda body: scoring(body) if server.received[1:] else failure(429, **{"Retry-After": "40"})
    assert scores(ask(new_run(), TASK, MODEL, items(1))) == [1]
    assert len(pauses) == 1 and 20 < pauses[0] <= 40


def test_a_time_out_is_charged_in_full_and_tried_once_more(server, new_run):
    released = threading.Event()
    server.script = lambda body: (released.wait(30), scoring(body))[1]
    assert scores(ask(run := new_run(call_timeout=0.2), TASK, MODEL, items(1))) == ["failed"]
    released.set()
    assert errors(run) == ["timed_out"] * 2
    assert run.db.value("SELECT min(charged_usd) FROM llm_calls") > 0.05


def test_one_refused_item_does_not_cost_the_others_their_answers(server, new_run):
    server.script = lambda b: completion(None, refusal="No.") if "message: 3" in items_of(b).values() else scoring(b)
    assert scores(ask(new_run(), TASK, MODEL, items(1, 2, 3, 4))) == [1, 2, "failed", 4]


@pytest.mark.parametrize("frame", ["```json\n%s\n```\n", "Here you are: %s Anything else?", "<think>{hm}</think>%s"])
def test_a_reply_with_something_around_it_is_read(server, new_run, frame):
    server.script = lambda body: completion(frame % '{"items": [{"n": 1, "lasting": 0.5}]}')
    assert scores(ask(new_run(), TASK, MODEL, items(1))) == [50]


def test_a_provider_that_is_down_is_not_tried_for_every_request(server, new_run):
    server.script = lambda body: failure(503)
    answers = ask(new_run(concurrency=1), TASK, MODEL, items(*range(100)))
    assert len(server.received) == 16 and set(scores(answers)) == {"failed", "stopped"}


def test_a_later_task_does_not_sit_through_the_same_outage_and_the_cause_is_told(server, new_run):
    server.script = lambda body: failure(503, "Back at noon")
    ask(run := new_run(), TASK, MODEL, items(1))
    ask(run, tasks.SCREEN_REPLIES, MODEL, items(2))
    assert errors(run) == ["unavailable"] * 4
    close_stage(run, "fact_extractions", outcome := Outcome({}))
    assert "Back at noon" in outcome.notes[0] and "litellm" not in outcome.notes[0]


@pytest.mark.parametrize("model", [MODEL, "anthropic/claude-opus-5-5"])
def test_a_missing_key_is_a_clear_error(server, new_run, monkeypatch, model):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    server.script = lambda body: failure(401, "No key was given.")
    with pytest.raises(UserError, match="API key is in the environment"):
        ask(run := new_run(concurrency=1), TASK, model, items(*range(20)))
    assert errors(run) == ["setup"]


def test_a_refused_key_is_not_repeated(server, new_run):
    server.script = lambda body: failure(401, "Incorrect key: made-up-key-0123")
    with pytest.raises(UserError) as raised:
        ask(run := new_run(), TASK, MODEL, items(1))
    assert "made-up-key" not in str(raised.value) + run.db.value("SELECT error FROM llm_calls")


@pytest.mark.parametrize(("prices", "dollars"), [({MODEL: (4, 20)}, (4, 20)), ({}, (15, 75))], ids=["known", "unknown"])
def test_the_cap_holds_at_the_worst_and_the_next_run_goes_on(server, new_run, prices, dollars):
    model = MODEL if prices else "litellm_proxy/scripted"

    def spendthrift(body):
        return scoring(body) | {"usage": {"prompt_tokens": 400, "completion_tokens": body["max_tokens"]}}

    server.script = spendthrift
    for _ in range(10):
        already = len(server.received)
        answers = ask(run := new_run(max_cost=0.35, prices=prices), TASK, model, items(*range(40)))
        assert 0 < sum(400 * dollars[0] + b["max_tokens"] * dollars[1] for b in server.received[already:]) <= 0.35e6
        if "cap" not in scores(answers):
            break
        # Another stage of the same run gets only what is left.
        assert scores(ask(run, replace(tasks.SCREEN_REPLIES, reply_tokens=2000), model, items(99))) == ["cap"]
    assert already and scores(answers) == list(range(40)) and len(server.received) == 10


def test_a_cap_of_zero_calls_nothing(server, new_run):
    assert scores(ask(new_run(max_cost=0), TASK, MODEL, items(1, 2, 3))) == ["cap"] * 3
    assert not server.received


def test_a_request_larger_than_the_cap_is_split(server, new_run):
    server.script = scoring
    answers = ask(new_run(max_cost=0.03), replace(TASK, reply_tokens=400), MODEL, items(1, 2, 3, 4))
    assert scores(answers)[0] == 1


def test_an_interrupt_loses_no_answer(server, new_run):
    def interrupt(*progress):
        raise KeyboardInterrupt

    server.script = scoring
    with pytest.raises(KeyboardInterrupt):
        ask(replace(new_run(concurrency=2), progress=interrupt), TASK, MODEL, items(*range(20)))
    assert scores(ask(new_run(), TASK, MODEL, items(*range(20)))) == list(range(20))
    assert len(server.received) == 5


def test_a_later_round_waits_for_an_earlier_one(server, new_run):
    ask(run := new_run(), TASK, "exchange", items(1))
    assert ask(run, tasks.GROUP, MODEL, [Item([Part({"text": "Use uv."})], ["s2"])]) == [Unanswered("held")]
    assert not server.received


def test_forgetting_purges_one_session_and_keeps_the_others_answers(server, new_run):
    server.script = scoring
    ask(run := new_run(), TASK, MODEL, items(1, 2))
    ask(run, TASK, "exchange", items(1, 2))
    forget_sessions(run.db, ["s1"])
    for table in ("llm_calls", "llm_answers", "llm_requests"):
        kept = str(run.db.records(f"SELECT * FROM {table}"))
        assert "message: 1" not in kept and "'s1'" not in kept
    assert scores(ask(new_run(), TASK, MODEL, items(2))) == [2]
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("stop_reason", "expected"), [("end_turn", 50), ("refusal", "failed"), ("max_tokens", "failed")]
)
def test_anthropics_wire_format_at_list_price(server, new_run, stop_reason, expected):
    server.script = lambda body: {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [{"type": "text", "text": '{"items": [{"n": 1, "lasting": 0.5}]}'}],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 1000, "output_tokens": 100},
    }
    run = new_run()
    assert scores(ask(run, TASK, "claude-opus-5-5", items(1))) == [expected]
    assert run.db.column("SELECT cost_usd FROM llm_calls") == [pytest.approx(0.006)]
    # That API refuses numeric bounds in a schema.
    assert "additionalProperties" in str(server.received) and "'minimum'" not in str(server.received)
