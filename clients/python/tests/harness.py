"""A real `setback serve`, an HTTP API that fails as told, and a relay that loses messages."""

import functools
import http.client
import http.server
import json
import logging
import os
import pathlib
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.parse
from collections.abc import Callable
from typing import Any
from unittest import mock

import setback

HERE = pathlib.Path(__file__).parent
AGENT, OPERATOR = secrets.token_hex(16), secrets.token_hex(16)

logging.getLogger("setback").addHandler(logging.NullHandler())


@functools.cache
def binary() -> str:
    if found := os.environ.get("SETBACK_BINARY") or shutil.which("setback"):
        return found
    raise RuntimeError("these tests need setback on PATH, or its path in SETBACK_BINARY")


def need(module: str) -> Any:
    try:
        return __import__(module)
    except ImportError:
        if os.environ.get("CI"):
            raise
        raise unittest.SkipTest(f"{module} is not installed") from None


def until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 60
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.02)
    return value


class Server:
    def __init__(self, folder: str, *flags: str, contract: pathlib.Path = HERE / "contract.yaml"):
        self.ledger = os.path.join(folder, "ledger.db")
        self.command = [binary(), "serve", "--ledger", self.ledger, "--contract", str(contract)]
        self.command += flags
        self.address = "127.0.0.1:0"
        self.start()

    def start(self) -> None:
        tokens = {"SETBACK_AGENT_TOKEN": AGENT, "SETBACK_OPERATOR_TOKENS": f"operator={OPERATOR}"}
        self.process = subprocess.Popen(
            [*self.command, "--listen", self.address],
            env=os.environ | tokens,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"{self.command} did not start")
        self.url = line.split()[-1]
        self.address = urllib.parse.urlsplit(self.url).netloc

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def operator(self, path: str, body: object = None) -> Any:
        connection = http.client.HTTPConnection(self.address)
        try:
            connection.request(
                "POST" if body else "GET",
                f"/v1/operator/{path}",
                json.dumps(body) if body else None,
                {"Authorization": f"Bearer {OPERATOR}", "Content-Type": "application/json"},
            )
            response = connection.getresponse()
            text = response.read()
            assert response.status == 200, text
            return json.loads(text)
        finally:
            connection.close()

    def escalations(self, run: str) -> list[dict[str, Any]]:
        return self.operator(f"escalations?run={run}")["escalations"]

    def decide(self, run: str, choice: str, text: str = "", result: str = "") -> None:
        (escalation,) = until(lambda: self.escalations(run))
        decision = {"choice": choice, "text": text, "result": result}
        self.operator(f"escalations/{escalation['id']}/decision", decision)


class Handler(http.server.BaseHTTPRequestHandler):
    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.handle(self)

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass


def listen(test: unittest.TestCase, handle: Callable[[Handler], object]) -> str:
    """Serves on loopback until the test ends. Without a reply, the connection is closed."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle = handle
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def forward(request: Handler, server: Server) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection(server.address)
    try:
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        connection.request("POST", request.path, request.body, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class Case(unittest.TestCase):
    """Gives each class a server, and each test a run's id."""

    flags: tuple[str, ...] = ()
    contract = HERE / "contract.yaml"

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.server = Server(cls.folder, *cls.flags, contract=cls.contract)
        cls.addClassCleanup(cls.server.kill)
        variables = {"SETBACK_URL": cls.server.url, "SETBACK_TOKEN": AGENT}
        cls.enterClassContext(mock.patch.dict(os.environ, variables))

    def setUp(self) -> None:
        self.name = self._testMethodName
        self.calls: list[Any] = []

    def enter(self, client: setback.Client | None = None) -> setback.Run:
        return self.enterContext(setback.run(self.name, client=client))
