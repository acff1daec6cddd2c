"""The report's summary: a model names the themes, and code supplies the memories and the figures."""

import re
from dataclasses import dataclass

from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.llm import SummaryTheme
from memory_pipeline.text.words import one_line

_MOST_THEMES = 4
_COUNT = re.compile(r"\b\d+ ?(?:%|sessions|times|people)")
_BEST = """
    SELECT memory_id, kind, text, list(DISTINCT session_id) FROM memories JOIN citations USING (memory_id)
    WHERE status IN ('proposed', 'approved') AND NOT personal GROUP BY memory_id, kind, text, score
    ORDER BY score DESC, memory_id LIMIT 40"""


@dataclass(frozen=True)
class Point:
    text: str
    memory_ids: list[str]
    sessions: int
    """The independent sessions behind those memories."""


def summarise(context: StageContext) -> list[Point]:
    """The latest themes that still rest on memories worth showing. None until a model has written some."""
    if context.settings.model and not context.settings.judge_only:
        _refresh(context, context.settings.model)
    points = []
    for theme in context.db.select(SummaryTheme, "ORDER BY position"):
        memory_ids, sessions = context.db.tuples(
            """SELECT list(DISTINCT memory_id ORDER BY memory_id), count(DISTINCT witness_id)
               FROM memories JOIN citations USING (memory_id) JOIN shards USING (shard_id)
               WHERE list_contains(?, memory_id) AND status IN ('proposed', 'approved', 'known') AND NOT personal""",
            [theme.memory_ids],
        )[0]
        if memory_ids and 2 * len(memory_ids) > len(theme.memory_ids):
            points.append(Point(theme.text, memory_ids, sessions))
    return points


def _refresh(context: StageContext, model: str) -> None:
    from memory_pipeline.miners.grounding import Grounds
    from memory_pipeline.models.gateway import Answer, ask
    from memory_pipeline.models.requests import Item, Part
    from memory_pipeline.models.tasks import SUMMARY

    groups = context.db.tuples(_BEST)
    if len(groups) < 2:
        return
    text_of = {memory_id: text for memory_id, _, text, _ in groups}
    session_ids = sorted({session_id for *_, cited in groups for session_id in cited})
    parts = [Part({"kind": kind, "text": text}, memory_id) for memory_id, kind, text, _ in groups]
    (answer,) = ask(context, SUMMARY, model, [Item(parts, session_ids, identity=repr(sorted(text_of.items())))])
    if not isinstance(answer, Answer):
        return
    grounds, themes = Grounds(context.db), []
    for position, entry in enumerate(answer.entries[:_MOST_THEMES]):
        about = [name for number in dict.fromkeys(entry.about) if (name := answer.names.get(number, "")) in text_of]
        text = one_line(entry.text)
        if text and about and not _COUNT.search(text) and not grounds.unfounded(text, map(text_of.__getitem__, about)):
            themes.append(
                SummaryTheme(
                    position=position, text=text, memory_ids=about, session_ids=session_ids, call_id=answer.call_id
                )
            )
    context.db.replace(SummaryTheme, themes)
