"""What a function returned or raised, as facts for the server. The contract judges them."""

import dataclasses
import email.message
import io
import math
import urllib.error
from collections.abc import Iterator, Sequence
from typing import Any

from . import _requests
from ._errors import ToolError
from ._values import Encoded, Json, dumps, dumps_result, restore

_MAX_RESULT = 8 << 20
_MAX_TEXT = 64 << 10

# Other headers may hold credentials, and say nothing about recovery.
_HEADERS = (
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    "stripe-should-retry",
    "x-amzn-errortype",
)

# The response of requests, httpx, aiohttp, urllib3 or http.client has one of these.
_RESPONSE_METHODS = ("raise_for_status", "release_conn", "getheaders")


@dataclasses.dataclass(frozen=True)
class Recorded:
    """What a framework returned for a tool, and the tool's own result within that."""

    native: Any
    output: Any


class NotCalled(Exception):
    """A framework has turned the arguments away before the tool's function ran."""


class Suspended(Exception):
    """A tool has told its framework, by raising `signal`, that it has done nothing yet."""

    def __init__(self, signal: Exception) -> None:
        super().__init__("the tool asks for an approval of its own")
        self.signal = signal


class ErrorResponse(Exception):
    """Stands for an HTTP error that a function returned."""

    def __init__(self, response: Any) -> None:
        super().__init__(f"HTTP {_status(response)}")
        self.response = response


def raise_if_error_response(value: Any) -> None:
    """Raises for a library's own response with an error status. Data that has a status is none."""
    value = value.output if isinstance(value, Recorded) else value
    is_response = any(hasattr(type(value), name) for name in _RESPONSE_METHODS)
    if is_response and _status(value):
        raise ErrorResponse(value)


def of_result(value: Any) -> Json:
    """A result that is too large, or has no JSON form, is reported without its content."""
    try:
        text = dumps_result(value.output if isinstance(value, Recorded) else value)
    except Exception:
        return {}
    return {"output": Encoded(text)} if len(text) <= _MAX_RESULT else {}


def of_error(error: BaseException, methods: Sequence[str] = ()) -> Json:
    """`methods` has those of the requests that the attempt was seen to send."""
    message = str(error)[:_MAX_TEXT]
    if isinstance(error, ToolError):
        return {"error": message or "ToolError"} | _stated_by(error)
    if isinstance(error, NotCalled):
        return {"error": message, "error_class": "schema_error", "skipped": True}

    chain = list(causes(error))
    types = sorted({kind.__name__ for cause in chain for kind in type(cause).__mro__})
    facts = {
        "types": types,
        "method": next(filter(None, [*map(_requests.method, chain), *methods[-1:]]), None),
        "redirected": any(map(_requests.redirected, chain)),
        "retried": any(map(_requests.retried, chain)),
        "writes_sent": sum(method not in ("GET", "HEAD") for method in methods),
    }
    outcome: Json = {
        "error": f"{type(error).__name__}: {message}",
        "exception": {name: fact for name, fact in facts.items() if fact},
    }
    # An interrupt, a cancellation or a framework's own signal is no failure of the tool's.
    left = outcome | {"error_class": "cancelled", "final": True}
    if isinstance(error, Suspended):
        return left | {"suspended": True, "effect": "not_occurred"}
    if "GraphBubbleUp" in types:
        return left | {"suspended": True}
    if not isinstance(error, Exception):
        return left
    return outcome | next(filter(None, map(_http_reply, chain)), {})


def _stated_by(error: ToolError) -> Json:
    delay = error.retry_after
    stated = {
        "error_class": error.error_class,
        "effect": error.effect,
        "retry_after_ms": None if delay is None else max(0, round(delay * 1000)),
    }
    return {name: value for name, value in stated.items() if value}


def skipped(reason: str, *, final: bool) -> Json:
    """The outcome of an attempt for which the function was never called."""
    error_class = "cancelled" if final else "transient_infrastructure"
    return {"error": reason, "error_class": error_class, "skipped": True, "final": final}


def causes(error: BaseException) -> Iterator[BaseException]:
    """Yields an exception and those that it wraps, but none that was merely being handled."""
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is earlier for earlier in seen):
        seen.append(link)
        yield link
        # An asyncio timeout wraps the cancellation that it made, which is not the caller's.
        inner = (link.__cause__, getattr(link, "reason", None), *link.args[:2])
        link = next((item for item in inner if isinstance(item, Exception)), None)


def _http_reply(error: BaseException) -> Json | None:
    for reply in (getattr(error, "response", None), error):
        if status := _status(reply):
            facts: Json = {"http_status": status, "headers": _headers(reply)}
            return facts | ({"output": body} if (body := _body(reply)) else {})
    return None


def _status(reply: Any) -> int | None:
    """Its HTTP status, if that is an error."""
    statuses = (getattr(reply, name, None) for name in ("status_code", "status", "http_status"))
    return next((int(s) for s in statuses if isinstance(s, int) and 400 <= s <= 599), None)


def _headers(reply: Any) -> dict[str, str]:
    headers = getattr(reply, "headers", None)
    pairs = headers.items() if headers is not None and hasattr(headers, "items") else ()
    return {name: str(value) for key, value in pairs if (name := str(key).lower()) in _HEADERS}


def _body(reply: Any) -> str:
    try:
        if isinstance(reply, urllib.error.HTTPError):
            # Unlike read, this leaves the body for whoever catches the exception.
            body = reply.peek(_MAX_TEXT)
            return str(body[:_MAX_TEXT].decode(errors="replace"))
        return reply.text[:_MAX_TEXT] if isinstance(reply.text, str) else ""
    except Exception:
        return ""


def as_error(outcome: Json) -> Exception | None:
    """The exception with which a real tool would have had an outcome that a drill injected."""
    message, status = outcome.get("error", ""), outcome.get("http_status", 0)
    if status >= 400:
        headers = email.message.Message()
        for name, value in outcome.get("headers", {}).items():
            headers[name] = value
        if "retry_after_ms" in outcome and "retry-after" not in headers:
            headers["retry-after"] = str(math.ceil(outcome["retry_after_ms"] / 1000))
        output = restore(outcome.get("output", message))
        body = output if isinstance(output, str) else dumps(output)
        return urllib.error.HTTPError("", status, message, headers, io.BytesIO(body.encode()))
    if not message:
        return None
    kinds = {"timeout": TimeoutError, "transient_infrastructure": ConnectionError}
    return kinds.get(outcome.get("error_class", ""), RuntimeError)(message)
