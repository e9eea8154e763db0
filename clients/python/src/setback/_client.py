"""The connection to `setback serve`."""

import functools
import http.client
import os
import random
import ssl
import threading
import time
import urllib.parse
import weakref

from ._errors import RequestError, Unavailable
from ._values import Json, dumps, loads

_TIMEOUT_SECONDS = 10.0
_MAX_IDLE_CONNECTIONS = 16


class Client:
    """Where Setback is. Threads, tasks and forked processes may share one.

    `url` and `token` default to SETBACK_URL and SETBACK_TOKEN. `patience` is how many seconds
    a request is repeated for while the server cannot be reached.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 30.0,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        url = url or os.environ.get("SETBACK_URL", "")
        token = (token or os.environ.get("SETBACK_TOKEN", "")).strip()
        if not url:
            raise RequestError("SETBACK_URL is not set: give it the address of `setback serve`")
        try:
            self._url = urllib.parse.urlsplit(url.strip())
            self._port = self._url.port
            if self._url.scheme not in ("http", "https") or not self._url.hostname:
                raise ValueError("it must begin with http:// or https:// and name a host")
            if self._url.username is not None:
                raise ValueError("the token belongs in SETBACK_TOKEN")
        except ValueError as error:
            raise RequestError(f"Setback's URL cannot be used: {error}") from None
        if not (token.isascii() and token.isprintable()):
            raise RequestError("Setback's token has a character that no header can carry")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._patience = patience
        self._ssl_context = ssl_context
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()
        weakref.finalize(self, _close, self._idle)
        _clients.add(self)

    def _post(
        self, path: str, request: Json, *, run: str, patient: bool = True, hold: float = 0
    ) -> Json:
        """Sends a request until it is answered. Every route may be repeated."""
        body = dumps({name: item for name, item in request.items() if item is not None}).encode()
        # By this header a load balancer can keep a run on one replica.
        headers = self._headers | {"Setback-Run": urllib.parse.quote(run[:512], errors="replace")}
        deadline = time.monotonic() + (self._patience if patient else 0)
        backoff = 0.05
        while True:
            delay = random.uniform(backoff / 2, backoff)
            try:
                response, text = self._exchange(path, body, headers, _TIMEOUT_SECONDS + hold)
            except ssl.SSLCertVerificationError as error:
                raise RequestError(f"Setback's certificate is not trusted: {error}") from error
            except (OSError, http.client.HTTPException) as error:
                problem = f"{type(error).__name__}: {error}"
            else:
                ask_again = response.status >= 500 or response.status in (408, 429)
                if not ask_again:
                    return self._read(response.status, text)
                problem = _refusal(response.status, text)[0]
                if (asked := response.getheader("Retry-After", "")).isdecimal():
                    delay += int(asked)
            if time.monotonic() + delay > deadline:
                raise Unavailable(f"Setback at {self._url.netloc} cannot be reached ({problem})")
            time.sleep(delay)
            backoff = min(backoff * 2, 1.0)

    def _read(self, status: int, text: bytes) -> Json:
        if status != 200:
            message, code = _refusal(status, text)
            raise RequestError(f"Setback refused the request ({message})", code)
        try:
            if isinstance(reply := loads(text), dict):
                return reply
        except ValueError:
            pass
        raise RequestError(f"{self._url.netloc} does not answer as Setback does")

    def _exchange(
        self, path: str, body: bytes, headers: dict[str, str], timeout: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        while True:
            with self._lock:
                reused = self._idle.pop() if self._idle else None
            connection = reused or self._connect()
            try:
                connection.timeout = _TIMEOUT_SECONDS
                connection.request("POST", self._url.path.rstrip("/") + path, body, headers)
                connection.sock.settimeout(timeout)
                response = connection.getresponse()
                text = response.read()
            except BaseException as error:
                connection.close()
                # The server may have closed an idle connection.
                if reused and isinstance(error, ConnectionError | ssl.SSLEOFError):
                    continue
                raise
            with self._lock:
                if len(self._idle) < _MAX_IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()
            return response, text

    def _connect(self) -> http.client.HTTPConnection:
        # Unlike urllib, this follows no redirect and uses no proxy, so the token goes nowhere else.
        host = self._url.hostname or ""
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(host, self._port or 443, context=self._ssl_context)
        return http.client.HTTPConnection(host, self._port or 80)


def _refusal(status: int, text: bytes) -> tuple[str, str]:
    try:
        error = loads(text)["error"]
        return f"HTTP {status}: {error['message']}", error["code"]
    except (ValueError, TypeError, KeyError):
        return f"HTTP {status}", ""


def _close(connections: list[http.client.HTTPConnection]) -> None:
    while connections:
        connections.pop().close()


def _after_fork() -> None:
    for client in _clients:
        client._lock = threading.Lock()
        _close(client._idle)


_clients: weakref.WeakSet[Client] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

_shared = functools.lru_cache(maxsize=1)(Client)


def default_client() -> Client:
    """The client that the environment describes now."""
    return _shared(os.environ.get("SETBACK_URL"), os.environ.get("SETBACK_TOKEN"))
