"""Measures what the ranking gains from decisions, on a replay of a team's sessions in time order.

    python benchmarks/feedback_replay.py REPOSITORY SESSIONS LABELS [--rounds 8] [--batch 10] [--unwanted KIND]

Each round mines the sessions up to a later day. A stand-in reviewer takes the best open memories, approves those of
which half the citations are labelled worth keeping, and dismisses the rest. The replay runs twice, with the decisions
tuning the scores and without; either way they keep decided memories from coming back. The repository is not written
to.
"""

import argparse
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from memory_pipeline.defs.execution import run_assets
from memory_pipeline.models.evaluation.golden import read_golden
from memory_pipeline.models.evaluation.proposals import mined_proposals
from memory_pipeline.operations import decisions
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse

RANKING = ("known_memories", "shards", "grouped_memories", "verifications", "memories")


def run(project, stages, settings):
    with warehouse.writing(project) as db:
        run_assets(StageContext(project, settings, db), stages, without=["outputs"])
        warehouse.publish(project, db)
        return mined_proposals(db)


def replay(project, golden, days, batch, unwanted):
    """How many of each round's batch were approved."""
    worthwhile = golden.worthwhile()
    approved = []
    for day in days:
        queue = [
            proposal
            for proposal in run(project, RANKING, Settings(until=day))
            # Where only human turns are labelled, the reviewer can judge only what people said.
            if proposal.status in ("proposed", "candidate") and (golden.agent_messages or proposal.kind == "rule")
        ][:batch]
        right = [p.name for p in queue if p.kind != unwanted and p.is_right(worthwhile)]
        decisions.approve(project, right, personal=True)
        decisions.dismiss(project, [p.name for p in queue if p.name not in right], "Not worth a line", personal=True)
        approved.append(len(right))
    return approved


def compare(mined, golden, rounds, batch, unwanted=None):
    with warehouse.reading(mined) as db:
        golden.resolve(db)
        starts = db.column("SELECT started_at::DATE AS day FROM sessions WHERE day IS NOT NULL ORDER BY day")
    days = [starts[len(starts) * number // rounds - 1] for number in range(1, rounds + 1)]
    neutral = patch(
        "memory_pipeline.memories.standing.settling.score_factors", lambda memories, *_: [1] * len(memories)
    )
    for name, tuning in (("without feedback", neutral), ("with feedback", nullcontext())):
        with tempfile.TemporaryDirectory() as folder, tuning:
            shutil.copytree(mined.state, folder, dirs_exist_ok=True)
            approved = replay(Project(mined.root, Path(folder)), golden, days, batch, unwanted)
        # The first round has no decisions to learn from.
        print(f"{name:17} {sum(approved[1:])} of {batch * (rounds - 1)} approved after the first round: {approved}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("repository", "sessions", "labels"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--batch", type=int, default=10)
    parser.add_argument("--unwanted", help="a kind of memory that this reviewer always dismisses")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(arguments.repository.resolve(), Path(folder))
        run(project, (), Settings(sessions=(str(arguments.sessions.resolve()),)))
        compare(project, read_golden(arguments.labels), arguments.rounds, arguments.batch, arguments.unwanted)


if __name__ == "__main__":
    main()
