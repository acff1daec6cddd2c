"""The `shards` stage: every miner's sightings, with their witnesses, kept only where the quote is really there."""

from memory_pipeline.miners import fact_extractions as facts
from memory_pipeline.miners import human_corrections as corrections
from memory_pipeline.miners.pitfalls import collecting as pitfalls
from memory_pipeline.miners.research import questions as research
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
        # Written anew, which DuckDB does several times faster than an update.
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE supported AS
                SELECT shards.* REPLACE (s.person AS person, s.witness_id AS witness_id,
                                         coalesce(m.timestamp, s.started_at) AS timestamp), s.started_at
                FROM shards JOIN messages m USING (session_id, message_id) JOIN sessions s USING (session_id)
                WHERE shards.quote <> '' AND contains(m.text, shards.quote)
                  AND (shards.kind <> 'rule' OR m.author = 'human');
                DELETE FROM shards;
                INSERT INTO shards BY NAME
                SELECT * EXCLUDE started_at FROM supported WHERE {context.in_dates("started_at")} ORDER BY shard_id"""
        )
        unsupported = len(sightings) - db.value("SELECT count(*) FROM supported")
        db.execute("DROP TABLE supported")
    return Outcome(counts={"dropped for a quote that is not there": unsupported})
