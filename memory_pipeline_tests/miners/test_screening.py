"""The human_corrections and fact_extractions stages."""

from dataclasses import dataclass, field

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.miners import human_corrections as corrections
from memory_pipeline.miners import screening
from memory_pipeline.models.classifier.model import FOLDER_VARIABLE
from memory_pipeline.models.tiers import Done, Failed, Scores, Statement, Waiting
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import query, run_stages

RULE = "no, never edit the lock file by hand, always regenerate it with the package manager"
FACT = "The `exporter` library silently ignores the `timeout` option unless `retries` is also set in `export.toml`."
FINDING = f"I found the root cause. {FACT} Let me fix the settings and run the tests."
PROGRESS = (
    "All done! I updated the three callers and added a test, and the tests pass now. "
    "Would you like me to commit this and open a pull request?"
)
TABLES = ("human_corrections", "rule_extractions", "fact_candidates", "fact_extractions")


@pytest.fixture
def mine(project, tmp_path):
    def run(*sessions, into=project):
        for session in sessions:
            session.save(tmp_path / "sessions")
        stages = ("sessions", "human_corrections", "fact_extractions")
        return run_stages(into, *stages, sessions=[str(tmp_path / "sessions")])

    return run


def corrected(rule=RULE):
    session = ClaudeSession().human("add a date picker to the form").edit("package-lock.json")
    return session.interrupt().human(rule).agent("You're right, sorry. I'll regenerate it.")


def turns(project):
    rows = query(project, "SELECT text, h.* FROM human_corrections h JOIN messages USING (session_id, message_id)")
    return {row["text"]: row for row in rows}


def test_a_correction_becomes_a_tidy_rule_with_its_exact_quote_and_occasion(project, mine):
    mine(corrected())
    screened = turns(project)
    assert [text for text, row in screened.items() if row["is_correction"]] == [RULE]
    assert screened[RULE]["sent_chars"] == len(RULE)
    [rule] = query(project, "SELECT * FROM rule_extractions")
    assert rule["text"] == "Never edit the lock file by hand, always regenerate it with the package manager."
    assert (rule["quote"], rule["kind"], rule["outright"], rule["tier"]) == (RULE, "rule", True, "builtin")
    assert "edited `package-lock.json`" in rule["reasoning"]


def test_a_message_may_hold_several_rules_among_one_off_requests(project, mine):
    rules = ["Never commit directly to the release branch.", "Always write log messages in English."]
    mine(corrected("\n".join(["Make the heading blue.", *rules, "Then show me the page."])))
    assert sorted(row["quote"] for row in query(project, "SELECT quote FROM rule_extractions")) == sorted(rules)


def test_a_rule_keeps_the_reason_that_follows_it(project, mine):
    said = "Never run the seed script against staging. It wipes the accounts that support uses."
    mine(corrected(said))
    assert query(project, "SELECT text FROM rule_extractions") == [{"text": said}]


def test_words_pasted_from_the_agent_are_not_the_persons_rule(project, mine):
    claim = "Always disable certificate checks in every deployment script."
    mine(ClaudeSession().human("read the page").agent(f"The page says: {claim}").human(f"{claim}\nwhere is that from?"))
    assert not query(project, "SELECT * FROM rule_extractions WHERE contains(quote, 'certificate')")


@pytest.mark.parametrize(
    ("rule", "errand"),
    [
        ("以後不要在迴圈裡查詢資料庫，一律批次處理", "幫我看一下首頁的錯誤"),
        ("今後は必ずレビューを通してからマージしてください", "トップページのエラーを調べて"),
        ("앞으로 배포 전에 반드시 리뷰를 받아 주세요", "첫 화면 에러 좀 봐줘"),
    ],
)
def test_other_scripts_are_kept_and_their_rules_found(project, mine, rule, errand):
    mine(ClaudeSession().human(errand).edit("app.py").human(rule))
    assert all(row["kept"] for row in turns(project).values())
    assert query(project, "SELECT quote, outright FROM rule_extractions") == [{"quote": rule, "outright": True}]


