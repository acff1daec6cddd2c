import pytest

from memory_pipeline.models.classifier.spelling import mend_typos
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse
from memory_pipeline.store.tables.memories import Memory
from memory_pipeline_tests.support import commit, run_stages


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("Never publihs from a branch.", "Never publish from a branch."),
        ("Adress every review comment.", "Address every review comment."),
        ("Never run `npm publihs` or tools/publihs here.", None),
        ("Always start the linter first.", None),
        ("Never change the bankk table.", None),
        ("Never leave a setence unfinished.", None),
        ("Nunca hagas publihs desde ninguna rama.", None),
    ],
)
def test_only_an_obvious_typo_is_mended(project, typed, line):
    commit(project.root, {"README.md": "We publish the address of each bank, by the liter: see bankk and the linter."})
    run_stages(project, "repository")
    memory = Memory(memory_id="m", kind="rule", text=typed, region="", status="proposed", sessions=1, people=1)
    with warehouse.reading(project) as db:
        mend_typos(StageContext(project, Settings(), db), [memory])
    assert memory.text == (line or typed)
