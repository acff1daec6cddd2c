import pytest

from memory_pipeline.models.evaluation import comparison
from memory_pipeline.models.evaluation.measures import share
from memory_pipeline.project import Project


@pytest.mark.parametrize(
    ("earlier", "compared"),
    [
        (share("s", "old", {"a": False, "b": True, "c": False, "d": False}), (0.25, ["a", "d"], ["b"])),
        (share("s", "another", {"a": False}), (None, [], [])),
        ([], (None, [], [])),
    ],
)
def test_a_comparison_names_the_cases_that_changed(tmp_path, earlier, compared):
    project = Project(tmp_path, tmp_path)
    comparison.save(project, "first", earlier)
    now = share("s", "old", {"a": True, "b": False, "c": False, "d": True}) + share("s", "new", {"e": False})
    rows = comparison.rows(project, now, "first")
    assert [(row["change"], row["fixed"], row["broken"]) for row in rows] == [compared, (None, [], [])]
