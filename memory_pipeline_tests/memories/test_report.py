import random
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from memory_pipeline.memories.report.document import Entry, Quote, Report, Section, Table, as_html, as_markdown
from memory_pipeline_tests.sample import MARKUP, mined_sample_team
from memory_pipeline_tests.scripted_model import MODEL, PRICES, Server
from memory_pipeline_tests.support import commit, query, run_stages


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def both_forms(project):
    return Page(project.report_html.read_text()), Page(rendered(project.report_markdown.read_text()))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return mined_sample_team(tmp_path_factory.mktemp("sample"))


@pytest.mark.parametrize(
    ("title", "next_title", "expected"),
    [
        ("Fix first", "Lines to add", "AGENTS.md:6"),
        ("Lines to add", "What people keep correcting", "Never use floats for money."),
        ("What people keep correcting", "What agents keep researching", "Don't run the sandbox tests"),
        ("What agents keep researching", "Notes that are missing", "docs/architecture.md"),
        ("Notes that are missing", "What agents keep tripping on", "spoke/billing/refunds.py"),
        ("What agents keep tripping on", "Code heat map", "uv run pytest"),
        ("Code heat map", "Reading and cost", "spoke/billing/invoices.py"),
        ("Reading and cost", "\0", "has 1 bad line"),
    ],
)
def test_each_section_holds_what_the_sample_team_shows(sample, title, next_title, expected):
    for page in both_forms(sample):
        assert expected in page.text.rpartition(title)[2].partition(next_title)[0]


def test_transcript_text_is_shown_as_text_and_without_secrets(sample):
    for page in both_forms(sample):
        assert MARKUP[:30] in page.text
        assert not {"img", "script", "link"} & set(page.tags)
        assert "sk_test_FAKE" not in page.text


def test_a_second_run_writes_the_same_report(sample):
    before = sample.report_html.read_bytes(), sample.report_markdown.read_bytes()
    run_stages(sample, "report")

    assert (sample.report_html.read_bytes(), sample.report_markdown.read_bytes()) == before


def test_an_empty_warehouse_still_gets_a_report(project):
    run_stages(project, "report")

    assert "Nothing new has enough evidence yet" in project.report_markdown.read_text()


def test_a_models_summary_and_cost_are_reported(tmp_path, monkeypatch):
    with Server() as model:
        model.point_at(monkeypatch)
        project = mined_sample_team(tmp_path / "sample", model=MODEL, prices=PRICES)

    (spent,) = query(project, "SELECT sum(cost_usd) AS cost FROM llm_calls")
    for page in both_forms(project):
        assert "Agents skip the team's habits." in page.text
        assert f"${spent['cost']:.2f}" in page.text


def test_requests_that_wait_are_reported(tmp_path):
    project = mined_sample_team(tmp_path / "sample", model="exchange")

    assert "requests export" in project.report_markdown.read_text()


def test_a_commit_that_undid_another_is_reported_once_for_all_its_files(project):
    base = dict.fromkeys(("cart.py", "order.py"), "def total(items):\n    return sum(items)\n")
    fix = "def total(items):\n    if not items:\n        raise ValueError('nothing to add up')\n    return sum(items)\n"
    commit(project.root, base)
    commit(project.root, dict.fromkeys(base, fix), "Refuse an empty list", author="Ada")
    commit(project.root, base | {"notes.md": "Opening hours\n"}, "Add the opening hours", author="Bob")
    run_stages(project, "repository", "guard_log", "report")

    for page in both_forms(project):
        assert page.text.count("“Add the opening hours” by Bob takes back “Refuse an empty list” by Ada") == 1
        assert "cart.py and 1 more" in page.text


def test_a_repeated_line_is_listed_for_removal(project):
    line = "- Run the whole test suite before you open a pull request.\n"
    commit(project.root, {"AGENTS.md": f"# Rules\n\n{line}- Keep functions short.\n{line}"})
    run_stages(project, "repository", "known_memories", "memory_health", "report")

    for page in both_forms(project):
        assert "AGENTS.md:5" in page.text.rpartition("Lines to remove")[2]


def report_of(text):
    entry = Entry("rule", text, text, text, [Quote(text, text)], f"x{text}")
    return Report(text, text, [], [Section("Title", text, [entry], Table(["A", "B"], [(text, 1)]), [text])])


@pytest.mark.parametrize("render", [as_html, lambda report: rendered(as_markdown(report))])
def test_no_text_changes_the_structure(render):
    pieces = [
        *"`|\\*_#>-+=[]()!&~ \n\r\t",
        "```",
        "1.",
        "2)",
        "    ",
        "<b>",
        "</pre>",
        "<!--",
        "---",
        "[a]: /b",
        "word",
    ]
    plain = [tag for tag in Page(render(report_of("word"))).tags if tag != "code"]
    chance = random.Random(7)
    for _ in range(40 if render is as_html else 400):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 9))) + chance.choice(["x", "`", "\\", "#"])
        assert [tag for tag in Page(render(report_of(text))).tags if tag != "code"] == plain, text
