"""What lies outside the graph, and the assets that bring it into the warehouse."""

import dagster as dg

from memory_pipeline.defs.active_run import Results, Run

agent_transcripts = dg.AssetSpec("agent_transcripts", description="The agents' transcripts, on disk and in git.")
git = dg.AssetSpec("git", description="The repository's files and history.")
instruction_files_and_ledger = dg.AssetSpec(
    "instruction_files_and_ledger", description="AGENTS.md, CLAUDE.md and their kin, and the decisions made in review."
)
hook_log = dg.AssetSpec("hook_log", description="What the hooks saw and injected.")


@dg.asset(deps=["git"], config_schema={})
def repository(run: Run) -> Results:
    """The files that git tracks."""
    from memory_pipeline.repo.listing import list_repository

    yield from run.materialise(list_repository)


@dg.multi_asset(
    specs=[
        dg.AssetSpec("sessions", deps=["agent_transcripts", "repository"]),
        dg.AssetSpec("messages", deps=["sessions"]),
        dg.AssetSpec("tool_calls", deps=["sessions"]),
        dg.AssetSpec("transcripts", deps=["sessions"]),
    ],
    config_schema={},
)
def sessions(run: Run) -> Results:
    """Transcripts, read into one redacted model of a session."""
    from memory_pipeline.transcripts.ingest import ingest

    yield from run.materialise(ingest)


@dg.asset(deps=["instruction_files_and_ledger", "git"], config_schema={})
def known_memories(run: Run) -> Results:
    """What the instruction files and the ledger say already."""
    from memory_pipeline.memories.known_memories import load_known_memories

    yield from run.materialise(load_known_memories)


@dg.multi_asset(
    specs=[
        dg.AssetSpec("guard_log", deps=["hook_log", "git"], metadata={"working_tables": ["history_scans"]}),
        dg.AssetSpec("injections", deps=["hook_log"]),
        dg.AssetSpec("silent_reverts", deps=["git"]),
    ],
    config_schema={},
)
def guard_log(run: Run) -> Results:
    """What the hooks logged, and the silent reverts in recent history."""
    from memory_pipeline.serving.guard.load import load_guard_log

    yield from run.materialise(load_guard_log)
