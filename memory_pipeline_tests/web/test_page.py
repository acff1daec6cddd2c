"""The review page in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from memory_pipeline.memories import ledger
from memory_pipeline.operations import decisions
from memory_pipeline.project import Project
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.sample import MARKUP, mined_sample_team
from memory_pipeline_tests.scripted_model import MODEL, PRICES, Server
from memory_pipeline_tests.support import run_stages
from memory_pipeline_tests.web.conftest import reviewing

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
VIEWS = ("Queue", "Health", "Apply", "Flow", "Heat map", "Sessions", "Model calls")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS.split()) as it:
        yield it


@pytest.fixture
def blank_page(browser):
    """It fails the test on a script error, a breach of the page's policy, or a request to anywhere else."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert faults == []


@pytest.fixture
def page(blank_page, review):
    blank_page.goto(review.address)
    expect(blank_page.locator(".evidence").first).to_be_visible()
    return blank_page


def visit(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page).to_have_title(re.compile(view))
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")


def saved(page):
    page.evaluate("import('/js/api.js').then((api) => api.changesSaved())")


def test_the_queue_is_worked_through_by_keyboard(page, review):
    ids = [memory["memory_id"] for memory in review.get("memories")["memories"]]

    page.keyboard.type("apd3\n")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.press("e")
    page.get_by_label("Wording").fill("Keep the dock code small.")
    page.get_by_label("Region").fill("spoke/docks")
    page.keyboard.press("Enter")
    expect(page.get_by_text("4 of")).to_be_visible()
    page.keyboard.type("au")
    expect(page.get_by_text("Undone.")).to_be_visible()

    decided = ledger.in_force(review.project).decisions
    assert list(decided) == ids[:4]
    team, personal, dismissed, edited = decided.values()
    assert (team.action, team.personal, personal.personal) == ("approve", False, True)
    assert (dismissed.action, dismissed.reason) == ("dismiss", "Wrong, or no longer true")
    assert (edited.text, edited.region) == ("Keep the dock code small.", "spoke/docks")
    expect(page).to_have_url(re.compile(ids[4]))


def test_a_held_key_decides_once(page, review):
    for _ in range(5):
        page.keyboard.down("a")
    saved(page)

    assert len(ledger.in_force(review.project).approved) == 1


def test_a_refused_edit_keeps_what_was_typed(page, review):
    page.keyboard.type("r../elsewhere\n")

    expect(page.get_by_role("alert")).to_contain_text("outside the repository")
    expect(page.get_by_label("Region")).to_have_value("../elsewhere")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Region")).to_have_count(0)
    assert not ledger.in_force(review.project).decisions


def test_a_key_pressed_beside_an_open_edit_decides_nothing(page, review):
    page.keyboard.press("e")
    page.get_by_role("heading", name="Evidence").click()
    page.keyboard.press("a")
    saved(page)

    expect(page.get_by_label("Wording")).to_be_focused()
    assert not ledger.in_force(review.project).decisions


def test_a_decision_that_was_not_saved_does_not_look_saved(page, review):
    review.project.team_ledger.parent.write_text("in the way")
    page.keyboard.press("a")

    expect(page.locator("#toast")).to_contain_text("Not saved")
    expect(page.locator(".list .decided")).to_have_count(0)


def test_nothing_is_written_until_the_diff_is_applied(page, review):
    instructions = review.project.root / "AGENTS.md"
    page.keyboard.type("nWater the office plants.\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Water the office plants.")
    visit(page, "Apply")
    expect(page.locator(".diff")).to_contain_text("+- Water the office plants.")
    assert "plants" not in instructions.read_text()

    page.get_by_role("button", name="Write 1 file").click()

    expect(page.get_by_text("Nothing to write")).to_be_visible()
    assert "Water the office plants." in instructions.read_text()


def test_agents_proposals_and_flags_lead_the_queue(page, review):
    doubted = decisions.remember(review.project, "Deploy on Fridays.")
    decisions.flag(review.project, doubted.memory_id, "The Friday job was removed")
    decisions.propose(review.project, "Station names are unique per city.")
    page.reload()

    expect(page.locator(".list li").filter(has_text="from an agent")).to_contain_text("Station names")
    page.locator(".list li:nth-child(-n+2)").filter(has_text="flagged").click()
    expect(page.get_by_text("The Friday job was removed")).to_be_visible()


