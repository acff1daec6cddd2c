import json
import shutil
from datetime import datetime

import pytest

from memory_pipeline_tests.transcripts.unpacking import unpack


@pytest.mark.parametrize("team", ["entire-cli", "git-sync", "code-insights", "chkit", "agent-tail"])
def test_human_turns_are_found_and_machine_turns_are_not(reader, shared, team):
    unpack(shared / "corpus" / team / "transcripts.tar.zst", reader.folder)
    outcome = reader.run()
    shutil.rmtree(reader.folder)
    turns = reader.rows("SELECT session_id, message_id, timestamp FROM messages WHERE author = 'human'")
    human = {(session, key) for session, *keys in turns for key in keys}
    found = {True: [], False: []}
    for line in (shared / "corpus" / team / "human_turns.jsonl").read_text(encoding="utf-8").splitlines():
        label = json.loads(line)
        key = label["message_id"] or datetime.fromisoformat(label["timestamp"].removesuffix("Z"))
        found[label["machine"]].append((label["session_id"], key) in human)
    assert outcome.counts["transcripts_failed"] == 0
    assert sum(found[False]) >= 0.99 * len(found[False])
    assert sum(found[True]) < 0.1 * len(found[True]) or not found[True]
