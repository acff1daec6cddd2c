import json
import pickle
import random
import subprocess
import sys

import msgspec
import pytest
import zstandard

from memory_pipeline.repo.tree import Tree
from memory_pipeline.transcripts import limits
from memory_pipeline.transcripts.finding.scope import Scope
from memory_pipeline.transcripts.forgotten import Forgotten
from memory_pipeline.transcripts.reading.transcript import Rules, read_source
from memory_pipeline.transcripts.source import LocalFile, Source
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.transcripts import samples

ODD_VALUES = [None, True, 0, -1, 1e300, 2**70, "", "Z", "\0", "\ud800", "/", "9999-12-31T23:59:59-23:00", [], [[]], {}]
ODD_VALUES += [[None], [1], {"text": 1}, {"": {}}, [{"type": "text"}], "<memory-pipeline>", "*** Update File: ", "~"]


def source_of(path):
    return Source(str(path), "", path.stat().st_size, LocalFile(str(path)), "test")


def rules_of(project):
    return Rules(Scope(str(project.root), Tree(["app/cart.py"])), Forgotten())


def test_bad_lines_are_reported_and_the_session_is_kept(reader):
    session = ClaudeSession().human("one").human("two CUT").human("caf BYTE").human("four").human("five").human("six")
    one, two, three, four, five, six = session.text().encode().splitlines()
    lines = [
        b"<<<<<<< HEAD",
        one,
        one,
        two.replace(b"CUT", b"\\ud83d"),
        three.replace(b" BYTE", b"\xe9"),
        b'{"type":"user","message":' + b"[" * 100_000,
        b'{"type":"hologram"}',
        four + five,
        six[:60],
    ]
    reader.write("a.jsonl", b"\n".join(lines))
    reader.write("b.zst", b"\x28\xb5\x2f\xfd damaged beyond use")
    reader.write("c.db", samples.opencode_database()[:5000])
    reader.write("empty.jsonl", b"")
    failed, damaged, unknown = reader.run().notes
    assert [text for _, text in reader.said()] == ["one", "two ?", "caf\ufffd", "four", "five"]
    assert "2 transcripts" in failed and "damaged" in failed
    assert "a.jsonl (line 1: not valid JSON)" in damaged
    assert "claude-code hologram (1)" in unknown
    ((count, problems),) = reader.rows("SELECT bad_lines, problems FROM transcripts WHERE bad_lines > 0")
    assert (count, problems[-1]) == (3, "line 9: the last line is cut short")


def test_a_line_of_tens_of_megabytes_is_read_and_a_longer_one_is_skipped(reader):
    session = ClaudeSession().shell("make", fails="x" * 30 * limits.MIB).human("y" * limits.LINE_BYTES).human("after")
    notes = reader.run(session).notes
    assert reader.said() == [("typed", "after")]
    assert reader.calls("failed") == [(True,)]
    assert "line 3: longer than 64 MiB" in notes[0]


def test_a_command_of_a_million_blank_lines_is_read(reader):
    reader.run(ClaudeSession().shell("\n" * 10**6 + "make"))
    assert reader.calls("action") == [("shell",)]


def test_a_number_where_a_database_should_hold_a_record_costs_only_itself(reader):
    rows = [("composerData:a", 10**15), ("composerData:b", {"conversation": [{"type": 1, "text": "hello"}]})]
    reader.write("state.vscdb", samples.database(cursorDiskKV=["key, value", *rows]))
    assert reader.run().counts["bad_lines"] == 1
    assert reader.said() == [("typed", "hello")]


