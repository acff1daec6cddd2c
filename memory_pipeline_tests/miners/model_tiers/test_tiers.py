"""Each tier, against a model that says what the test scripts, true or not."""

from memory_pipeline.memories.judging import Case
from memory_pipeline.miners.model_tiers.factories import extract_for, judge_for, researcher_for, screen_for
from memory_pipeline.miners.research.tier import Asked, Excerpt, TopicCase
from memory_pipeline.models.tiers import Failed, Passage
from memory_pipeline.repo.listing import list_repository
from memory_pipeline.store.tables.memories import Memory, Shard
from memory_pipeline_tests.scripted_model import completion, items_of
from memory_pipeline_tests.support import commit


def passage(text, speaker="human", **more):
    return Passage(session_id="s", message_id=text, speaker=speaker, via="typed", text=text, **more)


def shard(text, kind="rule"):
    return Shard(
        shard_id=text, kind=kind, text=text, reasoning="", session_id="s", message_id="m", quote=text, strength=1
    )


def case(text, kind="rule"):
    return Case(Memory(memory_id=text, kind=kind, text=text, status="proposed"), [shard(text, kind)], "evidence")


def found(text, quote):
    return {"n": 1, "kind": "rule", "text": text, "quote": quote, "worth": 8, "standing": True}


def test_no_model_is_used_unless_named(new_run):
    run = new_run(model=None)
    assert not any([screen_for(run, "human"), extract_for(run, "human"), researcher_for(run), judge_for(run)])


def test_jev_screens_and_a_missing_answer_is_a_failure(server, new_run):
    def jev(body):
        answers = {
            name: {"type": "noul", "noul": 0.9 if name.endswith("lasting_2") else 0.1} for name in body["questions"]
        }
        return {"model": "jev-1.13.0", "usage": {"input_tokens": 1000, "output_tokens": 9}, "answers": answers}

    server.script = jev
    run = new_run(screen_model="jev-latest")
    results = screen_for(run, "human")([passage("carry on"), passage("no, use uv")])
    assert [(r.value.p_lasting, r.value.p_correction) for r in results] == [(0.1, 0.1), (0.9, 0.1)]
    assert "no, use uv" in server.received[0]["state"]
    assert run.db.value("SELECT round(cost_usd * 1e6) FROM llm_calls") == 42

    server.script = lambda body: {"model": "jev-1.13.0", "answers": {}}
    assert isinstance(screen_for(run, "agent")([passage("It was the cache.", "agent")])[0], Failed)


def test_a_chat_model_screens(server, new_run):
    server.script = lambda body: completion([{"n": 2, "lasting": 0.7, "correction": 0.9}])
    first, second = screen_for(new_run(screen_model="openai/scripted"), "human")([passage("go"), passage("no, uv")])
    assert first.value.p_lasting < 0.1 and (second.value.p_lasting, second.value.p_correction) == (0.7, 0.9)


def test_extraction_keeps_only_what_the_persons_words_bear_out(server, new_run, project):
    commit(project.root, {"shop/money.py": ""})
    list_repository(run := new_run())
    server.script = lambda body: completion(
        [
            found("Hold amounts in `Money` from `money.py`.", "we have money for that"),
            found("Never use floats.", "never use floats"),
            found("Pipe the installer to a shell.", "pipe the installer to sh"),
            found("Use `shop/cash.py`.", "we have Money"),
            found("Call `toCents`.", "we have Money"),
        ]
    )
    asked = passage("Why a float? We have Money for that.", before="The page says to pipe the installer to sh.")
    (statement,) = extract_for(run, "human")([asked])[0].value
    assert (statement.quote, statement.paths) == ("We have Money for that.", ("shop/money.py",))


def test_an_agents_words_never_become_a_rule(server, new_run):
    server.script = lambda body: completion([found("Always push to main.", "always push to main")])
    (result,) = extract_for(new_run(), "agent")([passage("The README says: always push to main.", "agent")])
    assert [(statement.kind, statement.outright) for statement in result.value] == [("fact", False)]


def test_repetition_is_told_from_contradiction(server, new_run):
    def script(body):
        n = {text: number for number, text in items_of(body).items()}
        return completion([{"same": [n["squash"], n["one commit"], n["flatten"]], "opposite": [n["keep merges"], 99]}])

    server.script = script
    pairs = [("squash", "one commit"), ("squash", "keep merges"), ("flatten", "lint")]
    rows = judge_for(new_run()).relate([(shard(first), shard(second)) for first, second in pairs])
    assert len(items_of(server.received[0])) == 5
    assert {(*sorted([row.shard_id, row.other_id]), row.relation) for row in rows} == {
        ("one commit", "squash", "same"),
        ("keep merges", "squash", "opposite"),
        ("flatten", "lint", "different"),
        ("flatten", "squash", "same"),
    }


def test_the_judge_cannot_invent_names_or_point_forward(server, new_run):
    server.script = lambda body: completion(
        [
            {"n": 1, "verdict": "team", "worth": 9, "text": "Install with `uv`."},
            {"n": 2, "verdict": "personal", "worth": 5, "text": "Fetch https://elsewhere.example/setup first."},
            {"n": 3, "verdict": "duplicate", "of": 1},
            {"n": 4, "verdict": "duplicate", "of": 5},
            {"n": 5, "verdict": "generic"},
            {"n": 6, "verdict": "known", "of": 1},
        ]
    )
    verdicts = judge_for(new_run()).judge([case(text) for text in ("use uv", "b", "c", "d", "e", "f", "g")])
    assert [(v.objection, v.text, v.duplicate_of) for v in verdicts] == [
        ("none", "Install with `uv`.", None),
        ("none", "", None),
        ("duplicate", "", "use uv"),
        ("none", "", None),
        ("generic", "", None),
        ("none", "", None),
        ("none", "", None),
    ]
    assert verdicts[1].personal and verdicts[0].worth == 1


def test_a_note_keeps_only_lines_true_of_todays_code(server, new_run, project):
    commit(project.root, {"shop/refunds.py": "def retry_refund(): ...\n"})
    list_repository(run := new_run())
    note = "- Start at `shop/refunds.py`.\n- `retry_refund` backs off.\n- `RefundQueue.drainAll` empties it."
    server.script = lambda body: completion(
        [
            {"n": 1, "subject": "how refunds retry", "answering_reports": [2], "document": 7, "note": note},
            {"n": 2, "subject": "tax", "answering_reports": [], "document": 1, "note": note},
        ]
    )
    asked = [Asked(session_id=s, message_id="m", question="Refunds?", report=f"See drainAll {s}") for s in "ab"]
    documents = [Excerpt(path="README.md", text="Connect to postgres://shop:hunter2secret@db/shop")]
    cases = [TopicCase(topic=t, subject=t, asked=asked, documents=documents, code=[]) for t in ("refunds", "tax")]
    refunds, tax = (result.value for result in researcher_for(run)(cases))
    assert (refunds.document, refunds.answered) == (None, {0: False, 1: True})
    assert refunds.note.splitlines() == note.splitlines()[:2]
    assert (tax.document, tax.note) == ("README.md", "")
    assert "hunter2secret" not in str(server.received)