def test_a_finding_is_silenced(page, review):
    visit(page, "Health")
    stale = page.get_by_role("listitem").filter(has_text="AGENTS.md:6")
    stale.get_by_role("button", name="Silence").click()
    page.keyboard.type("1\n")

    expect(stale).to_have_count(0)
    assert list(review.project.root.glob(".memory-pipeline/silenced/health-*.json"))


def test_a_band_leads_to_its_messages_and_their_session(page):
    visit(page, "Flow")
    page.get_by_role("button", name="Human turns → May be lasting").press("Enter")
    page.get_by_role("link", name="Open session").first.click()

    expect(page.locator(".turn.human.cited")).to_be_visible()
    page.get_by_label("Only what people typed").check()
    expect(page.locator(".turn:not(.human)")).to_have_count(0)
    page.go_back()
    page.go_back()
    expect(page.get_by_role("heading", name="Human turns → May be lasting")).to_be_visible()


def test_the_heat_map_opens_a_files_sessions(page):
    visit(page, "Heat map")
    page.locator(".treemap .file", has_text="fares.py").first.click()

    expect(page.get_by_role("link", name="Add a student plan")).to_be_visible()


def test_a_long_session_is_read_a_page_at_a_time(blank_page, project, tmp_path):
    session = ClaudeSession()
    for number in range(450):
        session.human(f"Request number {number}.")
    run_stages(project, "repository", "sessions", sessions=[str(session.save(tmp_path / "sessions"))])
    with reviewing(project) as review:
        blank_page.goto(review.address)
        visit(blank_page, "Sessions")
        blank_page.get_by_role("searchbox").fill("number 100.")
        expect(blank_page.locator("mark")).to_have_text("number 100.")
        blank_page.locator("a.title").click()
        expect(blank_page.locator(".turn.cited")).to_be_in_viewport()
        for button, turns in (("Show earlier turns", 280), ("Show later turns", 450)):
            blank_page.get_by_role("button", name=button).click()
            expect(blank_page.locator(".turn")).to_have_count(turns)
        assert blank_page.locator(".said").all_inner_texts() == [f"Request number {n}." for n in range(450)]


def test_transcript_text_stays_text_in_every_view(blank_page, tmp_path, monkeypatch):
    page = blank_page
    with Server() as model:
        model.point_at(monkeypatch)
        project = mined_sample_team(tmp_path / "sample", model=MODEL, prices=PRICES)

    def shows_as_text(text=MARKUP[:30]):
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main :is(img, script, i, b > b, [href^=javascript])").count() == 0
        assert page.title() != "1"

    with reviewing(project) as review:
        page.goto(review.address)
        page.get_by_role("searchbox").fill("onerror")
        expect(page.get_by_text("1 memory, best first")).to_be_visible()
        expect(page.locator(".evidence").first).to_contain_text("<b>eve<b>")
        shows_as_text()
        page.get_by_role("link", name="Model call", exact=True).first.click()
        expect(page.get_by_role("heading", name="Prompt")).to_be_visible()
        shows_as_text("onerror")
        expect(page.locator(".figures")).to_contain_text("$0.")
        visit(page, "Model calls")
        shows_as_text(MODEL)
        visit(page, "Flow")
        page.get_by_role("button", name=re.compile("^Rules:")).click()
        shows_as_text()
        visit(page, "Heat map")
        shows_as_text("<i>page.html")
        visit(page, "Sessions")
        page.get_by_role("link", name="Fix the template").first.click()
        expect(page.locator(".transcript")).to_be_visible()
        shows_as_text()


def test_every_view_fits_a_narrow_window(page):
    page.set_viewport_size({"width": 380, "height": 700})
    for view in VIEWS:
        visit(page, view)
        assert page.evaluate("[document.documentElement, view].every((box) => box.scrollWidth <= innerWidth)"), view


def test_each_state_without_data_names_the_next_step(blank_page, project, tmp_path):
    with reviewing(Project(project.root, tmp_path / "unused")) as review:
        blank_page.goto(review.origin)
        expect(blank_page.locator("main")).to_contain_text("This page is locked")
        blank_page.goto(review.address)
        expect(blank_page.locator("main")).to_contain_text("Nothing has been mined yet")
        assert review.token not in blank_page.url
        visit(blank_page, "Flow")
        expect(blank_page.locator("main")).to_contain_text("memory-pipeline run")
        blank_page.keyboard.press("?")
        expect(blank_page.get_by_role("dialog")).to_contain_text("Dismiss, with a reason")
        blank_page.keyboard.press("Escape")
    visit(blank_page, "Sessions")
    expect(blank_page.locator("main")).to_contain_text("The review server has stopped")
