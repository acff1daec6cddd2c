"""Times the miners, with no model, on a folder of transcripts, multiplied to any size.

python benchmarks/miners.py REPOSITORY TRANSCRIPTS [COPIES]
"""

import os
import sys
import tempfile
from pathlib import Path

from memory_pipeline.defs.execution import run_assets
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse

ID_COLUMNS = {
    "sessions": ("session_id", "parent_session_id", "witness_id"),
    "messages": ("session_id",),
    "tool_calls": ("session_id", "subagent_session_id"),
}


def multiply(db, copies):
    for table, columns in ID_COLUMNS.items():
        renamed = ", ".join(f"{column} || '-' || copy AS {column}" for column in columns)
        db.execute(f"INSERT INTO {table} SELECT t.* REPLACE ({renamed}) FROM {table} t, range(1, {copies}) r(copy)")


def report(label, context):
    seconds = {}
    for name in ("human_corrections", "fact_extractions", "pitfalls", "research_questions", "work_log"):
        before = sum(os.times()[:4])
        run_assets(context, [name])
        seconds[name] = round(sum(os.times()[:4]) - before, 2)
    print(f"{label}: {sum(seconds.values()):.2f} s of CPU {seconds}")


def main(repository, transcripts, copies="1"):
    with tempfile.TemporaryDirectory() as state:
        project = Project(Path(repository), Path(state))
        with warehouse.writing(project) as db:
            context = StageContext(project, Settings(sessions=(transcripts,)), db)
            run_assets(context, ["repository", "sessions"])
            multiply(db, int(copies))
            report(f"{db.value('SELECT count(*) FROM sessions WHERE NOT is_subagent')} sessions", context)
            db.execute("DELETE FROM stage_progress WHERE session_id = (SELECT min(session_id) FROM sessions)")
            report("One new session", context)


if __name__ == "__main__":
    main(*sys.argv[1:])
