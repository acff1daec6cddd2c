from typing import Protocol


class Gateway(Protocol):
    def charge(self, rider_id: int, cents: int, idempotency_key: str) -> None: ...

    def refund(self, rider_id: int, cents: int, idempotency_key: str) -> None: ...
