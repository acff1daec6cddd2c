"""Asks the model tier about topics, and keeps its answers so that none is paid for twice."""

from collections.abc import Sequence

from memory_pipeline.miners.research.documents import mention_pattern
from memory_pipeline.miners.research.tier import Asked, Excerpt, Researcher, TopicAnswer, TopicCase
from memory_pipeline.miners.research.topics import Inquiry, Topic
from memory_pipeline.models.tiers import Done
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.research import ResearchFinding
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.phrasing import is_plain
from memory_pipeline.transcripts.redaction import redact

_ASKED, _EXCERPT_CHARS, _SUBJECT_CHARS = 3, 1500, 80
_LINES_AFTER = 3

Dossier = tuple[Topic, Sequence[str], Sequence[str]]
"""A topic with its candidate documents and its code files."""


def ask(researcher: Researcher, dossiers: Sequence[Dossier], checkout: Checkout, db: Database) -> int:
    """Stores a finding for each topic whose evidence is new to this model. Returns how many still wait."""
    answered = set(db.column("SELECT evidence_key FROM research_findings"))
    cases = {}
    for topic, documents, code in dossiers:
        shown = _shown(topic)
        key = content_id(researcher.version, topic.key, *sorted(documents), *(m.found.message_id for m in shown))
        if key not in answered:
            cases[key] = TopicCase(
                topic=topic.key,
                subject=topic.subject,
                asked=[_asked(member, db) for member in shown],
                documents=[_excerpt(path, topic.key, checkout) for path in documents],
                code=[_excerpt(path, topic.key, checkout) for path in code if path in checkout.tree.files],
            )
    results = researcher(list(cases.values())) if cases else []
    pairs = zip(cases.items(), results, strict=True)
    db.upsert([_finding(key, case, done) for (key, case), done in pairs if isinstance(done, Done)])
    return sum(not isinstance(result, Done) for result in results)


def _shown(topic: Topic) -> list[Inquiry]:
    best_first = sorted(topic.members, key=lambda member: not member.found.answered)
    by_witness: dict[str, Inquiry] = {}
    for member in best_first:
        by_witness.setdefault(member.witness_id, member)
    return list(by_witness.values())[:_ASKED]


def _asked(member: Inquiry, db: Database) -> Asked:
    found = member.found
    report = db.value(
        "SELECT text FROM messages WHERE session_id = ? AND message_id = ?", [found.session_id, found.answer_id]
    )
    return Asked(session_id=found.session_id, message_id=found.message_id, question=found.question, report=report or "")


def _excerpt(path: str, key: str, checkout: Checkout) -> Excerpt:
    """The file's opening, and the lines that speak of the subject with those just after them."""
    lines, pattern = redact(checkout.text(path)).splitlines(), mention_pattern(key)
    starts = [0, *(number for number, line in enumerate(lines) if pattern.search(line.lower()))]
    kept = sorted({number for start in starts for number in range(start, min(start + 1 + _LINES_AFTER, len(lines)))})
    return Excerpt(path=path, text="\n".join(lines[n] for n in kept if lines[n].strip())[:_EXCERPT_CHARS])


def _finding(key: str, case: TopicCase, done: Done[TopicAnswer]) -> ResearchFinding:
    answer = done.value
    document = answer.document if answer.document in {excerpt.path for excerpt in case.documents} else None
    is_name = len(answer.subject) <= _SUBJECT_CHARS and all(
        is_plain(word.strip("`")) for word in answer.subject.split()
    )
    return ResearchFinding(
        topic=case.topic,
        evidence_key=key,
        session_ids=sorted({asked.session_id for asked in case.asked}),
        subject=" ".join(answer.subject.split()) if is_name else "",
        document=document,
        answered={
            f"{asked.session_id}/{asked.message_id}": answer.answered[index]
            for index, asked in enumerate(case.asked)
            if index in answer.answered
        },
        note="" if document else answer.note,
        call_id=done.call_id,
    )
