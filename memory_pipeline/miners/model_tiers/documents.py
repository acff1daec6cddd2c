"""For a recurring question, a model chooses the document, checks the reports and drafts the missing note."""

from collections.abc import Sequence
from functools import partial

from memory_pipeline.miners.model_tiers.asking import tier_result
from memory_pipeline.miners.model_tiers.grounding import Grounds
from memory_pipeline.miners.research.tier import Asked, Excerpt, TopicAnswer, TopicCase
from memory_pipeline.models.gateway import ask
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import CHOOSE_DOCUMENT, Researched
from memory_pipeline.models.tiers import Done, Failed, Waiting
from memory_pipeline.repo.git import grep
from memory_pipeline.stage import StageContext
from memory_pipeline.text.sentences import sentences
from memory_pipeline.text.words import one_line, shortened, terms
from memory_pipeline.transcripts.redaction import redact

_MOST_ASKED, _MOST_DOCUMENTS, _MOST_CODE = 3, 3, 2
_QUESTION_CHARS, _REPORT_CHARS, _EXCERPT_CHARS = 200, 700, 450
_LONGEST_SUBJECT = 100
_CUT = " […] "


class ModelResearcher:
    def __init__(self, context: StageContext, model: str) -> None:
        self._context, self._model = context, model
        self._grounds = Grounds(context.db)
        self.version = task_version(CHOOSE_DOCUMENT.name, model)

    def __call__(self, cases: Sequence[TopicCase]) -> list[Done[TopicAnswer] | Waiting | Failed]:
        answers = ask(self._context, CHOOSE_DOCUMENT, self._model, [_item(case) for case in cases])
        return [tier_result(answer, partial(self._read, case)) for case, answer in zip(cases, answers, strict=True)]

    def _read(self, case: TopicCase, entries: list[Researched]) -> TopicAnswer:
        if not entries:
            return TopicAnswer()
        entry, asked = entries[0], case.asked[:_MOST_ASKED]
        documents = dict(enumerate((excerpt.path for excerpt in case.documents[:_MOST_DOCUMENTS]), start=1))
        subject = one_line(entry.subject).rstrip(".")
        evidence = [case.subject, *(text for one in asked for text in (one.question, one.report))]
        sound = len(subject) <= _LONGEST_SUBJECT and not self._grounds.unfounded(subject, evidence)
        return TopicAnswer(
            subject=subject if sound else "",
            document=documents.get(entry.document),
            answered={index: index + 1 in entry.answering_reports for index, one in enumerate(asked) if one.report},
            note="" if entry.document in documents else self._still_true(entry.note),
        )

    def _still_true(self, note: str) -> str:
        """The lines that name only what today's repository holds."""
        if names := self._grounds.unfounded(note, []):
            patterns = (argument for name in names for argument in ("-e", name))
            present = grep(self._context.project.root, "-ohF", *patterns)
            note = "\n".join(line for line in note.splitlines() if not self._grounds.unfounded(line, [present]))
        return note.strip()


def _item(case: TopicCase) -> Item:
    asked = case.asked[:_MOST_ASKED]
    values = {
        "subject": case.subject,
        "asked": [(shortened(one.question, _QUESTION_CHARS), _gist(one, case.subject)) for one in asked],
        "documents": _excerpts(case.documents[:_MOST_DOCUMENTS]),
        "code": _excerpts(case.code[:_MOST_CODE]),
    }
    return Item([Part(values)], [one.session_id for one in asked])


def _gist(asked: Asked, subject: str) -> str:
    """The report's sentences that bear most on the question. Its start and its end are mostly pleasantries."""
    wanted = set(terms(f"{subject} {asked.question}"))
    lines = [sentence.text.replace("**", "") for sentence in sentences(asked.report) if "#" not in sentence.marker]
    chosen, room = set(), _REPORT_CHARS
    for line in sorted(lines, key=lambda line: -len(wanted.intersection(terms(line)))):
        if len(line) <= room and line not in chosen:
            chosen.add(line)
            room -= len(line) + len(_CUT)
    return _CUT.join(dict.fromkeys(line for line in lines if line in chosen)) or shortened(asked.report, _REPORT_CHARS)


def _excerpts(excerpts: Sequence[Excerpt]) -> list[tuple[str, str]]:
    # Unlike transcripts, the checkout's files have not been redacted yet.
    return [(excerpt.path, shortened(redact(excerpt.text), _EXCERPT_CHARS)) for excerpt in excerpts]
