import re
import runpy
from pathlib import Path

from memory_pipeline.operations.demo import lay_out
from memory_pipeline.project import Project
from memory_pipeline_tests.support import query, run_stages

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_pages_match_the_code():
    for name, page in runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page(), "Run `make docs`."


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_files_that_contributors_are_sent_to_exist():
    text = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.toml|\.txt))`", text)
    assert paths
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "memory_pipeline" / path).exists()
    ] == []


def test_links_resolve_and_the_readme_lists_every_page():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_example_queries_run(tmp_path):
    root, sessions = lay_out(tmp_path / "team")
    project = Project(root, tmp_path / "state")
    run_stages(project, sessions=[str(sessions)])
    examples = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "sql.md").read_text(encoding="utf-8"), re.S)
    assert examples
    for example in examples:
        assert query(project, example), example
