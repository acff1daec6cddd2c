from datetime import timedelta

import pytest

from memory_pipeline.miners.research.investigations import is_research
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.scripted_model import MODEL, PRICES, completion, items_of
from memory_pipeline_tests.support import commit, query, run_stages

CODE = {"shop/refunds.py": "# A refund ledger entry.\n" * 4, "shop/cart.py": ""}
GUIDE = "# Refund ledger\n\n" + "The refund ledger is append-only; see refunds.py.\n" * 6
REPORT = "Entries are appended by `post` in shop/refunds.py, and nothing else writes them. " * 3
POINTER = "For the refund ledger, read `docs/money.md` before searching the code."
WITH_MODEL = {"model": MODEL, "prices": PRICES}


def delegating(day, report=REPORT):
    request = "I need to understand how the refund ledger records partial refunds."
    session = ClaudeSession(day=day).human("Fix the rounding")
    return session.delegate(request, report, reads=["shop/refunds.py"], title="Explore refund ledger")


@pytest.fixture
def mine(project, tmp_path):
    """Adds sessions, and returns the pointers' texts."""

    def run(*sessions, **settings):
        for session in sessions:
            session.save(tmp_path / "sessions")
        stages = ("repository", "sessions", "research_questions", "shards")
        run_stages(project, *stages, sessions=[str(tmp_path / "sessions")], **settings)
        return {row["text"] for row in query(project, "FROM shards")}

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


def test_a_recurring_question_gives_no_pointer_until_a_document_answers_it(project, mine):
    commit(project.root, CODE)
    assert mine(delegating(0)) == set()
    assert mine(delegating(1, "I could not find it.")) == set()
    assert query(project, "SELECT paths FROM research_topics") == [{"paths": ["shop/refunds.py"]}]
    commit(project.root, {"docs/money.md": "\ufeff" + GUIDE.replace("\n", "\r\n")}, date="2026-02-01T09:00:00Z")
    assert mine() == {POINTER}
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
    mine(*sessions)
    assert query(project, "SELECT subject, sessions, paths FROM research_topics") == [
        {"subject": "user login", "sessions": 2, "paths": ["shop/login.py"]}
    ]


def test_a_pointers_questions_must_be_later_than_its_document(project, mine):
    commit(project.root, CODE | {"docs/money.md": GUIDE}, date="2026-03-03T10:00:00Z")
    wrote_it = delegating(2)
    wrote_it.time += timedelta(hours=3)
    assert mine(delegating(0), wrote_it.agent("The guide is committed.")) == set()
    later = delegating(3)
    assert mine(later) == {POINTER}
    assert query(project, "SELECT session_id FROM shards") == [{"session_id": later.session_id}]


def researched(**fields):
    entry = {"n": 1, "subject": "partial refunds", "answering_reports": [2], "document": 7, "note": ""}
    return lambda body: completion([entry | fields])


def test_a_model_is_asked_once_and_its_answer_outlasts_it(project, mine, server):
    commit(project.root, CODE)
    server.script = researched(note="# Refunds")
    mine(delegating(0), delegating(1), model="exchange")
    assert query(project, "SELECT subject, call_id FROM research_topics") == [
        {"subject": "the refund ledger", "call_id": None}
    ]
    mine(**WITH_MODEL)
    mine(**WITH_MODEL)
    [request] = server.received
    assert "nothing else writes them" in items_of(request)[1]
    mine()
    assert query(project, "SELECT subject, note, document, call_id IS NOT NULL AS paid FROM research_topics") == [
        {"subject": "partial refunds", "note": "# Refunds", "document": None, "paid": True}
    ]
    assert sorted(row["answered"] for row in query(project, "FROM research_questions")) == [False, True]


@pytest.mark.parametrize(("choice", "document", "lines"), [(7, None, 2), (1, "docs/money.md", 0)])
def test_a_note_keeps_only_lines_true_of_todays_code(project, mine, server, choice, document, lines):
    guide = f"Connect to postgres://shop:hunter2secret@db/shop\n{GUIDE}"
    commit(project.root, CODE | {"shop/retry.py": "def retry_refund(): ...\n", "docs/money.md": guide})
    note = ["- Start at `shop/refunds.py`.", "- `retry_refund` backs off.", "- `RefundQueue.drainAll` empties it."]
    server.script = researched(document=choice, note="\n".join(note))
    mine(delegating(0), delegating(1, f"{REPORT} See drainAll."), **WITH_MODEL)
    assert query(project, "SELECT document, note FROM research_topics") == [
        {"document": document, "note": "\n".join(note[:lines])}
    ]
    assert "postgres://" in str(server.received) and "hunter2secret" not in str(server.received)
