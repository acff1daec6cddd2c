"""The graph: each stage, what it depends on, the tables that it fills and the function that does it."""

import importlib
from dataclasses import dataclass
from pathlib import Path

from memory_pipeline.models.backlog import close_stage
from memory_pipeline.models.prompts import prompt_version
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.text.ids import content_id


@dataclass(frozen=True)
class Stage:
    name: str
    group: str
    function: str
    """`module:function` within the package, imported only when the stage runs."""
    depends_on: tuple[str, ...]
    """Stages, or sources outside the graph."""
    tables: tuple[str, ...]
    description: str

    @property
    def code_version(self) -> str:
        """Changes with the stage's module or its prompts."""
        source = Path(__file__).parents[1].joinpath(*self.function.partition(":")[0].split(".")).with_suffix(".py")
        return content_id(source.read_text(encoding="utf-8") if source.exists() else "", prompt_version(self.name))

    def run(self, context: StageContext) -> Outcome:
        module, _, name = self.function.partition(":")
        outcome: Outcome = getattr(importlib.import_module(f"memory_pipeline.{module}"), name)(context)
        close_stage(context, self.name, outcome)
        return outcome


def _stage(name: str, group: str, function: str, *, after: str = "", fills: str = "", does: str) -> Stage:
    return Stage(name, group, function, tuple(after.split()), tuple(fills.split()), does)


SOURCES = {
    "transcripts": "The agents' transcripts, on disk and in git.",
    "git": "The repository's files and history.",
    "instruction_files_and_ledger": "AGENTS.md, CLAUDE.md and their kin, and the decisions made in review.",
    "hook_log": "What the hooks saw and injected.",
}

# In running order.
STAGES = (
    _stage(
        "repository",
        "inputs",
        "repo.listing:list_repository",
        after="git",
        fills="repository",
        does="The files that git tracks.",
    ),
    _stage(
        "sessions",
        "inputs",
        "transcripts.ingest:ingest",
        after="transcripts repository",
        fills="sessions messages tool_calls transcripts",
        does="Transcripts, read into one redacted model of a session.",
    ),
    _stage(
        "known_memories",
        "inputs",
        "memories.known_memories:load_known_memories",
        after="instruction_files_and_ledger",
        fills="known_memories",
        does="What the instruction files and the ledger say already.",
    ),
    _stage(
        "guard_log",
        "inputs",
        "serving.guard.load:load_guard_log",
        after="hook_log git",
        fills="guard_log injections silent_reverts history_scans",
        does="What the hooks logged, and the silent reverts in recent history.",
    ),
    _stage(
        "human_corrections",
        "mining",
        "miners.human_corrections:mine_corrections",
        after="sessions known_memories",
        fills="human_corrections rule_extractions typed_sentences model_results",
        does="Each human turn, screened for corrections and lasting rules.",
    ),
    _stage(
        "fact_extractions",
        "mining",
        "miners.fact_extractions:mine_facts",
        after="sessions repository known_memories",
        fills="fact_extractions fact_candidates",
        does="What agents found out with effort.",
    ),
    _stage(
        "research_questions",
        "mining",
        "miners.research.questions:mine_research",
        after="sessions repository",
        fills="research_questions research_topics investigations research_findings",
        does="What agents investigate, and the documents that answer it.",
    ),
    _stage(
        "pitfalls",
        "mining",
        "miners.pitfalls.collecting:mine_pitfalls",
        after="sessions repository",
        fills="pitfalls pitfall_sightings failures",
        does="Failures that recur, and the way that then worked.",
    ),
    _stage(
        "code_heat_map",
        "mining",
        "miners.code_heat_map:map_heat",
        after="sessions",
        fills="code_heat_map code_touches",
        does="Reads and edits per path, session and person.",
    ),
    _stage(
        "work_log",
        "mining",
        "miners.work_log:log_work",
        after="sessions",
        fills="work_log",
        does="Each session's task, what was tried, and how it ended.",
    ),
    _stage(
        "shards",
        "memories",
        "miners.shards:collect_shards",
        after="human_corrections fact_extractions research_questions pitfalls",
        fills="shards",
        does="Every miner's sightings, each quote checked against its message.",
    ),
    _stage(
        "grouped_memories",
        "memories",
        "memories.grouping.groups:group_shards",
        after="shards",
        fills="grouped_memories memory_aliases memory_conflicts shard_relations",
        does="Shards that say the same thing, together; opposites apart.",
    ),
    _stage(
        "memories",
        "memories",
        "memories.building:build_memories",
        after="grouped_memories code_heat_map known_memories repository",
        fills="memories citations verdicts memory_decisions known_matches reversals",
        does="Groups, worded, placed and ranked, with their evidence.",
    ),
    _stage(
        "memory_health",
        "outputs",
        "memories.health.findings:check_health",
        after="memories known_memories repository guard_log",
        fills="memory_health",
        does="Instruction lines and approved memories that are stale, contradicted, ignored, duplicated or unused.",
    ),
    _stage(
        "drafts",
        "outputs",
        "memories.drafts:write_drafts",
        after="memory_health",
        fills="drafts",
        does="A root draft within its budget and drafts per region, in the state folder.",
    ),
    _stage(
        "recall_index",
        "outputs",
        "serving.recall.index:build_recall_index",
        after="memory_health work_log",
        does="The snapshot that hooks and recall read.",
    ),
    _stage(
        "report",
        "outputs",
        "memories.report.writing:write_report",
        after="drafts",
        fills="summary_themes",
        does="The report, in Markdown and as one HTML file.",
    ),
)
STAGE_NAMED = {stage.name: stage for stage in STAGES}
