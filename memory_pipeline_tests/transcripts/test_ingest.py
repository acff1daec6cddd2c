import os
import random
import shutil

import pytest

from memory_pipeline.errors import UserError
from memory_pipeline.store import warehouse
from memory_pipeline.transcripts import ingest
from memory_pipeline.transcripts.archive import storing as archive
from memory_pipeline.transcripts.forgotten import Forgotten, save_forgotten
from memory_pipeline.transcripts.reading import transcript as reading
from memory_pipeline.transcripts.reading import workers
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import commit
from memory_pipeline_tests.transcripts import samples


def test_only_new_or_changed_files_are_read_and_deleted_ones_stay(reader):
    first, second = ClaudeSession().human("one"), ClaudeSession().human("two")
    reader.run(first, second)
    before = reader.column("SELECT revision FROM sessions ORDER BY session_id")
    assert reader.run().counts["transcripts_read"] == 0
    assert reader.run(second.human("three")).counts["transcripts_read"] == 1
    after = reader.column("SELECT revision FROM sessions ORDER BY session_id")
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)
    shutil.rmtree(reader.folder)
    assert "does not exist" in reader.run().notes[0]
    assert [text for _, text in reader.said()] == ["one", "two", "three"]


def test_a_shorter_copy_never_replaces_a_longer_one(reader):
    session = ClaudeSession().human("one")
    short = session.text()
    reader.run(session.human("two"))
    reader.write(f"{session.session_id}.jsonl", short)
    reader.write("z.jsonl", short)
    reader.run()
    assert len(reader.said()) == 2


def test_a_fork_keeps_only_what_is_its_own(reader):
    original = ClaudeSession("z-original").human("never amend").read("a.py")
    reader.run(original.fork("a-fork").human("go on"))
    shutil.rmtree(reader.folder)
    reader.run(original)
    assert reader.rows("SELECT session_id, text FROM messages ORDER BY 1") == [
        ("a-fork", "go on"),
        ("z-original", "never amend"),
    ]
    assert reader.calls("session_id") == [("z-original",)]
    assert reader.rows("SELECT parent_session_id, witness_id FROM sessions ORDER BY session_id") == [
        ("z-original", "z-original"),
        (None, "z-original"),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_arrival_equals_a_rebuild(reader, another_reader, seed):
    chance = random.Random(seed)
    sessions = [ClaudeSession(f"s{chance.random()}").human("start")]
    copies = []
    for step in range(14):
        session = chance.choice(sessions)
        if chance.random() < 0.3:
            sessions.append(session := session.fork(f"s{chance.random()}"))
        else:
            session.human(f"step {step}").shell("make", fails="no rule")
        copies.append(session.text())
    copies.append(sessions[0].text())
    rebuilt = another_reader()
    for number, text in enumerate(copies):
        rebuilt.write(f"{number}.jsonl", text)
    rebuilt.run()
    chance.shuffle(copies)
    for number, text in enumerate(copies):
        reader.write(f"{number}.jsonl", text)
        if number % 3 == 2:
            reader.run()
            shutil.rmtree(reader.folder)
    assert reader.everything() == rebuilt.everything()
    assert len(set(reader.said())) == len(reader.said())


def test_a_run_that_stops_midway_resumes(reader, another_reader, monkeypatch):
    original = ClaudeSession().human("one")
    sessions = [original, original.fork("fork").human("two"), ClaudeSession().human("three")]
    undisturbed = another_reader()
    undisturbed.run(*sessions)
    monkeypatch.setattr(ingest, "_BATCH_FILES", 1)

    def two_then_stop(sources, *how):
        yield from workers.read_all(sources[:2], *how)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ingest, "read_all", two_then_stop)
        reader.run(*sessions)
    assert reader.run().counts["transcripts_read"] == 1
    assert reader.everything() == undisturbed.everything()


def test_new_rules_read_again_and_redact_what_can_no_longer_be_read(reader, monkeypatch):
    gone = ClaudeSession("gone").human("hello").save(reader.folder)
    reader.run(ClaudeSession("here").human("hello"))
    gone.unlink()
    with warehouse.writing(reader.project) as db:
        db.execute("UPDATE messages SET text = 'the password is tr0ub4dor'")
    for module in (reading, archive):
        monkeypatch.setattr(module, "RULES_VERSION", "next")
    reader.run()
    assert reader.said() == [("typed", "the password is [REDACTED]"), ("typed", "hello")]


def test_several_cores_give_the_same_rows(reader, another_reader, monkeypatch):
    other = another_reader()
    for sample in samples.ALL:
        reader.write(f"chat/{sample.__name__}", sample())
        other.write(f"chat/{sample.__name__}", sample())
    reader.run()
    monkeypatch.setattr(workers, "BYTES_PER_WORKER", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers, "read_source", None)  # Only the workers have it now.
    other.run()
    assert other.everything() == reader.everything()


def test_what_was_forgotten_is_not_read_in(reader):
    forgotten = Forgotten()
    forgotten.add(sessions=["secret-work"], people=["lin"], texts=["Project Bluebird"])
    save_forgotten(reader.project, forgotten)
    reader.run(
        ClaudeSession("secret-work").human("one").delegate("look", reads=["a.py"]),
        ClaudeSession(person="lin").human("two"),
        ClaudeSession("kept").human("about Project Bluebird").shell("echo Project Bluebird"),
    )
    assert reader.column("SELECT session_id FROM sessions") == ["kept"]
    assert reader.said() == [("typed", "about [forgotten]")]
    assert reader.calls("argument") == [("echo [forgotten]",)]


def test_with_no_transcripts_it_says_where_it_looked(reader, home):
    with pytest.raises(UserError, match=r"(?s)\.claude.*\.codex.*Entire.*--sessions PATH"):
        reader.run(sessions=[])
    with pytest.raises(UserError, match=r"nowhere \(does not exist\)"):
        reader.run(sessions=[str(home / "nowhere")])
    reader.write("notes.txt", "not a transcript")
    with pytest.raises(UserError, match=r"no known format in 1 file: .*notes\.txt"):
        reader.run()


def test_paths_follow_the_tracked_files_as_a_rebuild_would(reader, another_reader):
    sessions = [ClaudeSession(cwd="/home/ada/shop/billing").read("tax.py"), ClaudeSession().read("notes.txt")]
    reader.run(*sessions)
    assert (["tax.py"],) in reader.calls("paths")
    commit(reader.project.root, {"billing/tax.py": ""})
    assert reader.run().counts["transcripts_read"] == 1
    assert (["billing/tax.py"],) in reader.calls("paths")
    rebuilt = another_reader()
    rebuilt.run(*sessions)
    assert reader.everything() == rebuilt.everything()
    assert reader.run().counts["transcripts_read"] == 0
