import json

import pytest

from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.transcripts import samples
from memory_pipeline_tests.transcripts.samples import CWD, TIME, codex_line, codex_turn, copilot_event

TOKENS = "model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens"
SONNET = "claude-sonnet-4-5-20250929"


def reply(session, reply_id, fresh, received, model=SONNET, **more):
    usage = {"input_tokens": fresh, "output_tokens": received} | more
    body = {"id": reply_id, "model": model, "usage": usage, "content": [{"type": "text", "text": f"Step {received}."}]}
    return session.record("assistant", message=body)


def used(reader, columns=TOKENS):
    return reader.rows(f"SELECT {columns} FROM sessions ORDER BY session_id")


@pytest.mark.parametrize("ids", [("a", "b"), ("REDACTED", "REDACTED")])
def test_a_reply_counts_once_and_cached_tokens_have_their_price(reader, ids):
    session = ClaudeSession().human("Fix the cart")
    cached = {"cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 3000}
    for received in (1, 200, 5):
        reply(session, ids[0], 100, received, **cached, cache_creation={"ephemeral_1h_input_tokens": 1000})
    reader.run(reply(session, ids[1], 50, 10))
    assert used(reader) == [(SONNET, 150, 10_000, 3000, 210)]
    cost = (150 * 3 + 10_000 * 0.3 + 2000 * 3.75 + 1000 * 6 + 210 * 15) / 1e6
    assert used(reader, "cost_usd") == [(pytest.approx(cost),)]
    reader.run(prices={SONNET: (6, 30)})
    assert used(reader, "cost_usd") == [(pytest.approx(2 * cost),)]


def test_a_fork_pays_only_for_its_own_replies_whichever_is_read_first(reader):
    original = reply(ClaudeSession("b-original").human("Fix the cart"), "a", 100, 10)
    reader.run(reply(original.fork("a-fork").human("Now the tax"), "b", 7, 3))
    assert used(reader, "input_tokens") == [(107,)]
    reader.run(original)
    assert used(reader, "input_tokens, output_tokens") == [(7, 3), (100, 10)]


def test_what_a_cut_transcript_lost_stays_paid_for(reader):
    session = reply(ClaudeSession().human("Fix the cart"), "a", 100, 10)
    reader.run(session)
    reply(session.human("Now the tax"), "b", 7, 3)
    del session.records[:2]
    reader.run(session)
    assert used(reader, "input_tokens, output_tokens") == [(107, 13)]


def test_what_is_unknown_is_null_and_odd_usage_costs_no_message(reader):
    odd = reply(ClaudeSession("odd").human("Fix the cart"), [], "many", -4, cache_creation_input_tokens=10**30)
    unlisted = reply(ClaudeSession("unlisted", day=1).human("Fix the tax"), "a", 1000, 100, model="our-own")
    reader.run(odd, unlisted)
    assert used(reader, "model, input_tokens, cost_usd") == [(SONNET, None, None), ("our-own", 1000, None)]
    assert len(reader.said("agent")) == 2
    reader.run(prices={"our-own": (1, 10)})
    assert used(reader, "cost_usd") == [(None,), (0.002,)]


def codex_spending(turn, total, second=0):
    last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 9}
    info = {"last_token_usage": last, "total_token_usage": {"total_tokens": total}}
    count = codex_line("event_msg", second, type="token_count", info=info)
    return [*codex_turn(turn, f"Do {turn}", second), codex_line("turn_context", second, model="m"), count, count]


def test_a_codex_fork_is_known_though_it_retimes_its_history(reader):
    header = codex_line("session_meta", id="a", cwd=CWD)
    reader.write("a.jsonl", [header, *codex_spending("t1", 109), *codex_spending("t2", 218)])
    fork = codex_line("session_meta", 30, id="b", forked_from_id="a", cwd=CWD)
    reader.write("b.jsonl", [fork, header, *codex_spending("t1", 109, 30), *codex_spending("t3", 218, 40)])
    reader.run()
    assert used(reader) == [("m", 80, 120, 0, 18), ("m", 40, 60, 0, 9)]


def gemini():
    tokens = {"input": 100, "cached": 60, "output": 5, "thoughts": 4}
    message = {"id": "m3", "timestamp": TIME, "type": "gemini", "content": "Ok.", "model": "m", "tokens": tokens}
    return samples.gemini_log() + samples.lines([message, message])


def copilot():
    def shutdown(sent):
        usage = {"inputTokens": sent, "cacheReadTokens": 60, "outputTokens": 9}
        return copilot_event("session.shutdown", sent, sessionStartTime=1, modelMetrics={"m": {"usage": usage}})

    return samples.copilot() + samples.lines([shutdown(70), shutdown(100)])


def opencode():
    export = json.loads(samples.opencode_export())
    tokens = {"input": 40, "output": 5, "reasoning": 4, "cache": {"read": 60, "write": 0}}
    export["messages"][1]["info"] |= {"modelID": "m", "tokens": tokens}
    return json.dumps(export, indent=2)


def aider():
    spent = "> Model: m with whole edit format  \n> Tokens: 0.1k sent, 60 cache hit, 9 received.  "
    return samples.aider().replace("> Tokens: 9 sent.  ", spent)


def cursor():
    tokens = {"inputTokens": 40, "outputTokens": 9}
    said = {"bubbleId": "b", "type": 2, "text": "Done.", "modelInfo": {"modelName": "m"}, "tokenCount": tokens}
    return samples.database(cursorDiskKV=["key, value", ("composerData:chat-1", {"conversation": [said]})])


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        *((sample, ("m", 40, 60, 0, 9)) for sample in (gemini, copilot, opencode, aider)),
        (cursor, ("m", 40, 0, 0, 9)),
        (samples.specstory, ("model", None, None, None, None)),
        (samples.neutral, (None, None, None, None, None)),
    ],
)
def test_each_format_gives_what_it_has(reader, sample, expected):
    reader.write("session", sample())
    reader.run()
    assert used(reader) == [expected]
