"""What is known of the HTTP requests behind an exception, without importing any library.

A library that follows redirects or retries raises only the last request's error.
"""

import functools
import re
import sys
import traceback
import weakref
from collections.abc import Iterator
from typing import Any

from . import _context

_REQUEST_LINE = re.compile(rb"(?!CONNECT )([A-Z]+) \S+ HTTP/1")

# Setback's own requests are none of a tool's.
own_connections: weakref.WeakSet[object] = weakref.WeakSet()


@functools.cache
def start_counting() -> None:
    """From now on, notes each request that an attempt sends through http.client.

    That takes in urllib, urllib3, requests and the SDKs on them, which may keep no history.
    """
    sys.addaudithook(_note_request)


def _note_request(event: str, args: tuple[Any, ...]) -> None:
    if event != "http.client.send" or (frame := _context.frame.get()) is None:
        return
    connection, data = args
    line = _REQUEST_LINE.match(data) if isinstance(data, bytes) else None
    if line and connection not in own_connections:
        frame.methods.append(line[1].decode())


def method(error: BaseException) -> str | None:
    """The method of the request that failed."""
    requests = [
        _field(error, "request"),
        _field(error, "request_info"),
        _field(error, "response", "request"),
        _field(error, "response", "request_info"),
        *_locals(error, "urllib", "req"),
    ]
    for request in filter(None, requests):
        getter = _field(request, "get_method")
        name = getter() if callable(getter) else _field(request, "method")
        if isinstance(name, str):
            return name.upper()
    return None


def redirected(error: BaseException) -> bool:
    """Whether an earlier request was answered with a redirect."""
    histories = [
        _field(error, "history"),
        _field(error, "response", "history"),
        *_locals(error, "httpx", "history"),
        *_locals(error, "httpx2", "history"),
        *_locals(error, "aiohttp", "history"),
    ]
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    return (
        any(histories)
        or bool(functions & {"http_error_302", "resolve_redirects"})
        or any(_field(earlier, "redirect_location") for earlier in _urllib3_history(error))
    )


def retried(error: BaseException) -> bool:
    """Whether an earlier try at the same request may have reached the server."""
    headers = _field(error, "request", "headers")
    # OpenAI's, Anthropic's and other generated SDKs count their tries in this header.
    counted = headers.get("x-stainless-retry-count", "0") if hasattr(headers, "get") else "0"
    states = _locals(error, "tenacity", "retry_state")
    return (
        str(counted) != "0"
        or any(_locals(error, "stripe", "num_retries"))
        or any((_field(state, "attempt_number") or 1) > 1 for state in states)
        or any(map(_reached_server, _urllib3_history(error)))
    )


def _urllib3_history(error: BaseException) -> Iterator[Any]:
    for retries in (
        _field(error, "response", "raw", "retries"),
        _field(error, "response", "retries"),
        *_locals(error, "urllib3", "retries"),
    ):
        yield from _field(retries, "history") or ()


def _reached_server(earlier: Any) -> bool:
    kinds = {kind.__name__ for kind in type(_field(earlier, "error")).__mro__}
    return not _field(earlier, "redirect_location") and "ConnectTimeoutError" not in kinds


def _locals(error: BaseException, package: str, name: str) -> Iterator[Any]:
    """Yields a variable from each of a package's frames that the exception passed through."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if str(frame.f_globals.get("__name__")).partition(".")[0] == package:
            yield frame.f_locals.get(name)


def _field(value: Any, *path: str) -> Any:
    try:
        for name in path:
            value = getattr(value, name)
    except Exception:  # Some properties raise when they have no value.
        return None
    return value
