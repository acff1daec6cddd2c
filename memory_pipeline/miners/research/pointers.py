"""Words research topics as pointers: one line for each document, and one for each subject that no document covers."""

from collections import defaultdict
from collections.abc import Sequence
from posixpath import basename, commonpath, dirname

from memory_pipeline.memories.ranking import CANDIDATE_STRENGTH
from memory_pipeline.miners.research.phrases import key_of
from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.store.tables.research import ResearchQuestion, ResearchTopic
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.phrasing import counted, listed, listed_as_code

_SUBJECTS_PER_LINE, _FILES_PER_LINE, _CODE_LINES = 4, 3, 4
_OFTEN = 4


def pointer_shards(context: StageContext) -> list[Shard]:
    questions = defaultdict(list)
    for question in context.db.select(ResearchQuestion, "ORDER BY session_id, message_id"):
        for name in question.topics:
            questions[name].append(question)
    shards = {}
    code_lines = 0
    for line, topics in _lines(context.db.select(ResearchTopic, "ORDER BY sessions DESC, topic")).items():
        named = _worth_naming(topics)
        text, reasoning, paths = _worded(named)
        sessions = sum(topic.sessions for topic in named)
        if named[0].document:
            strength = 0.85 if sessions > 2 and not all(map(_is_identifier, named)) else 0.6
        elif code_lines < _CODE_LINES and any(map(_is_specific, named)):
            # An instruction file has room for only a few such signposts.
            code_lines += 1
            strength = 0.65 if sessions >= _OFTEN else 0.45
        else:
            strength = 0.45 if named[0].call_id else CANDIDATE_STRENGTH
        for topic in named:
            for question in questions[topic.topic]:
                shard_id = content_id("pointer", question.session_id, question.message_id, line)
                shards[shard_id] = Shard(
                    shard_id=shard_id,
                    kind="pointer",
                    text=text,
                    reasoning=reasoning,
                    session_id=question.session_id,
                    message_id=question.message_id,
                    quote=question.question,
                    tier="model" if topic.call_id else "builtin",
                    call_id=topic.call_id,
                    topic=line,
                    paths=paths,
                    strength=strength,
                    effort=question.effort,
                )
    return list(shards.values())


def _is_identifier(topic: ResearchTopic) -> bool:
    return topic.subject.startswith("`")


def _is_specific(topic: ResearchTopic) -> bool:
    """An identifier is one search away, and a lone word is too wide unless the files are named after it."""
    named_after = all(topic.topic in key_of(basename(path.rstrip("/"))).split() for path in topic.paths)
    return not _is_identifier(topic) and (" " in topic.topic or named_after)


def _lines(topics: Sequence[ResearchTopic]) -> dict[str, list[ResearchTopic]]:
    """Topics share a line when one document answers them, or when they lead to the same code."""
    lines = defaultdict(list)
    leading_to: dict[str, list[ResearchTopic]] = defaultdict(list)
    for topic in topics:
        if topic.document:
            lines[f"document:{topic.document}"].append(topic)
        elif topic.paths:
            terms = set(topic.topic.split())
            akin = (other for other in leading_to[topic.paths[0]] if terms.intersection(other.topic.split()))
            line = f"code:{next(akin, topic).paths[0]}"
            for path in () if line in lines else topic.paths:
                leading_to[path].append(topic)
            lines[line].append(topic)
    return lines


def _worth_naming(topics: Sequence[ResearchTopic]) -> list[ResearchTopic]:
    """The most researched, without those that only repeat part of another's name."""
    leading = [set(topic.topic.split()) for topic in topics[:_SUBJECTS_PER_LINE]]
    distinct = [topic for topic in topics if not any(set(topic.topic.split()) < terms for terms in leading)]
    return distinct[:_SUBJECTS_PER_LINE]


def _worded(topics: Sequence[ResearchTopic]) -> tuple[str, str, list[str]]:
    """The line, its reasoning and the paths that it names."""
    subjects, document = listed([topic.subject for topic in topics]), topics[0].document
    researched = listed([f"{topic.subject} in {counted(topic.sessions, 'session')}" for topic in topics])
    if document:
        text = f"For {subjects}, read `{document}` before searching the code."
        return text, f"Agents researched {researched}, although this document covers it.", [document]
    code = list(dict.fromkeys([*(topic.paths[0] for topic in topics), *topics[0].paths]))[:_FILES_PER_LINE]
    folder = commonpath([dirname(path.rstrip("/")) for path in code]) if len(code) > 1 else ""
    files = listed_as_code(path.removeprefix(f"{folder}/") for path in code) + (f" in `{folder}/`" if folder else "")
    text = f"For {subjects}, start with {files} (no architecture note yet)."
    return (
        text,
        f"Agents researched {researched}. No document covers it, so a note is missing.",
        [path.rstrip("/") for path in code],
    )
