"""The `shards` stage: every miner's sightings, with their witnesses, kept only where the quote is really there."""

from memory_pipeline.mining import corrections, facts
from memory_pipeline.mining.pitfalls import stage as pitfalls
from memory_pipeline.mining.research import stage as research
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.memories import Shard


def collect_shards(context: StageContext) -> Outcome:
    db = context.db
    sightings = {
        shard.shard_id: shard
        for miner in (corrections, facts, pitfalls, research)
        for shard in miner.sightings(context)
    }
    with db.transaction():
        db.replace(Shard, (sightings[shard_id] for shard_id in sorted(sightings)))
        # Only a person makes a rule: whatever else stands in a transcript may have come from a tool or a web page.
        unsupported = db.value(
            """DELETE FROM shards WHERE NOT EXISTS (
                   SELECT 1 FROM messages m
                   WHERE m.session_id = shards.session_id AND m.message_id = shards.message_id
                     AND shards.quote <> '' AND contains(m.text, shards.quote)
                     AND (shards.kind <> 'rule' OR m.author = 'human'))"""
        )
        db.execute(
            f"""DELETE FROM shards
                WHERE session_id NOT IN (SELECT session_id FROM sessions WHERE {context.in_dates("started_at")});

                UPDATE shards SET person = s.person, witness_id = s.witness_id,
                                  timestamp = coalesce(m.timestamp, s.started_at)
                FROM messages m JOIN sessions s USING (session_id)
                WHERE m.session_id = shards.session_id AND m.message_id = shards.message_id"""
        )
    return Outcome(counts={"dropped for a quote that is not there": unsupported})
