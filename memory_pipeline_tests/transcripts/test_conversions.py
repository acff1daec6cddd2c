from itertools import permutations

import pytest

from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.transcripts import samples
from memory_pipeline_tests.transcripts.samples import codex_line, codex_turn

RULE = "No. Round a price once, at the very end."
TALK = [("Add coupons to the cart.", "Added, rounding on each line."), (RULE, "Moved the rounding to the end.")]
WITNESSES = "SELECT witness_id FROM sessions ORDER BY session_id"


def claude(talk):
    session = ClaudeSession("original", cwd=samples.CWD)
    for prompt, reply in talk:
        session.human(prompt).shell("make").agent(reply)
    return session.text()


def codex(name, talk, imported=True):
    records = [codex_line("session_meta", id=name, cwd=samples.CWD)]
    for number, (prompt, reply) in enumerate(talk):
        records += codex_turn(f"external-import-turn-{number}" if imported else f"{name}{number}", prompt)
        replies = ["[external_agent_tool_result]\nA file's text\n[/external_agent_tool_result]"] * imported
        replies += [reply] + ["<EXTERNAL SESSION IMPORTED>"] * (imported and number == len(talk) - 1)
        records += [codex_line("event_msg", type="agent_message", message=text) for text in replies]
    return records


@pytest.mark.parametrize("imported", [True, False])
def test_a_copy_in_another_format_is_one_witness_in_any_order(another_reader, imported):
    longer = [*TALK, ("Now ship it", "Shipped.")]
    results = []
    for order in permutations([("a", claude(TALK)), ("b", codex("copy", longer, imported))]):
        reader = another_reader()
        for name, content in order:
            reader.write(name, content)
            reader.run()
        assert len(set(reader.column(WITNESSES))) == 1
        assert sorted(text for _, text in reader.said()) == sorted(prompt for prompt, _ in longer)
        assert reader.column("SELECT count(*) FROM messages WHERE text LIKE '%file''s text%'") == [0]
        results.append(reader.everything())
    assert results[0] == results[1]


def test_an_original_takes_its_words_back_from_two_imports(reader):
    reader.write("b", codex("first", TALK))
    reader.write("c", codex("second", TALK))
    reader.run()
    assert len(set(reader.column(WITNESSES))) == 1
    reader.write("a", claude(TALK))
    reader.run()
    assert reader.column(WITNESSES) == ["original"] * 3
    assert reader.column("SELECT session_id FROM messages WHERE author = 'human'") == ["original"] * 2


def test_the_same_prompts_with_other_replies_are_separate_sightings(reader):
    reader.write("a", claude([*TALK, ("commit", "Done.")]))
    for name in ("one", "two"):
        talk = [(prompt, f"{reply} Says {name}.") for prompt, reply in TALK]
        reader.write(name, codex(name, [*talk, ("commit", "Done.")]))
    reader.run()
    assert reader.column(WITNESSES) == ["one", "original", "two"]