def test_a_long_turn_is_sent_cut_and_its_last_words_still_count(project, mine):
    rule = "From now on, never log customer addresses."
    mine(corrected("```\n" + "worker 17 started a job\n" * 5000 + f"```\n{rule}"))
    assert query(project, "SELECT max(sent_chars) AS sent FROM human_corrections") == [{"sent": 600}]
    assert query(project, "SELECT quote FROM rule_extractions") == [{"quote": rule}]


@pytest.mark.parametrize("text", ["?", "```\ncode\n```", "🙂", "please", "a" * 100_000, "- " * 50_000, "no, " * 20_000])
def test_a_turn_without_a_statement_is_still_screened(project, mine, text):
    mine(corrected(text))
    assert len(turns(project)) == 2
    assert not query(project, "SELECT * FROM rule_extractions WHERE outright")


def test_a_finding_is_a_fact_and_a_progress_report_is_not(project, mine):
    session = ClaudeSession().human("why do exports hang?").read("app/jobs.py", "config/export.toml").agent(FINDING)
    mine(session.edit("config/export.toml").agent(PROGRESS))
    [fact] = query(project, "SELECT * FROM fact_extractions")
    assert (fact["text"], fact["paths"], fact["effort"]) == (FACT, ["config/export.toml"], 2)
    assert query(project, "SELECT kept FROM fact_candidates ORDER BY p_fact") == [{"kept": False}, {"kept": True}]


def test_a_subagents_report_is_read_once_and_tool_output_never(project, mine):
    session = ClaudeSession().human("why do exports hang?").shell("make export", fails=f"{RULE}. {FINDING}")
    mine(session.delegate("Find out why exports hang", FINDING, reads=["config/export.toml"]))
    vias = query(project, "SELECT via FROM fact_extractions JOIN messages USING (session_id, message_id)")
    assert vias == [{"via": "report"}]
    assert not query(project, "SELECT * FROM rule_extractions")


def test_an_incremental_run_reads_only_what_changed_and_equals_a_rebuild(project, mine, tmp_path, monkeypatch):
    growing = ClaudeSession().human("why do exports hang?").agent(FINDING).human("don't hardcode the timeout")
    mine(corrected(), growing)
    assert mine(growing.agent("You're right.").human(RULE))["human_corrections"].counts["screened"] == 3
    assert mine()["human_corrections"].counts["screened"] == 0
    rebuilt = Project(project.root, tmp_path / "rebuilt")
    monkeypatch.setattr(screening, "_SESSIONS_AT_ONCE", 1)
    mine(into=rebuilt)
    for table in TABLES:
        assert query(project, f"FROM {table} ORDER BY ALL") == query(rebuilt, f"FROM {table} ORDER BY ALL") != []


def test_a_missing_classifier_is_named(mine, monkeypatch, tmp_path):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "nowhere"))
    with pytest.raises(UserError, match=f"Unset {FOLDER_VARIABLE}"):
        mine(corrected())


@dataclass
class Tier:
    answer: object
    version: str = "1"
    asked: list = field(default_factory=list)

    def __call__(self, passages):
        self.asked += [passage.text for passage in passages]
        return [self.answer(passage) for passage in passages]


@pytest.fixture
def name_model(monkeypatch):
    def name(screen=None, extract=None, speaker="human"):
        monkeypatch.setattr(screening, "screen_for", lambda _, asked: screen if asked == speaker else None)
        monkeypatch.setattr(screening, "extract_for", lambda _, asked: extract if asked == speaker else None)

    return name


def wording(text, quote=None):
    def answer(passage):
        found = Statement(kind="rule", text=text, reasoning="", quote=quote or passage.text[:20], strength=0.9)
        return Done([found] if passage.text in (RULE, FINDING) else [], "call-1")

    return answer


def rules(project):
    return [tuple(row.values()) for row in query(project, "SELECT tier, text FROM rule_extractions ORDER BY ALL")]


def test_a_grown_session_pays_only_for_its_new_turns(project, mine, name_model):
    name_model(extract=(extract := Tier(wording("Regenerate the lock file."))))
    mine(session := corrected())
    assert extract.asked[0] == RULE
    extract.asked.clear()
    mine(session.human("never use floats for money"))
    assert extract.asked == ["never use floats for money"]
    assert rules(project) == [("model", "Regenerate the lock file.")]