def _bomb(path, start, filler, megabytes):
    block = filler * (limits.MIB // len(filler))
    path.write_bytes(zstandard.compress(start.encode()) + zstandard.compress(block) * megabytes)


def _sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start.encode())
        file.truncate(size)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_input_past_a_limit_is_refused_under_a_memory_cap(project, tmp_path):
    line, page = samples.claude_code(), samples.aider()
    cases = {
        "more than 1024 MiB": lambda path: _sparse(path, line * 3, 8 * limits.FILE_BYTES),
        "more than 1024 MiB of content": lambda path: _bomb(path, line * 3, b"x", 20_000),
        "more than 2,000,000 lines": lambda path: _bomb(path, line * 3, b"\n", 500),
        "more than 10,000 unreadable lines": lambda path: _bomb(path, line * 3, b"x\n", 500),
        "larger than 128 MiB": lambda path: _bomb(path, page, b"x", 20_000),
        "a document larger": lambda path: _sparse(path, page, 2 * limits.DOCUMENT_BYTES),
        "nested too deeply": lambda path: path.write_text('{\n"projectHash": "", "content": ' + "[" * 10**6),
    }
    for number, write in enumerate(cases.values()):
        write(tmp_path / str(number))
    work = [(source_of(tmp_path / str(number)), rules_of(project)) for number in range(len(cases))]
    script = """
import pickle, resource, sys
from memory_pipeline.transcripts.reading.transcript import read_source
resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
for source, rules in pickle.load(sys.stdin.buffer):
    row = read_source(source, rules).transcript
    print(row.status, *row.problems)
"""
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(work), capture_output=True, check=True)
    for cause, result in zip(cases, done.stdout.decode().splitlines(), strict=True):
        assert result.startswith("failed") and cause in result


def _mutated_value(value, chance):
    if isinstance(value, dict) and value and chance.random() < 0.85:
        key = chance.choice(list(value))
        if chance.random() < 0.15:
            return {name: inner for name, inner in value.items() if name != key}
        return value | {key: _mutated_value(value[key], chance)}
    if isinstance(value, list) and value and chance.random() < 0.85:
        index = chance.randrange(len(value))
        return [*value[:index], _mutated_value(value[index], chance), *value[index + 1 :]]
    return chance.choice(ODD_VALUES)


def mutated(content, chance):
    """With other values in its JSON, its lines out of order, or its bytes damaged."""
    if isinstance(content, str) and content.startswith("{\n") and chance.random() < 0.8:
        return json.dumps(_mutated_value(json.loads(content), chance), indent=1).encode()
    if isinstance(content, str) and chance.random() < 0.8:
        lines = content.split("\n")
        for _ in range(chance.randint(1, 4)):
            index = chance.randrange(len(lines))
            if lines[index].startswith('{"') and chance.random() < 0.7:
                lines[index] = json.dumps(_mutated_value(json.loads(lines[index]), chance))
            else:
                lines[index] = chance.choice(lines)
        return "\n".join(lines).encode()
    data = bytearray(content.encode() if isinstance(content, str) else content)
    used = [index for index, byte in enumerate(data) if byte]
    for index in chance.choices(used, k=chance.randint(1, 4)):
        data[index] = chance.randrange(256)
    return bytes(data[: chance.choice(used)] if chance.random() < 0.2 else data)


@pytest.mark.parametrize("sample", samples.ALL)
def test_no_damage_breaks_a_reader(project, tmp_path, sample):
    chance, path, rules = random.Random(sample.__name__), tmp_path / "damaged", rules_of(project)
    for _ in range(300):
        path.write_bytes(content := mutated(sample(), chance))
        reading = read_source(source_of(path), rules)
        assert "bug" not in " ".join(reading.transcript.problems), content
        msgspec.json.encode(reading)
        for rows in reading.sessions:
            assert rows.session.session_id
            assert len({message.message_id for message in rows.messages}) == len(rows.messages)


def test_whatever_is_read_from_damaged_files_can_be_stored(reader):
    chance = random.Random(1)
    for number in range(400):
        reader.write(str(number), mutated(chance.choice(samples.ALL)(), chance).replace(b"-1", b"-%d" % number))
    reader.run()
    assert reader.column("SELECT count(*) FROM transcripts") == [400]
    assert reader.column("SELECT count(*) - count(DISTINCT (session_id, message_id)) FROM messages") == [0]
