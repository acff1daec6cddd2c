"""The Judge tier, by a model: whether each memory deserves a line, and its wording."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from memory_pipeline.memories.already_said.by_meaning import nearest_instructions
from memory_pipeline.memories.grouping.relations import Pair, relate
from memory_pipeline.memories.judging import Case
from memory_pipeline.miners.model_tiers.extraction import OCCASION
from memory_pipeline.miners.model_tiers.grounding import Grounds
from memory_pipeline.models.gateway import Answer, ask
from memory_pipeline.models.prompts import task_version
from memory_pipeline.models.requests import Item, Part
from memory_pipeline.models.tasks import GROUP, JUDGE, Judged
from memory_pipeline.stage import StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.curation import KnownMemory
from memory_pipeline.store.tables.judgements import ShardRelation, Verdict
from memory_pipeline.store.tables.memories import Shard
from memory_pipeline.text.words import one_line, shortened
from memory_pipeline.transcripts.redaction import redact

_MOST_SHARDS, _MOST_QUOTES, _MOST_INSTRUCTIONS = 4, 2, 2
_LINE_CHARS, _MESSAGE_CHARS = 200, 450
_LONGEST_LINE = 400
_UNJUDGED_WORTH = 0.3
_SPEAKERS = {"human": "person said", "agent": "agent said", "harness": "tool output"}


class ModelJudge:
    def __init__(self, context: StageContext, model: str) -> None:
        self._context, self._model = context, model
        self._grounds = Grounds(context.db)
        self.relation_version = task_version(GROUP.name, model)
        self.verdict_version = task_version(JUDGE.name, model)

    def relate(self, pairs: Sequence[Pair]) -> list[ShardRelation]:
        return relate(self._context, self._model, pairs)

    def judge(self, cases: Sequence[Case]) -> list[Verdict]:
        db = self._context.db
        nearest = nearest_instructions(db, [case.memory.text for case in cases], _MOST_INSTRUCTIONS)
        messages = self._messages([shard for case in cases for shard in case.shards[:_MOST_SHARDS]])
        evidence = [_evidence(case, messages) for case in cases]
        items = list(map(_item, cases, evidence, nearest))
        answers = ask(self._context, JUDGE, self._model, items, {"examples": decided_examples(db)})
        return [
            self._verdict(case, answer, [line for _, line in shown])
            for case, answer, shown in zip(cases, answers, evidence, strict=True)
            if isinstance(answer, Answer)
        ]

    def _messages(self, shards: Sequence[Shard]) -> dict[str, tuple[str, str]]:
        """The author and the text of each shard's message."""
        rows = self._context.db.tuples(
            """SELECT s.shard_id, m.author, m.text FROM shards s JOIN messages m USING (session_id, message_id)
               WHERE s.shard_id IN (SELECT unnest(?::VARCHAR[]))""",
            [[shard.shard_id for shard in shards]],
        )
        return {shard_id: (author, text) for shard_id, author, text in rows}

    def _verdict(self, case: Case, answer: Answer[Judged], shown: list[str]) -> Verdict:
        # The kind is never the model's to change: what a tool printed cannot become a rule.
        verdict = Verdict(
            memory_id=case.memory.memory_id,
            evidence_key=case.evidence_key,
            objection="none",
            worth=_UNJUDGED_WORTH,
            kind=case.memory.kind,
            version=self.verdict_version,
            call_id=answer.call_id,
        )
        entry = next((entry for entry in answer.entries if entry.n in answer.numbers), None)
        if entry is None:
            return verdict
        if entry.verdict == "team" or entry.verdict == "personal":
            text = one_line(entry.text)
            evidence = [case.memory.text, *shown, *(f"{s.text} {s.reasoning} {s.quote}" for s in case.shards)]
            if len(text) <= _LONGEST_LINE and not self._grounds.unfounded(text, evidence):
                verdict.text = text
            verdict.worth, verdict.personal = entry.worth / 9, entry.verdict == "personal"
        elif entry.verdict == "known":
            if instructions := json.loads(answer.names[entry.n])[1:]:
                verdict.objection = "known"
                verdict.reasoning = instructions[entry.of - 1 if 0 < entry.of <= len(instructions) else 0]
        elif entry.verdict == "duplicate":
            # Only ever of an earlier item, so that two cannot cancel each other.
            if entry.of < entry.n and entry.of in answer.names:
                verdict.objection, verdict.duplicate_of = "duplicate", json.loads(answer.names[entry.of])[0]
        else:
            verdict.objection, verdict.worth = entry.verdict, 0.0
        return verdict


def _evidence(case: Case, messages: dict[str, tuple[str, str]]) -> list[tuple[str, str]]:
    """Labelled lines, none of them twice."""
    lines = []
    for place, shard in enumerate(case.shards[:_MOST_SHARDS]):
        author, message = messages.get(shard.shard_id, ("agent", shard.quote))
        if shard.text != case.memory.text:
            lines.append(("also", _short(shard.text)))
        if place >= _MOST_QUOTES:
            continue
        if shard.tier == "builtin" and not shard.topic:
            # Its text is a bare quotation, which needs its surroundings if it is to be worded.
            start = max(0, message.find(shard.quote) - _MESSAGE_CHARS // 3)
            lines.append((_SPEAKERS[author], _short(message[start : start + 2 * _MESSAGE_CHARS], _MESSAGE_CHARS)))
        elif author == "human":
            lines.append((_SPEAKERS[author], _short(message if len(message) <= _LINE_CHARS else shard.quote)))
        elif shard.topic:
            lines.append((_SPEAKERS[author], _short(shard.quote)))
        if shard.reasoning and not shard.reasoning.startswith(OCCASION):
            lines.append(("note", _short(shard.reasoning)))
    return list(dict.fromkeys(lines))


def _item(case: Case, evidence: list[tuple[str, str]], instructions: list[str]) -> Item:
    memory = case.memory
    values = {
        "kind": memory.kind,
        "sessions": memory.sessions,
        "people": memory.people,
        "draft": memory.text,
        "evidence": evidence,
        "instructions": [_short(redact(line)) for line in instructions],
    }
    # The nearest instructions shift with the other cases at hand, so the answer keeps the ones that it was shown.
    part = Part(values, json.dumps([memory.memory_id, *instructions]))
    return Item([part], [shard.session_id for shard in case.shards], f"{memory.memory_id} {case.evidence_key}")


def _short(text: str, limit: int = _LINE_CHARS) -> str:
    return shortened(text, limit)


@dataclass(frozen=True)
class Example:
    text: str
    approved: bool
    reason: str


def decided_examples(db: Database, limit: int = 6) -> list[Example]:
    """The latest approvals and dismissals in turn. Those with a reason teach the most, and come first."""
    rows = db.select(KnownMemory, "WHERE source != 'instructions' AND text != '' ORDER BY written_at DESC, known_id")
    rows.sort(key=lambda row: not row.reason)
    by_source = ([row for row in rows if row.source == source] for source in ("approved", "dismissed"))
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_source)))
    return [Example(row.text, row.source == "approved", row.reason) for row in in_turn][:limit]
