"""The `code_heat_map` stage."""

from memory_pipeline.stage import Outcome, StageContext


def map_heat(context: StageContext) -> Outcome:
    with context.db.transaction():
        context.db.execute(
            f"""DELETE FROM code_touches; DELETE FROM code_heat_map;

            INSERT INTO code_touches BY NAME
            SELECT path, witness_id AS session_id, min(person) AS person,
                   count_if(action = 'read') AS reads, count_if(action = 'edit') AS edits
            FROM (SELECT session_id, action, unnest(paths) AS path FROM tool_calls
                  WHERE action IN ('read', 'edit') AND NOT failed AND NOT rejected)
            JOIN sessions USING (session_id)
            WHERE path <> '' AND {context.in_dates("started_at")}
            GROUP BY path, witness_id ORDER BY path, witness_id;

            INSERT INTO code_heat_map BY NAME
            SELECT path, sum(reads) AS reads, sum(edits) AS edits,
                   count(*) AS sessions, count(DISTINCT person) AS people
            FROM code_touches GROUP BY path ORDER BY sessions DESC, path"""
        )
    return Outcome()
