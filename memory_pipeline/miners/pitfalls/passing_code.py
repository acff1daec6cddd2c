"""What the edits that satisfied a lint rule have in common.

The warehouse keeps only hashes of edited lines, so their text is taken from today's checkout. That also proves that the
fix is still there.
"""

import re
from collections.abc import Sequence

from memory_pipeline.miners.pitfalls.advice import Met, votes, witnesses
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.text.ids import line_hash
from memory_pipeline.text.phrasing import is_plain

_CALL = re.compile(r"(?<![\w.:])[A-Za-z_]\w{1,30}(?:(?:\.|::)[A-Za-z_]\w{0,30}){1,2}(?=\()")
_LATEST = 12


class PassingCode:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._calls_by_file: dict[str, dict[int, list[str]]] = {}

    def usual_call(self, findings: Sequence[Met]) -> str | None:
        """The function that most sessions, and at least two, called in the lines that made the rule pass."""
        mended = [met for met in findings if met.failure.mended_lines][-_LATEST:]
        for call, count in votes(mended, self._new_calls)[:1]:
            if count > 1 and count * 2 > witnesses(mended) and is_plain(call):
                return call
        return None

    def _new_calls(self, met: Met) -> list[str]:
        path = self._checkout.tree.resolve(met.failure.file)
        calls = self._calls(path) if path else {}
        written = (call for line in met.failure.mended_lines for call in calls.get(line, ()))
        return [call for call in written if call not in met.failure.detail]

    def _calls(self, path: str) -> dict[int, list[str]]:
        if path not in self._calls_by_file:
            lines = self._checkout.text(path).splitlines()
            self._calls_by_file[path] = {line_hash(line): _CALL.findall(line) for line in lines if "(" in line}
        return self._calls_by_file[path]
