import pytest

from memory_pipeline.miners.research import questions as stage
from memory_pipeline.miners.research.investigations import is_research
from memory_pipeline.miners.research.tier import TopicAnswer
from memory_pipeline.models.tiers import Done, Waiting
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import commit, query, run_stages

CODE = {"shop/refunds.py": "# A refund ledger entry.\n" * 4, "shop/cart.py": ""}
GUIDE = "# Refund ledger\n\n" + "The refund ledger is append-only; see refunds.py.\n" * 6
REPORT = "Entries are appended by `post` in shop/refunds.py, and nothing else writes them. " * 3


def delegating(day, report=REPORT):
    request = "I need to understand how the refund ledger records partial refunds."
    session = ClaudeSession(day=day).human("Fix the rounding")
    return session.delegate(request, report, reads=["shop/refunds.py"], title="Explore refund ledger")


@pytest.fixture
def mine(project, tmp_path):
    """Adds sessions, and returns the pointers' texts."""

    def run(*sessions):
        for session in sessions:
            session.save(tmp_path / "sessions")
        run_stages(project, "repository", "sessions", "research_questions", sessions=[str(tmp_path / "sessions")])
        with warehouse.reading(project) as db:
            return {shard.text for shard in stage.sightings(StageContext(project, Settings(), db))}

    return run


@pytest.mark.parametrize(
    ("title", "request_text", "expected"),
    [
        ("Explore billing", "Look through the billing code.", True),
        ("Review retry logic", "Read the worker to understand when it retries.", True),
        ("探索退款流程", "請找出退款如何處理。", True),
        ("", "Where is the tax rate set?", True),
        ("Code review", "Review this diff for bugs.", False),
        ("Implement task 2", "First understand how carts work.", False),
        ("Research caching", "Find best practices for caching.", False),
    ],
)
def test_research_is_told_from_other_work(title, request_text, expected):
    assert is_research(title, request_text) == expected


def test_a_recurring_question_points_to_the_code_until_a_document_answers_it(project, mine):
    commit(project.root, CODE)
    assert mine(delegating(0)) == set()
    assert mine(delegating(1, "I could not find it.")) == {
        "For the refund ledger, start with `shop/refunds.py` (no architecture note yet)."
    }
    commit(project.root, {"docs/money.md": "\ufeff" + GUIDE.replace("\n", "\r\n")})
    assert mine() == {"For the refund ledger, read `docs/money.md` before searching the code."}
    rows = query(project, "SELECT paths, answered, answered_by FROM research_questions ORDER BY answered")
    assert rows == [
        {"paths": ["shop/refunds.py"], "answered": answered, "answered_by": "docs/money.md"}
        for answered in (False, True)
    ]


def test_only_real_documents_answer(project, mine, tmp_path):
    (tmp_path / "outside.md").write_text(GUIDE)
    (project.root / "linked.md").symlink_to(tmp_path / "outside.md")
    others = ["CLAUDE.md", "CHANGELOG.md", "docs/plans/ledger.md", "vendor/lib/README.md"]
    commit(project.root, CODE | dict.fromkeys(others, GUIDE))
    (project.root / "untracked.md").write_text(GUIDE)
    mine(delegating(0), delegating(1))
    assert query(project, "SELECT document, sessions FROM research_topics") == [{"document": None, "sessions": 2}]


def test_a_run_of_reading_after_a_question_is_an_investigation(project, mine):
    commit(project.root, CODE)
    asked = ClaudeSession().human("Hello. How does the refund ledger handle fees?")
    asked.search("fee").read("shop/refunds.py", "shop/cart.py").agent(REPORT)
    told = ClaudeSession(day=1).human("Rename the cart").search("cart").read("shop/refunds.py", "shop/cart.py")
    mine(asked, told)
    assert query(project, "SELECT question, paths, answered, effort FROM research_questions") == [
        {"question": "How does the refund ledger handle fees?", "paths": list(CODE), "answered": True, "effort": 3}
    ]


def test_differently_worded_questions_meet_by_meaning_and_files(project, mine):
    commit(project.root, {"shop/login.py": "# user login\n" * 3})
    titles = ["Explore user login", "Explore logging in a user"]
    sessions = [
        ClaudeSession(day=day).human("Go on").delegate("Have a look.", REPORT, reads=["shop/login.py"], title=title)
        for day, title in enumerate(titles)
    ]
    assert mine(*sessions) == {"For user login, start with `shop/login.py` (no architecture note yet)."}


class ScriptedResearcher:
    version = "scripted"

    def __init__(self, *results):
        self.results, self.cases = list(results), []

    def __call__(self, cases):
        self.cases += cases
        return [self.results.pop(0) for _ in cases]


def test_a_model_is_asked_once_and_its_answer_outlasts_it(project, mine, monkeypatch):
    commit(project.root, CODE)
    answer = TopicAnswer(subject="partial refunds", document="made/up.md", answered={0: False}, note="# Refunds")
    researcher = ScriptedResearcher(Waiting(), Done(answer, "call-1"))
    with monkeypatch.context() as patch:
        patch.setattr(stage, "researcher_for", lambda context: researcher)
        assert "the refund ledger" in mine(delegating(0), delegating(1)).pop()
        mine()
        mine()
    assert [case.asked[0].report for case in researcher.cases] == [REPORT.strip()] * 2
    assert mine() == {"For partial refunds, start with `shop/refunds.py` (no architecture note yet)."}
    assert query(project, "SELECT note, call_id FROM research_topics") == [{"note": "# Refunds", "call_id": "call-1"}]
    assert sorted(row["answered"] for row in query(project, "FROM research_questions")) == [False, True]