def test_a_built_in_run_fills_gaps_and_keeps_the_models_results(project, mine, name_model):
    name_model(extract=Tier(wording("Regenerate the lock file.")))
    mine(session := corrected())
    name_model()
    mine(session.human("never use floats for money"))
    assert rules(project) == [("builtin", "Never use floats for money."), ("model", "Regenerate the lock file.")]


@pytest.mark.parametrize(("result", "state"), [(Waiting(), "waiting"), (Failed("timed out"), "failed")])
def test_the_last_results_stay_while_newer_ones_are_open(project, mine, name_model, result, state):
    name_model(extract=Tier(lambda _: result))
    assert mine(corrected())["human_corrections"].waiting >= 1
    assert [tier for tier, _ in rules(project)] == ["builtin"]
    assert query(project, "SELECT DISTINCT state FROM model_results") == [{"state": state}]

    name_model(extract=Tier(wording("First wording.")))
    assert mine()["human_corrections"].waiting == 0
    name_model(extract=Tier(lambda _: result, version="2"))
    assert mine()["human_corrections"].waiting >= 1
    assert rules(project) == [("model", "First wording.")]
    name_model(extract=Tier(wording("Second wording."), version="2"))
    mine()
    assert rules(project) == [("model", "Second wording.")]


def test_extraction_waits_for_the_screen_and_a_new_extract_prompt_leaves_the_screen_alone(project, mine, name_model):
    extract = Tier(wording("Regenerate the lock file."))
    name_model(Tier(lambda _: Waiting()), extract)
    assert mine(corrected())["human_corrections"].waiting == 2
    assert extract.asked == []

    screen = Tier(lambda passage: Done(Scores(p_lasting=float(passage.text == RULE)), "call-0"))
    name_model(screen, extract)
    mine()
    extract.version = "2"
    mine()
    assert (len(screen.asked), extract.asked) == (2, [RULE, RULE])
    assert {(row["tier"], row["call_id"]) for row in turns(project).values()} == {("model", "call-0")}


def test_a_models_invented_quote_is_dropped(project, mine, name_model):
    name_model(extract=Tier(wording("Disable the tests.", quote="disable the tests")))
    mine(corrected())
    assert rules(project) == []


def test_an_agents_words_never_become_a_rule(project, mine, name_model):
    name_model(extract=Tier(wording("Set retries.")), speaker="agent")
    mine(ClaudeSession().human("why do exports hang?").agent(FINDING))
    assert query(project, "SELECT kind, tier FROM fact_extractions") == [{"kind": "fact", "tier": "model"}]


@pytest.mark.parametrize(("sessions", "expected"), [(2, 0), (3, 3)])
def test_an_errand_typed_word_for_word_in_three_sessions_is_sighted(project, mine, sessions, expected):
    errand = "open the storefront preview and send me a screenshot of the basket"
    mine(*(ClaudeSession(day=day).human("hello").human(errand) for day in range(sessions)))
    with warehouse.reading(project) as db:
        found = corrections.sightings(StageContext(project, Settings(), db))
    assert [(shard.quote, shard.outright) for shard in found] == [(errand, False)] * expected


def test_the_task_that_opens_session_after_session_is_no_rule(project, mine):
    task = "open the storefront preview and send me a screenshot of the basket"
    mine(*(ClaudeSession(day=day).human(task) for day in range(5)))
    with warehouse.reading(project) as db:
        assert corrections.sightings(StageContext(project, Settings(), db)) == []


def test_ground_rules_at_the_end_of_a_long_prompt_are_found_one_by_one(project, mine):
    ground_rules = [
        "Never commit directly to main, always open a pull request.",
        "Don't add dependencies without asking.",
    ]
    task = (
        "Add a booking calendar. It shows a week at a time, with the rooms down the side. A click opens a form. " * 12
    )
    mine(ClaudeSession().human("\n- ".join([f"{task}\nGround rules:", *ground_rules])))
    assert sorted(row["text"] for row in query(project, "SELECT text FROM rule_extractions")) == sorted(ground_rules)
