"""The `shards` stage: every miner's sightings, with their witnesses, kept only where the quote is really there."""

from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.ids import content_id

# What each miner's table gives of a shard. A pointer becomes a line only once a model has read its document.
_SIGHTINGS = (
    """SELECT kind, text, reasoning, session_id, message_id, quote, tier, call_id, paths, strength, outright
       FROM rule_extractions""",
    """SELECT kind, text, reasoning, session_id, message_id, quote, tier, call_id, paths, p_fact AS strength, effort
       FROM fact_extractions""",
    """SELECT 'pitfall' AS kind, text, reasoning, session_id, message_id, quote, call_id, topic, paths, strength,
              if(call_id IS NULL, 'builtin', 'model') AS tier, calls_lost AS effort
       FROM pitfalls JOIN pitfall_sightings USING (topic)""",
    """SELECT 'pointer' AS kind, format('For {}, read `{}` before searching the code.', subject, document) AS text,
              'Agents researched it although this document covers it.' AS reasoning, q.session_id, message_id,
              q.question AS quote, if(call_id IS NULL, 'builtin', 'model') AS tier, call_id,
              'question:' || topic AS topic, [document] AS paths, q.effort,
              if(call_id IS NULL, 0.1, 0.5)::DOUBLE AS strength
       FROM research_questions q JOIN research_topics t ON topic = topics[1] AND answered_by = document""",
)


def collect_shards(context: StageContext) -> Outcome:
    db = context.db
    sightings = {}
    for row in (row for query in _SIGHTINGS for row in db.records(f"{query} ORDER BY ALL")):
        shard_id = content_id(row["kind"], row["session_id"], row["message_id"], row.get("topic") or row["text"])
        sightings[shard_id] = Shard(shard_id=shard_id, **row)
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
