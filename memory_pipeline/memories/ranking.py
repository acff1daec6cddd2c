"""Gives a memory its status and score, and puts memories in the order in which a maintainer should read them."""

import math
from collections.abc import Sequence

from memory_pipeline.store.tables.judgements import Result, Verification
from memory_pipeline.store.tables.memories import Memory, Status

UNVERIFIED = "No model has checked it against the repository and worded it yet."
LEAST_HARM = 3
_OUTCOMES: dict[Result, tuple[Status, str]] = {
    "true": ("proposed", ""),
    "contradicts": ("candidate", "An instruction says otherwise, and is to be mended. The health findings show which."),
    "said": ("known", "The instructions say it already."),
    "obsolete": ("stale", "It no longer holds."),
    "explained": ("candidate", "It is explained where an agent would look."),
    "minor": ("candidate", "An agent would manage without it."),
    "unsupported": ("candidate", "Its evidence or the repository does not bear it out."),
}
_STATUS_ORDER: tuple[Status, ...] = ("proposed", "candidate", "approved", "known", "stale", "superseded", "dismissed")


def apply_verification(memory: Memory, verification: Verification) -> None:
    """The score is the harm that the line prevents. How often it was seen only breaks ties."""
    memory.status, reason = _OUTCOMES[verification.result]
    memory.personal, memory.call_id, memory.region = verification.personal, verification.call_id, verification.region
    if verification.text:
        memory.text, memory.tier = verification.text, "model"
    if memory.status == "proposed" and verification.duplicate_of:
        memory.status, reason = "candidate", f"It repeats {verification.duplicate_of}."
    elif memory.status == "proposed" and verification.harm < LEAST_HARM:
        memory.status, reason = "candidate", "It holds, but would prevent little."
    if reason:
        memory.status_reason = f"{reason} {verification.reason}".strip()
    else:
        memory.status_reason, memory.reasoning = "", verification.reason or memory.reasoning
    memory.score = round((verification.harm + min(0.45, 0.1 * math.log2(memory.sessions))) / 10, 4)


def ranked(memories: Sequence[Memory]) -> list[Memory]:
    """Sets `rank`: proposals first, then what lacks evidence, then what is settled."""
    ordered = sorted(memories, key=lambda m: (_STATUS_ORDER.index(m.status), -m.score, m.memory_id))
    for rank, memory in enumerate(ordered, start=1):
        memory.rank = rank
    return ordered
