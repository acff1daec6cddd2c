"""What a session is told once before it edits a file: standing decisions, unseen changes and others' leases."""

from memory_pipeline.serving.guard import leases
from memory_pipeline.serving.guard.review import Review


class Notice:
    def __init__(self, review: Review, told: set[str], decisions: list[tuple[str, str, str]]) -> None:
        visit, path = review.visit, review.path
        is_first = review.is_first_edit and f"guard:{path}" not in told
        self.review = review
        self.unseen = review.unseen if is_first else []
        self.decisions = [decision for decision in decisions if is_first and f"guard:{decision[0]}" not in told]
        self.leases = [lease for lease in leases.held_by_others(visit, path) if _lease_key(lease) not in told]
        if review.has_reason:
            self.leases = []

    @property
    def stops_edit(self) -> bool:
        return bool(self.review.undone or self.unseen or self.decisions or self.leases)

    @property
    def keys(self) -> list[str]:
        """What is told once only. A memory's bare id keeps recall from repeating it."""
        memories = [key for memory_id, _, _ in self.decisions for key in (memory_id, f"guard:{memory_id}")]
        return [f"guard:{self.review.path}", *memories, *map(_lease_key, self.leases)]


def _lease_key(lease: leases.Lease) -> str:
    return f"guard:lease:{lease.session_id}:{lease.path}:{lease.claimed}"
