import json

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.models.evaluation.golden import read_golden
from memory_pipeline.models.evaluation.proposals import Proposal
from memory_pipeline.models.evaluation.readings import recorded_counts, score_readings
from memory_pipeline.operations.demo import lay_out
from memory_pipeline.project import Project
from memory_pipeline.text.ids import content_id
from memory_pipeline_tests.support import cli, cli_json, run_stages

DATABASE = "Run `make db-up` before the integration tests; without it they hang and print nothing."
LOCALE = "Adding a locale also needs an entry in `i18n/index.ts`."
MONEY = "Hold amounts of money in integer cents, never in floats."


def line(text, verdict="commit", origin="model", cites="m", quoted=False, **fields):
    evidence = [{"session_id": "s", "message_id": cites}]
    row = {"origin": origin, "text_hash": content_id(text), "verdict": verdict, "evidence": evidence, **fields}
    return row if quoted else row | {"text": text}


def written(folder, *lines):
    (folder / "readings.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in lines))
    return read_golden(folder).readings


def proposal(text, cites="m", status="proposed", personal=False):
    return Proposal(text, "rule", text, status, {("s", cites)}, 0.5, personal)


def scored(proposals, readings):
    return {measure.name: (measure.value, measure.misses) for measure in score_readings(proposals, readings)}


@pytest.mark.parametrize(
    ("read", "proposed", "has_verdict"),
    [
        (line(DATABASE, quoted=True), proposal(DATABASE, cites="other"), True),
        (line(DATABASE), proposal(DATABASE.replace("; without", ". Without")), True),
        (line(DATABASE), proposal(DATABASE.replace("; without", ". Without"), cites="other"), False),
        (line(DATABASE), proposal("The integration tests need a database."), False),
        (line(DATABASE, quoted=True), proposal(MONEY), False),
    ],
)
def test_a_verdict_carries_over_only_to_the_same_line(tmp_path, read, proposed, has_verdict):
    assert scored([proposed], written(tmp_path, read))["first 20 with a verdict"][0] == has_verdict


@pytest.mark.parametrize(
    ("verdict", "marked", "right"),
    [("commit", False, 1), ("personal", True, 1), ("personal", False, 0), ("reword", False, 0), ("no", True, 0)],
)
def test_a_personal_line_is_right_only_if_this_run_marks_it(tmp_path, verdict, marked, right):
    readings = written(tmp_path, line(MONEY, verdict, personal=not marked))
    assert scored([proposal(MONEY, personal=marked)], readings)["right, of those"][0] == right


def test_the_latest_verdict_on_the_very_wording_holds(tmp_path):
    readings = written(tmp_path, line(MONEY), line(MONEY, "no", reason="false"), line(MONEY.rstrip(".")))
    assert scored([proposal(MONEY)], readings)["false, of those"] == (1, [MONEY])


def test_only_the_first_twenty_count_but_any_memory_can_find_a_reference_line(tmp_path):
    reference = [line(text, origin="reference", cites=text) for text in (DATABASE, LOCALE, MONEY, "Tag each release.")]
    readings = written(tmp_path, *reference, line("Be careful.", "no", "reference", reason="generic"))
    unread = [proposal(f"Line {number}.") for number in range(19)]
    candidate = proposal("A new locale must be added to `i18n/index.ts` too.", LOCALE, "candidate")
    measures = scored([candidate, proposal(DATABASE), *unread, proposal(MONEY)], readings)
    assert measures["first 20 with a verdict"][0] == pytest.approx(1 / 20)
    assert measures["right lines against the reference's"][0] == 1 / 4
    assert measures["reference's right lines found"] == (3 / 4, ["Tag each release."])
    assert measures["reference's right lines proposed"] == (2 / 4, [LOCALE, "Tag each release."])


def test_the_recorded_counts_come_from_the_file(tmp_path):
    readings = written(
        tmp_path,
        line(MONEY, "personal", personal=True),
        line(LOCALE, "personal"),
        line(DATABASE, "no", "no model", reason="false"),
    )
    assert [(m.stage, m.name, m.value, m.cases) for m in recorded_counts(readings)] == [
        ("recorded: model", "right lines", 1, 2),
        ("recorded: model", "false lines", 0, 2),
        ("recorded: no model", "right lines", 0, 1),
        ("recorded: no model", "false lines", 1, 1),
    ]


def test_an_unknown_verdict_is_refused_with_its_line(tmp_path):
    with pytest.raises(UserError, match=r"readings\.jsonl:2"):
        written(tmp_path, line(MONEY), line(LOCALE, "maybe"))


def test_eval_needs_only_the_readings(tmp_path):
    root, sessions = lay_out(tmp_path / "team")
    project = Project(root, tmp_path / "state")
    run_stages(project, sessions=[str(sessions)])
    first, second, *_ = (memory["text"] for memory in cli_json(project, "list"))
    written(tmp_path, line(first, quoted=True), line(second, "no", reason="false"), line(LOCALE, origin="reference"))
    rows = {(row["stage"], row["measure"]): row["value"] for row in cli_json(project, "eval", "--golden", tmp_path)}
    assert rows["reading", "right, of those"] == rows["reading", "false, of those"] == 0.5
    assert rows["recorded: reference", "right lines"] == rows["reading", "right lines against the reference's"] == 1
    assert LOCALE in cli(project, "eval", "--golden", tmp_path, "--misses").stdout
