from memory_pipeline.memories.grouping.relations import relate
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline_tests.models.conftest import new_run, server
from memory_pipeline_tests.scripted_model import MODEL, completion, items_of

__all__ = ["new_run", "server"]


def shard(text):
    return Shard(
        shard_id=text, kind="rule", text=text, reasoning="", session_id="s", message_id="m", quote=text, strength=1
    )


def test_repetition_is_told_from_contradiction(server, new_run):
    def script(body):
        n = {text: number for number, text in items_of(body).items()}
        return completion([{"same": [n["squash"], n["one commit"], n["flatten"]], "opposite": [n["keep merges"], 99]}])

    server.script = script
    pairs = [("squash", "one commit"), ("squash", "keep merges"), ("flatten", "lint")]
    rows = relate(new_run(), MODEL, [(shard(first), shard(second)) for first, second in pairs])
    assert len(items_of(server.received[0])) == 5
    assert {(*sorted([row.shard_id, row.other_id]), row.relation) for row in rows} == {
        ("one commit", "squash", "same"),
        ("keep merges", "squash", "opposite"),
        ("flatten", "lint", "different"),
        ("flatten", "squash", "same"),
    }
