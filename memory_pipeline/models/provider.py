"""litellm: calls and list prices. It takes seconds to import, so it loads on first use."""

import logging
import os
import re
import time
from dataclasses import replace
from functools import cache
from typing import Any

from memory_pipeline.models.replies import FailureKind, Result, read_completion, read_decisions
from memory_pipeline.models.requests import Request

_NO_KEY = re.compile(r"api[ _-]?key|credentials", re.IGNORECASE)
_CLASS_NAMES = re.compile(r"\A(?:litellm\.\w+: (?:\w+Error: )?)+")
_LONGEST_CAUSE = 300
_TOO_LARGE = re.compile(r"too large|max_tokens_exceeded|exceed\w* .{0,30}context|context (length|size|window)", re.I)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|credit balance|(out of|no|available|more) credits|billing_"
    r"|(spend|spending|usage|hard) (limit|cap)|budget.{0,20}exceeded|per[ _-]?(day|month)|limit: 0\b",
    re.I,
)
_DELAY = re.compile(r"(?:retryDelay\W+|(?:retry|try again) in )(\d+(?:\.\d+)?)s", re.I)
LONGEST_WAIT = 300.0
"""A limit that lifts later than this, in seconds, is a spent quota."""


@cache
def _litellm() -> Any:
    # Left alone it would download a price list, and load a .env file, by which a checkout could choose the endpoint.
    os.environ.update(LITELLM_MODE="PRODUCTION", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true")
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


@cache
def model_facts(model: str) -> dict[str, Any]:
    """The model's entry in the price list that ships with litellm; empty if it has none. Nothing is contacted."""
    listed, model = _litellm().model_cost, _in_full(model)
    provider, _, name = model.partition("/")
    if model not in listed and listed.get(name, {}).get("litellm_provider", "").startswith(provider):
        model = name
    return dict(listed.get(model, {}))


def provider_of(model: str) -> str:
    """As litellm names it; empty if it knows none."""
    prefix, slash, _ = _in_full(model).partition("/")
    if slash:
        return prefix
    try:
        return str(_litellm().get_llm_provider(model)[1])
    except _litellm().BadRequestError:
        return ""


def call(model: str, request: Request, max_tokens: int, timeout: float, extra: dict[str, Any]) -> Result:
    """One try. Retries are the caller's, so that each is logged and counts against the cap."""
    litellm = _litellm()
    started = time.monotonic()
    try:
        if "questions" in request.body:
            response = litellm.systemone(model=_in_full(model), timeout=timeout, **request.body)
            result = read_decisions(request, response.model_dump(mode="json"))
        else:
            # Reasoning is billed as output, and these tasks need little of it.
            effort = {"reasoning_effort": "low"} if model_facts(model).get("supports_reasoning") else {}
            options = {"max_tokens": max_tokens, "timeout": timeout, "max_retries": 0, "drop_params": True} | effort
            response = litellm.completion(model=model, **request.body, **options, **extra)
            result = read_completion(request, _as_sent(response))
    except Exception as error:  # litellm passes on each provider's own exceptions beside its own.
        spent = _is_out_of_quota(error)
        kind = "setup" if spent else _kind(error)
        result = Result(failure=kind, cause=_cause(error), retry_after=_retry_after(error), out_of_quota=spent)
    return replace(result, seconds=round(time.monotonic() - started, 3))


def _in_full(model: str) -> str:
    """litellm knows Jev only with its provider in front."""
    return f"typesafe/{model}" if model.startswith("jev-") else model


def _as_sent(response: Any) -> dict[str, Any]:
    """The completion with its refusal back where the API puts it."""
    body: dict[str, Any] = response.model_dump(warnings=False)
    for choice in body["choices"]:
        choice["message"] |= choice["message"].get("provider_specific_fields") or {}
    return body


def _is_out_of_quota(error: Exception) -> bool:
    status, text, delay = getattr(error, "status_code", None), str(error), _retry_after(error)
    if status == 402 or (status == 429 and delay > LONGEST_WAIT):
        return True
    if status not in (400, 403, 429) or _TOO_LARGE.search(text):
        return False
    # Gemini's limits per minute speak of the quota in OpenAI's words, but come with a delay.
    return bool(_NO_CREDIT.search(text) or (not delay and "exceeded your current quota" in text))


def _kind(error: Exception) -> FailureKind:
    litellm, status, text = _litellm(), getattr(error, "status_code", None), str(error)
    if isinstance(error, litellm.Timeout):
        return "timed_out"
    if isinstance(error, litellm.ContentPolicyViolationError):
        return "refused"
    if isinstance(error, litellm.ContextWindowExceededError) or status == 413 or _TOO_LARGE.search(text):
        return "too_long"
    if status == 429:
        return "rate_limited"
    if status in (401, 403, 404) or _NO_KEY.search(text) or "LLM Provider NOT provided" in text:
        return "setup"
    return "rejected" if status in (400, 422) else "unavailable"


def _cause(error: Exception) -> str:
    text = _CLASS_NAMES.sub("", " ".join(str(error).split()))
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN")) and len(value) >= 8:
            text = text.replace(value, f"${name}")  # Some servers repeat the key that they refuse.
    return text[:_LONGEST_CAUSE].encode(errors="replace").decode()


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    seconds = str(headers.get("retry-after", ""))
    in_body = _DELAY.findall(str(error))
    return max(map(float, [*in_body, seconds if seconds.replace(".", "", 1).isdecimal() else 0]))
