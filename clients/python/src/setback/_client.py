"""Where Setback is, and how a request gets its answer."""

import functools
import http.client
import os
import random
import ssl
import threading
import time
import weakref
from concurrent import futures

from . import _threads
from ._engine import Engine
from ._errors import RequestError, Unavailable
from ._http import Server
from ._link import TIMEOUT_SECONDS, Link, Reply
from ._values import Json, dumps_message, loads


class Client:
    """Where Setback is. Threads, tasks and forked processes may share one.

    `url` and `token` default to SETBACK_URL and SETBACK_TOKEN. With neither, or with a `contract`
    or a `ledger`, it starts a private engine. `patience` is how many seconds a request is
    repeated for while Setback cannot be reached.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 30.0,
        ssl_context: ssl.SSLContext | None = None,
        contract: str | os.PathLike[str] | None = None,
        ledger: str | os.PathLike[str] | None = None,
    ) -> None:
        given = {"contract": contract, "ledger": ledger}
        flags = [f"--{name}={os.fspath(value)}" for name, value in given.items() if value]
        if not flags:
            url = url or os.environ.get("SETBACK_URL")
            token = token or os.environ.get("SETBACK_TOKEN")
        if flags and (url or token):
            raise RequestError("a server has its own contract and ledger, so give those or a URL")
        if token and not url:
            raise RequestError("SETBACK_URL is not set, though there is a token for a server")
        self._link: Link = Server(url, (token or "").strip(), ssl_context) if url else Engine(flags)
        self._patience = patience
        self._unanswered: set[futures.Future[Json]] = set()
        weakref.finalize(self, _close, self._link, self._unanswered)
        _clients.add(self)

    def close(self) -> None:
        """Ends the private engine, or the idle connections. The end of the program does so too."""
        _close(self._link, self._unanswered)

    def _post(
        self, path: str, request: Json, *, run: str, patient: bool = True, hold: float = 0
    ) -> Json:
        """Sends a request until it is answered. Every route may be repeated."""
        body = dumps_message(request).encode()
        deadline = time.monotonic() + (self._patience if patient else 0)
        backoff = 0.05
        while True:
            try:
                reply = self._link.exchange(path, body, run, TIMEOUT_SECONDS + hold)
            except (OSError, http.client.HTTPException) as error:
                problem, delay = f"{type(error).__name__}: {error}", 0.0
            else:
                ask_again = reply.status >= 500 or reply.status in (408, 429)
                if not ask_again:
                    return self._read(reply)
                problem, delay = _problem(reply), reply.retry_after
            delay += random.uniform(backoff / 2, backoff)
            if time.monotonic() + delay > deadline:
                raise Unavailable(f"{self._link.name} cannot be reached ({problem})")
            time.sleep(delay)
            backoff = min(backoff * 2, 1.0)

    def _post_soon(self, path: str, request: Json, *, run: str) -> None:
        """Sends a request whose reply nobody needs, and that may be lost."""
        posted = _threads.start(lambda: self._post(path, request, run=run, patient=False))
        self._unanswered.add(posted)
        posted.add_done_callback(self._unanswered.discard)

    def _await_replies(self) -> None:
        futures.wait(self._unanswered.copy())

    def _read(self, reply: Reply) -> Json:
        if reply.status != 200:
            message = f"Setback refused the request ({_problem(reply)})"
            raise RequestError(message, reply.refusal()[1])
        try:
            if isinstance(answer := loads(reply.body), dict):
                return answer
        except ValueError:
            pass
        raise RequestError(f"{self._link.name} does not answer as Setback does")


def _close(link: Link, unanswered: set[futures.Future[Json]]) -> None:
    futures.wait(unanswered.copy(), TIMEOUT_SECONDS)
    link.close()


def _problem(reply: Reply) -> str:
    return f"HTTP {reply.status}: {reply.refusal()[0]}".removesuffix(": ")


def _after_fork() -> None:
    global _choosing
    _choosing = threading.Lock()
    for client in _clients:
        client._link.after_fork()
        client._unanswered.clear()


_clients: weakref.WeakSet[Client] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

_SETTINGS = ("SETBACK_URL", "SETBACK_TOKEN", "SETBACK_CONTRACT", "SETBACK_LEDGER")
# Threads that make their first calls at once must not start an engine each.
_choosing = threading.Lock()


def default_client() -> Client:
    """The client that the environment describes now."""
    with _choosing:
        return _client_for(*map(os.environ.get, _SETTINGS))


@functools.lru_cache(maxsize=1)
def _client_for(*_settings: str | None) -> Client:
    return Client()
