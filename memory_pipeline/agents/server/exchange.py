"""Hands the exchange's requests to an agent one at a time, so that the agent needs no shell, file or network."""

import json
import time
from collections import Counter
from typing import Any

from memory_pipeline.models.exchange import import_answers, waiting_requests
from memory_pipeline.models.prompts import MARKER
from memory_pipeline.models.requests import Request
from memory_pipeline.project import Project
from memory_pipeline.settings import load_settings
from memory_pipeline.store import warehouse

_LOAN_SECONDS = 600
_MOST_LOANS = 3
"""A request that agents keep failing at is left for the run to report."""


class Desk:
    """Subagents that work side by side share this server, and each gets a different request."""

    def __init__(self) -> None:
        self._lent_at: dict[str, float] = {}
        self._loans: Counter[str] = Counter()

    def take_answer(self, project: Project, request_id: str, answer: dict[str, Any] | str) -> str | None:
        """What is wrong with the answer, if anything."""
        content = answer if isinstance(answer, str) else json.dumps(answer)
        line = {"custom_id": request_id, "response": {"body": {"choices": [{"message": {"content": content}}]}}}
        with warehouse.writing(project) as db:
            problems = import_answers(db, load_settings(project), [json.dumps(line)]).problems
            warehouse.publish(project, db)
        return problems[0].removeprefix("line 1: ") if problems else None

    def next_request(self, project: Project) -> str:
        with warehouse.reading(project) as db:
            now = time.monotonic()
            for request in waiting_requests(db):
                key = request.request_id
                if self._loans[key] < _MOST_LOANS and now >= self._lent_at.get(key, -_LOAN_SECONDS) + _LOAN_SECONDS:
                    self._lent_at[key] = now
                    self._loans[key] += 1
                    return _shown(request)
        return "NONE LEFT"


def _shown(request: Request) -> str:
    messages = "\n\n".join(message["content"] for message in request.body["messages"])
    schema = json.dumps(request.body["response_format"]["json_schema"]["schema"])
    return f"{MARKER}\nrequest_id: {request.request_id}\n\n{messages}\n\nThe answer's JSON schema: {schema}"
