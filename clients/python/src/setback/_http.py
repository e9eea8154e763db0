"""The connection to `setback serve`."""

import http.client
import ssl
import threading
import urllib.parse

from ._errors import RequestError
from ._link import TIMEOUT_SECONDS, Reply
from ._requests import own_connections

_MAX_IDLE_CONNECTIONS = 16


class Server:
    def __init__(self, url: str, token: str, ssl_context: ssl.SSLContext | None) -> None:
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
        self.name = f"Setback at {self._url.netloc}"
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._ssl_context = ssl_context
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()

    def exchange(self, path: str, body: bytes, run: str, timeout: float) -> Reply:
        # By this header a load balancer can keep a run on one replica.
        headers = self._headers | {"Setback-Run": urllib.parse.quote(run[:512], errors="replace")}
        while True:
            with self._lock:
                reused = self._idle.pop() if self._idle else None
            connection = reused or self._connect()
            try:
                connection.timeout = TIMEOUT_SECONDS
                connection.request("POST", self._url.path.rstrip("/") + path, body, headers)
                connection.sock.settimeout(timeout)
                response = connection.getresponse()
                text = response.read()
            except BaseException as error:
                connection.close()
                # The server may have closed an idle connection.
                if reused and isinstance(error, ConnectionError | ssl.SSLEOFError):
                    continue
                if isinstance(error, ssl.SSLCertVerificationError):
                    raise RequestError(f"Setback's certificate is not trusted: {error}") from error
                raise
            self._keep(connection)
            asked = response.getheader("Retry-After", "") if response.status != 200 else ""
            return Reply(response.status, text, int(asked) if asked.isdecimal() else 0)

    def _connect(self) -> http.client.HTTPConnection:
        # Unlike urllib, this follows no redirect and uses no proxy, so the token goes nowhere else.
        host = self._url.hostname or ""
        connection: http.client.HTTPConnection
        if self._url.scheme == "https":
            connection = http.client.HTTPSConnection(
                host, self._port or 443, context=self._ssl_context
            )
        else:
            connection = http.client.HTTPConnection(host, self._port or 80)
        own_connections.add(connection)
        return connection

    def _keep(self, connection: http.client.HTTPConnection) -> None:
        with self._lock:
            if len(self._idle) < _MAX_IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self.close()
