"""A model's three rounds: which claims to check and how, what the repository says of each, and which matter most."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

from memory_pipeline.memories.already_said.guidance import Guidance, Passage
from memory_pipeline.memories.verification.cases import Case
from memory_pipeline.memories.verification.look_ups import Found, LookUps
from memory_pipeline.miners.grounding import Grounds
from memory_pipeline.models.gateway import Answer, ask, context_tokens
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import LOOK_UP, RANK, VERIFY, Verified
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.names import names_in
from memory_pipeline.repo.tree import Tree, ancestors
from memory_pipeline.stage import StageContext
from memory_pipeline.store.tables.curation import KnownMemory
from memory_pipeline.store.tables.judgements import Verification
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import one_line, shortened

_INSTRUCTION_CHARS, _LOOK_UP_CHARS = 120_000, 2400
_MOST_LOOK_UPS, _PASSAGES_SHOWN = 3, 3
_OUTLINE_ENTRIES, _OUTLINE_DEPTH = 60, 3
_LONGEST_LINE, _LONGEST_REASON = 450, 200
_MOST_EXAMPLES, _USUAL_HARM = 6, 5

Checked = tuple[Case, list[str]]
"""A case with the look-ups that were asked for it."""


class ModelVerifier:
    def __init__(
        self, context: StageContext, model: str, checkout: Checkout, commit: str, clean: Callable[[str], str]
    ) -> None:
        self._context, self._model, self._checkout, self._commit = context, model, checkout, commit
        self._decided = context.db.select(
            KnownMemory, "WHERE source != 'instructions' AND text != '' ORDER BY reason = '', written_at DESC, known_id"
        )
        self._guidance = Guidance(checkout, [row.text for row in self._decided if row.source == "approved"], clean)
        self._look_ups, self._grounds = LookUps(checkout, clean), Grounds(context.db)
        self._clean = clean

    def triage(self, cases: Sequence[Case]) -> tuple[list[Checked], list[Verification]]:
        """The cases to check, and the results of those that need no look at the code."""
        if self._context.settings.judge_only:
            return [(case, _obvious_look_ups(case)) for case in cases], []
        room = int(min(_INSTRUCTION_CHARS, context_tokens(self._context, self._model)))
        outline = self._clean(_outline(self._checkout.tree))[: room // 4]
        shared = {"instructions": self._guidance.whole(room), "outline": outline}
        nearest = [self._guidance.nearest(case.lead.text, 1) for case in cases]
        # An answer stands until the instruction nearest to its claim changes, and not whenever any other does.
        items = [
            Item([Part(case.claim)], case.session_ids, content_id(case.evidence_key, *(p.text for p in passages)))
            for case, passages in zip(cases, nearest, strict=True)
        ]
        to_check, settled = [], []
        for case, passages, answer in zip(
            cases, nearest, ask(self._context, LOOK_UP, self._model, items, shared), strict=True
        ):
            if not isinstance(answer, Answer):
                to_check += [(case, _obvious_look_ups(case))] if self._context.dry_run else []
            elif not answer.entries or answer.entries[0].verdict == "check":
                asked = [question for entry in answer.entries[:1] for question in entry.look[:_MOST_LOOK_UPS]]
                to_check.append((case, asked or _obvious_look_ups(case)))
            else:
                row = self._row(case, answer.call_id, [passage.path for passage in passages])
                row.result = "said" if answer.entries[0].verdict == "said" else "minor"
                settled.append(row)
        return to_check, settled

    def verify(self, checked: Sequence[Checked]) -> list[Verification]:
        found = [self._look_up(case, questions) for case, questions in checked]
        nearest = [self._guidance.nearest(case.lead.text, _PASSAGES_SHOWN) for case, _ in checked]
        items = list(map(self._item, (case for case, _ in checked), found, nearest))
        by_source = ([row for row in self._decided if row.source == source] for source in ("approved", "dismissed"))
        examples = list(filter(None, chain.from_iterable(zip_longest(*by_source))))[:_MOST_EXAMPLES]
        answers = ask(self._context, VERIFY, self._model, items, {"examples": examples})
        rows = []
        for (case, _), looked, passages, answer in zip(checked, found, nearest, answers, strict=True):
            if isinstance(answer, Answer):
                paths = [path for one in looked.values() for path in one.paths] + [p.path for p in passages]
                rows.append(row := self._row(case, answer.call_id, paths))
                shown = [
                    case.lead.text,
                    *(text for _, text in (*case.lines, *passages)),
                    *(f.text for f in looked.values()),
                ]
                for entry in answer.entries[:1]:
                    self._read(entry, row, shown)
            elif self._context.dry_run:  # A stand-in, so that the rounds that would follow are counted.
                rows.append(row := self._row(case, "", []))
                row.result, row.text, row.harm = "true", case.lead.text, _USUAL_HARM
        return rows

    def rank(self, rows: Sequence[Verification]) -> None:
        """Sets the harm of lines that were verified apart on one scale, and marks those that repeat another."""
        by_name: dict[str, Verification] = {}
        # They are compared in one request, which cannot be halved. A line's characters are several times its tokens.
        room = context_tokens(self._context, self._model)
        # The team's lines come first, so that none is dropped for repeating a personal one.
        for row in sorted(rows, key=lambda row: (row.personal, -row.harm, row.text, row.memory_id)):
            if first := by_name.get(name := content_id(row.text)):
                row.duplicate_of = first.memory_id
            elif (room := room - len(row.text)) >= 0:
                by_name[name] = row
        parts = [Part({"text": row.text, "personal": row.personal}, name) for name, row in by_name.items()]
        session_ids = sorted({session_id for row in rows for session_id in row.session_ids})
        for answer in ask(self._context, RANK, self._model, [Item(parts, session_ids)] if len(parts) > 1 else []):
            for entry in answer.entries if isinstance(answer, Answer) else ():
                assert isinstance(answer, Answer)
                if line := by_name.get(answer.names.get(entry.n, "")):
                    # Only ever of an earlier line, so that two cannot cancel each other.
                    repeated = by_name.get(answer.names.get(entry.repeats, "")) if entry.repeats < entry.n else None
                    line.compared_harm, line.duplicate_of = entry.harm, repeated.memory_id if repeated else None

    def _look_up(self, case: Case, questions: list[str]) -> dict[str, Found]:
        room = _LOOK_UP_CHARS // max(2, len(questions))
        return {shortened(q, _LONGEST_REASON): self._look_ups.answer(q, case.lead.text, room) for q in questions}

    def _item(self, case: Case, found: dict[str, Found], passages: list[Passage]) -> Item:
        told = [(self._clean(path), text) for path, text in passages]
        values = case.claim | {"lines": case.lines, "passages": told, "found": found}
        # Asked again when what it was shown of the repository changes.
        seen = (*(one.text for one in found.values()), *(passage.text for passage in passages))
        return Item([Part(values)], case.session_ids, content_id(case.evidence_key, *seen))

    def _row(self, case: Case, call_id: str, paths: list[str]) -> Verification:
        return Verification(
            memory_id=case.memory_id,
            commit=self._commit,
            result="unsupported",
            paths=[path for path in dict.fromkeys(paths) if path in self._checkout.tree.files],
            session_ids=case.session_ids,
            call_id=call_id,
        )

    def _read(self, entry: Verified, row: Verification, shown: list[str]) -> None:
        text, row.reason = one_line(entry.text), shortened(entry.why, _LONGEST_REASON)
        row.result, row.personal = "true" if entry.result == "personal" else entry.result, entry.result == "personal"
        if row.result not in ("true", "contradicts"):
            return
        invented = [name for name in self._grounds.unfounded(text, shown) if not self._checkout.mentioning(name)]
        if invented or not 0 < len(text) <= _LONGEST_LINE:
            row.result, row.reason = "unsupported", "Its wording is too long, or names what nothing shows."
        else:
            folder = entry.folder.strip("/")
            row.text, row.harm, row.region = text, entry.harm, folder if folder in self._checkout.tree.folders else ""


def _obvious_look_ups(case: Case) -> list[str]:
    """The paths and identifiers that the claim names."""
    names = names_in(case.lead.text) or case.lead.text.split("`")[1::2]
    return [f"{name} ::" if "/" in name else f":: {name}" for name in names[:_MOST_LOOK_UPS]]


def _outline(tree: Tree) -> str:
    """The root's files, the CI's, and the fullest folders."""
    files = sorted(path for path in tree.files if "/" not in path or path.startswith(".github/workflows/"))
    sizes = Counter(folder for path in sorted(tree.files) for folder in ancestors(path.rpartition("/")[0]))
    fullest = [folder for folder, _ in sizes.most_common() if folder.count("/") < _OUTLINE_DEPTH]
    return " ".join([*files[:_OUTLINE_ENTRIES], *sorted(f"{folder}/" for folder in fullest[:_OUTLINE_ENTRIES])])
