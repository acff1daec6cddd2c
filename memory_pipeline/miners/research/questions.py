"""The `research_questions` stage. Investigations are found once per session; topics are worked out afresh."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from memory_pipeline.miners.research import findings
from memory_pipeline.miners.research.answers import answering_documents, code_files, shares_opened
from memory_pipeline.miners.research.documents import Library, best_answer
from memory_pipeline.miners.research.investigations import Called, Said, find_investigations
from memory_pipeline.miners.research.phrases import TITLE
from memory_pipeline.miners.research.topics import Inquiry, Topic, find_topics
from memory_pipeline.miners.steps import pending_batches
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.history import History
from memory_pipeline.repo.listing import listed_tree
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.research import Investigation, ResearchFinding, ResearchQuestion, ResearchTopic

_STAGE = "research_questions"
_MAX_PATHS, _DOCUMENTS_OFFERED, _TOPICS_OFFERED = 30, 3, 4


def mine_research(context: StageContext) -> Outcome:
    db = context.db
    for batch in pending_batches(context, _STAGE):
        found = _investigations(db, batch)
        with context.finishing(_STAGE, batch):
            db.replace(Investigation, found, "session_id IN (SELECT unnest(?))", [batch])
    checkout = Checkout(context.project.root, listed_tree(db))
    library = Library(checkout)
    inquiries = _inquiries(context, checkout)
    topics = find_topics(inquiries, checkout, db)
    times_opened = Counter(path for inquiry in inquiries for path in inquiry.paths)
    code = {topic.key: code_files(topic, times_opened, checkout) for topic in topics}
    ranked = {topic.key: library.ranked(topic.key, shares_opened(topic.members), code[topic.key]) for topic in topics}
    documents = answering_documents(ranked, code)
    # A phrase that leads to nothing in today's repository is not about it, or no longer.
    topics = [t for t in topics if code[t.key] or (t.key in documents and not t.subject.startswith("`"))]
    waiting = 0
    if (model := context.settings.model) and not context.settings.judge_only:
        dossiers = [
            findings.Dossier(t, [path for _, path in ranked[t.key][:_DOCUMENTS_OFFERED]], code[t.key])
            for t in topics[:_TOPICS_OFFERED]
        ]
        waiting = findings.ask_about(context, model, dossiers, checkout)
    stored = {finding.topic: finding for finding in db.select(ResearchFinding)}
    # A model's choice of a document that has since gone says nothing of today.
    usable = {key: f for key, f in stored.items() if f.document is None or f.document in library.documents}
    rows = {t.key: _topic_row(t, code[t.key], documents.get(t.key), usable.get(t.key)) for t in topics}
    verdicts = {key: verdict for _, finding in sorted(stored.items()) for key, verdict in finding.answered.items()}
    questions = [_question_row(inquiry, rows, verdicts, library) for inquiry in inquiries]
    _disown_later_documents(questions, context)
    with db.transaction():
        db.replace(ResearchTopic, rows.values())
        db.replace(ResearchQuestion, questions)
    documented = sum(row.document is not None for row in rows.values())
    return Outcome({"questions": len(questions), "topics": len(rows), "documented": documented}, waiting=waiting)


def _disown_later_documents(questions: Sequence[ResearchQuestion], context: StageContext) -> None:
    """A question that was asked before a document was written says nothing of whether agents find it."""
    history = History(context.project.root)
    written = {path: history.first_written(path) for path in {question.answered_by for question in questions} if path}
    times = context.db.tuples(
        """SELECT session_id, message_id, coalesce(m.timestamp, s.ended_at) FROM messages m
           SEMI JOIN investigations USING (session_id, message_id) JOIN sessions s USING (session_id)"""
    )
    asked = {(session_id, message_id): time for session_id, message_id, time in times}
    for question in questions:
        asked_at = asked.get((question.session_id, question.message_id))
        written_at = written.get(question.answered_by or "")
        if asked_at and written_at and asked_at < written_at:
            question.answered_by = None


def _investigations(db: Database, session_ids: Sequence[str]) -> list[Investigation]:
    # What a subagent looks up is part of the request that started it.
    wanted = (
        "session_id IN (SELECT session_id FROM sessions WHERE NOT is_subagent AND session_id IN (SELECT unnest(?)))"
    )
    said, called = defaultdict(list), defaultdict(list)
    for session_id, *row in db.tuples(
        f"""SELECT session_id, position, message_id, author, via, text FROM messages
            WHERE {wanted} AND author <> 'harness' AND via <> 'note' ORDER BY session_id, position""",
        [session_ids],
    ):
        said[session_id].append(Said(*row))
    for session_id, *row in db.tuples(
        f"""SELECT session_id, position, message_id, action, CASE WHEN action = 'delegate' THEN argument ELSE '' END,
                   paths, failed, result_message_id
            FROM tool_calls WHERE {wanted} AND action IN ('read', 'search', 'edit', 'delegate') ORDER BY position""",
        [session_ids],
    ):
        called[session_id].append(Called(*row))
    return [found for key in said for found in find_investigations(key, said[key], called[key])]


def _inquiries(context: StageContext, checkout: Checkout) -> list[Inquiry]:
    """A subagent's transcript can arrive after its parent's, so its reading is joined in on every run."""
    rows = context.db.records(
        f"""WITH delegated AS (
                SELECT d.session_id, d.message_id, count(*) AS calls,
                       flatten(list(c.paths ORDER BY c.position) FILTER (c.action = 'read' AND NOT c.failed)) AS files
                FROM tool_calls d JOIN tool_calls c ON c.session_id = d.subagent_session_id GROUP BY ALL)
            SELECT i.*, s.witness_id, s.person, calls, files
            FROM investigations i JOIN sessions s USING (session_id) LEFT JOIN delegated USING (session_id, message_id)
            WHERE {context.in_dates("s.started_at")} ORDER BY s.started_at, session_id, message_id"""
    )
    inquiries = []
    for row in rows:
        witness_id, person, calls, files = (row.pop(name) for name in ("witness_id", "person", "calls", "files"))
        found = Investigation(**row)
        paths = dict.fromkeys([*found.read, *(files or ()), *filter(None, map(checkout.tree.resolve, found.named))])
        inquiries.append(Inquiry(found, witness_id, person, list(paths)[:_MAX_PATHS], calls or found.effort))
    return inquiries


def _topic_row(topic: Topic, code: list[str], document: str | None, finding: ResearchFinding | None) -> ResearchTopic:
    row = ResearchTopic(
        topic=topic.key,
        subject=topic.subject,
        question=topic.members[0].found.question,
        session_id=topic.members[0].found.session_id,
        sessions=topic.witnesses,
        people=len({member.person for member in topic.members}),
        effort=sum(member.effort for member in topic.members),
        paths=code,
        document=document,
    )
    if finding:
        row.subject = finding.subject or row.subject
        row.document, row.note, row.call_id = finding.document, finding.note, finding.call_id
    return row


def _question_row(
    inquiry: Inquiry, topics: dict[str, ResearchTopic], verdicts: dict[str, bool], library: Library
) -> ResearchQuestion:
    found = inquiry.found
    own = sorted((t for t in inquiry.topics if t.key in topics), key=lambda topic: -inquiry.weights.get(topic.key, 0))
    document = next(filter(None, (topics[topic.key].document for topic in own)), None)
    if not own:
        subjects = [key for key, weight in inquiry.weights.items() if weight >= TITLE and " " in key][:2]
        opened = shares_opened([inquiry])
        document = next(filter(None, (best_answer(library.ranked(key, opened, ())) for key in subjects)), None)
    return ResearchQuestion(
        session_id=found.session_id,
        message_id=found.message_id,
        origin=found.origin,
        question=found.question,
        paths=inquiry.paths,
        answered=verdicts.get(f"{found.session_id}/{found.message_id}", found.answered),
        answered_by=document,
        topics=[topic.key for topic in own],
        effort=inquiry.effort,
    )
