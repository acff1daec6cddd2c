"""For a recurring question, a model chooses the document, checks the reports and drafts the missing note."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_pipeline.miners.grounding import Grounds
from memory_pipeline.miners.research.documents import mention_pattern
from memory_pipeline.miners.research.topics import Inquiry, Topic
from memory_pipeline.models.gateway import Answer, ask
from memory_pipeline.models.outgoing import Outgoing
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import CHOOSE_DOCUMENT, Researched
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.stage import StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.research import Investigation, ResearchFinding
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.phrasing import is_plain
from memory_pipeline.text.sentences import sentences
from memory_pipeline.text.words import one_line, shortened, terms

_MOST_ASKED, _MOST_CODE, _LINES_AFTER = 3, 2, 3
_QUESTION_CHARS, _REPORT_CHARS, _EXCERPT_CHARS, _SUBJECT_CHARS = 200, 700, 450, 80
_CUT = " […] "


class Dossier(NamedTuple):
    topic: Topic
    documents: Sequence[str]
    """The likeliest first."""
    code: Sequence[str]


Asked = list[tuple[Investigation, str]]
"""A few of a topic's investigations, from different sessions, each with what came back."""


def ask_about(context: StageContext, model: str, dossiers: Sequence[Dossier], checkout: Checkout) -> int:
    """Stores a finding for each topic whose evidence is new to this model. Returns how many still wait."""
    db, version = context.db, task_version(CHOOSE_DOCUMENT.name, model)
    answered = set(db.column("SELECT evidence_key FROM research_findings"))
    cases = {}
    for dossier in dossiers:
        shown = _shown(dossier.topic)
        key = content_id(version, dossier.topic.key, *sorted(dossier.documents), *(found.message_id for found in shown))
        if key not in answered:
            cases[key] = dossier, [(found, _report(found, db)) for found in shown]
    outgoing = Outgoing(context.project, checkout)
    answers = ask(context, CHOOSE_DOCUMENT, model, [_item(*case, checkout, outgoing) for case in cases.values()])
    findings = []
    for (key, (dossier, asked)), answer in zip(cases.items(), answers, strict=True):
        if isinstance(answer, Answer):
            session_ids = sorted({found.session_id for found, _ in asked})
            finding = ResearchFinding(
                topic=dossier.topic.key, evidence_key=key, session_ids=session_ids, call_id=answer.call_id
            )
            for entry in answer.entries[:1]:
                _read(entry, finding, dossier, asked, Grounds(db), checkout)
            findings.append(finding)
    db.upsert(findings)
    return len(cases) - len(findings)


def _shown(topic: Topic) -> list[Investigation]:
    by_witness: dict[str, Inquiry] = {}
    for member in sorted(topic.members, key=lambda member: not member.found.answered):
        by_witness.setdefault(member.witness_id, member)
    return [member.found for member in by_witness.values()][:_MOST_ASKED]


def _report(found: Investigation, db: Database) -> str:
    key = [found.session_id, found.answer_id]
    return db.value("SELECT text FROM messages WHERE session_id = ? AND message_id = ?", key) or ""


def _item(dossier: Dossier, asked: Asked, checkout: Checkout, outgoing: Outgoing) -> Item:
    topic, code = dossier.topic, [path for path in dossier.code if path in checkout.tree.files][:_MOST_CODE]
    values = {
        "subject": topic.subject,
        "asked": [
            (shortened(found.question, _QUESTION_CHARS), _gist(report, f"{topic.subject} {found.question}"))
            for found, report in asked
        ],
        "documents": [(outgoing.clean(path), _excerpt(outgoing.file(path), topic.key)) for path in dossier.documents],
        "code": [(outgoing.clean(path), _excerpt(outgoing.file(path), topic.key)) for path in code],
    }
    return Item([Part(values)], [found.session_id for found, _ in asked])


def _gist(report: str, question: str) -> str:
    """The report's sentences that bear most on the question. Its start and its end are mostly pleasantries."""
    wanted = set(terms(question))
    lines = [sentence.text.replace("**", "") for sentence in sentences(report) if "#" not in sentence.marker]
    chosen, room = set(), _REPORT_CHARS
    for line in sorted(lines, key=lambda line: -len(wanted.intersection(terms(line)))):
        if len(line) <= room and line not in chosen:
            chosen.add(line)
            room -= len(line) + len(_CUT)
    return _CUT.join(dict.fromkeys(line for line in lines if line in chosen)) or shortened(report, _REPORT_CHARS)


def _excerpt(source: str, key: str) -> str:
    """The file's opening, and the lines that speak of the subject with those just after them."""
    lines, pattern = source.splitlines(), mention_pattern(key)
    starts = [0, *(number for number, line in enumerate(lines) if pattern.search(line.lower()))]
    kept = sorted({number for start in starts for number in range(start, min(start + 1 + _LINES_AFTER, len(lines)))})
    return shortened("\n".join(lines[number] for number in kept)[: 3 * _EXCERPT_CHARS], _EXCERPT_CHARS)


def _read(
    entry: Researched, finding: ResearchFinding, dossier: Dossier, asked: Asked, grounds: Grounds, checkout: Checkout
) -> None:
    subject = one_line(entry.subject).rstrip(".")
    evidence = [dossier.topic.subject, *(text for found, report in asked for text in (found.question, report))]
    is_name = len(subject) <= _SUBJECT_CHARS and all(is_plain(word.strip("`")) for word in subject.split())
    finding.subject = subject if is_name and not grounds.unfounded(subject, evidence) else ""
    finding.document = dict(enumerate(dossier.documents, start=1)).get(entry.document)
    finding.answered = {
        f"{found.session_id}/{found.message_id}": number in entry.answering_reports
        for number, (found, report) in enumerate(asked, start=1)
        if report
    }
    if not finding.document:
        still_true = (
            line for line in entry.note.splitlines() if all(map(checkout.mentioning, grounds.unfounded(line, [])))
        )
        finding.note = "\n".join(still_true).strip()
