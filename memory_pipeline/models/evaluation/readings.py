"""Repeats the count of a blind reading, from its recorded verdicts."""

from collections.abc import Sequence

from memory_pipeline.models.evaluation.golden import Reading
from memory_pipeline.models.evaluation.measures import Measure, share
from memory_pipeline.models.evaluation.proposals import SAME_POINT, Proposal
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.similarity import similarities

_STAGE = "reading"
_LINES_READ = 20
# A verdict is on a wording, so it carries over only to nearly the same one.
_SAME_WORDING = 0.9


def recorded_counts(readings: Sequence[Reading]) -> list[Measure]:
    """What the reader found, whatever the last run proposed."""
    measures = []
    for origin in dict.fromkeys(reading.origin for reading in readings):
        own = [reading for reading in readings if reading.origin == origin]
        counts = {
            "right lines": sum(reading.is_right(reading.personal) for reading in own),
            "false lines": sum(reading.reason == "false" for reading in own),
        }
        measures += [Measure(f"recorded: {origin}", name, count, len(own)) for name, count in counts.items()]
    return measures


def score_readings(proposals: Sequence[Proposal], readings: Sequence[Reading]) -> list[Measure]:
    if not readings:
        return []
    first = [proposal for proposal in proposals if proposal.status == "proposed"][:_LINES_READ]
    # Of a line that was read twice, the later verdict holds.
    closest = sorted(_pairs(readings, first, _SAME_WORDING), key=lambda pair: pair[2])
    verdicts = {proposal.name: reading for reading, proposal, _ in closest}
    right = {p.name: verdicts[p.name].is_right(p.personal) for p in first if p.name in verdicts}
    false = [name for name in right if verdicts[name].reason == "false"]
    return [
        *share(_STAGE, "first 20 with a verdict", {proposal.name: proposal.name in verdicts for proposal in first}),
        *share(_STAGE, "right, of those", right),
        *([Measure(_STAGE, "false, of those", len(false) / len(right), len(right), false)] if right else []),
        *_against_reference(proposals, readings, sum(right.values())),
    ]


def _against_reference(proposals: Sequence[Proposal], readings: Sequence[Reading], right: int) -> list[Measure]:
    wanted = [reading for reading in readings if reading.origin == "reference" and reading.is_right(reading.personal)]
    if not wanted:
        return []
    pairs = _pairs(wanted, proposals, SAME_POINT)
    found = {reading.name for reading, _, _ in pairs}
    offered = {reading.name for reading, proposal, _ in pairs if proposal.is_offered}
    return [
        Measure(_STAGE, "right lines against the reference's", right / len(wanted), len(wanted)),
        *share(_STAGE, "reference's right lines found", {line.name: line.name in found for line in wanted}),
        *share(_STAGE, "reference's right lines proposed", {line.name: line.name in offered for line in wanted}),
    ]


def _pairs(
    readings: Sequence[Reading], proposals: Sequence[Proposal], least: float
) -> list[tuple[Reading, Proposal, float]]:
    """Those with the same hash, or with shared evidence and the `least` likeness, each with how close they are."""
    by_hash = {content_id(proposal.text): proposal for proposal in proposals}
    pairs = [
        (reading, by_hash[reading.text_hash], float("inf")) for reading in readings if reading.text_hash in by_hash
    ]
    for reading in readings:
        evidence = {mention.key for mention in reading.evidence}
        if reading.text and (citing := [proposal for proposal in proposals if proposal.cites & evidence]):
            [scores] = similarities([reading.text], [proposal.text for proposal in citing])
            pairs += [(reading, p, float(score)) for p, score in zip(citing, scores, strict=True) if score >= least]
    return pairs
