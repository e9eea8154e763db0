"""Exceptions that real HTTP libraries raise against a real socket."""

import asyncio
import socket
import threading
import types
import unittest
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

import setback
from setback._outcome import as_error, of_error

from .harness import Case, Handler, listen, need


def with_urllib(url: str, timeout: float) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(url, b"{}", timeout).close()


def with_requests(url: str, timeout: float) -> None:
    with need("requests").Session() as session:
        session.trust_env = False
        session.post(url, timeout=timeout).raise_for_status()


def with_httpx(url: str, timeout: float) -> None:
    options = {"follow_redirects": True, "trust_env": False, "verify": False}
    need("httpx").post(
        url, timeout=need("httpx").Timeout(30, read=timeout), **options
    ).raise_for_status()


def with_aiohttp(url: str, timeout: float) -> None:
    aiohttp = need("aiohttp")

    async def post() -> None:
        async with aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(sock_read=timeout)
        ) as session:
            (await session.post(url)).raise_for_status()

    asyncio.run(post())


class Libraries(Case):
    def judge(self, function: Callable[[], object], name: str = "") -> tuple[str, str]:
        """The class and the effect that the server gives a write which raises as `function` does."""
        write = setback.tool(name="send_mail", max_attempts=1)(function)
        with self.assertRaises(setback.Stopped) as caught, setback.run(self.name + name):
            write()
        if isinstance(caught.exception.__cause__, unittest.SkipTest):
            raise caught.exception.__cause__
        return caught.exception.error_class, caught.exception.effect

    def expect(self, url: str, error_class: str, effect: str, timeout: float = 30) -> None:
        for post in (with_urllib, with_requests, with_httpx, with_aiohttp):
            with self.subTest(post.__name__):
                got = self.judge(self.posting(post, url, timeout), post.__name__)
                self.assertEqual(got, (error_class, effect))

    def posting(self, post: Callable[[str, float], None], url: str, timeout: float) -> Any:
        return lambda: post(url, timeout)

    def refusing(self) -> str:
        # A port that is bound and not listened on refuses, and nobody else can take it.
        bound = self.enterContext(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{bound.getsockname()[1]}"

    def test_a_status_comes_with_its_delay_and_body_but_no_other_header(self) -> None:
        headers = {"Retry-After": "7", "Set-Cookie": "session=1"}
        url = listen(self, lambda request: request.reply(429, b"slow down", headers))
        self.expect(url, "rate_limited", "not_occurred")
        with self.assertRaises(urllib.error.HTTPError) as caught:
            with_urllib(url, 30)
        outcome = of_error(caught.exception)
        self.assertEqual(
            (outcome["headers"], outcome["output"]), ({"retry-after": "7"}, "slow down")
        )

    def test_a_timeout_leaves_the_effect_unknown(self) -> None:
        over = threading.Event()
        url = listen(self, lambda _: over.wait())
        self.addCleanup(over.set)
        self.expect(url, "timeout", "unknown", timeout=0.1)

    def test_a_dropped_connection_leaves_the_effect_unknown(self) -> None:
        self.expect(listen(self, lambda _: None), "transient_infrastructure", "unknown")

    def test_a_refused_connection_sent_nothing(self) -> None:
        self.expect(self.refusing(), "transient_infrastructure", "not_occurred")

    def test_a_refused_connection_after_a_redirect_proves_nothing(self) -> None:
        elsewhere = {"Location": self.refusing()}
        url = listen(self, lambda request: request.reply(303, headers=elsewhere))
        self.expect(url, "transient_infrastructure", "unknown")

    def test_a_refusal_after_a_redirect_proves_nothing(self) -> None:
        def handle(request: Handler) -> None:
            request.reply(303 if request.path == "/" else 403, headers={"Location": "/receipt"})

        self.expect(listen(self, handle), "permission_denied", "unknown")

    def test_the_refusal_of_a_read_says_nothing_of_the_write(self) -> None:
        url, session = listen(self, lambda request: request.reply(429)), self.session()
        self.assertEqual(self.judge(lambda: session.get(url).raise_for_status())[1], "unknown")

    def test_a_refusal_after_a_librarys_own_retry_proves_nothing(self) -> None:
        def handle(request: Handler) -> None:
            self.calls.append(request)
            if len(self.calls) > 1:
                request.reply(429)

        url = listen(self, handle)
        session = self.session(need("urllib3").Retry(2, allowed_methods=None))
        self.assertEqual(self.judge(lambda: session.post(url).raise_for_status())[1], "unknown")
        url = self.refusing()
        self.assertEqual(self.judge(lambda: session.post(url), "refused")[1], "not_occurred")

    def session(self, retries: object = 0) -> Any:
        session = self.enterContext(need("requests").Session())
        session.trust_env = False
        session.mount("http://", need("requests").adapters.HTTPAdapter(max_retries=retries))
        return session

    def test_only_a_cause_or_the_tool_itself_shows_that_nothing_happened(self) -> None:
        wrapped, later = RuntimeError("billing"), RuntimeError("billing")
        wrapped.__cause__ = later.__context__ = ConnectionRefusedError()
        effects = {
            wrapped: "not_occurred",
            later: "unknown",
            KeyError("id"): "unknown",
            setback.ToolError("rate limit exceeded"): "unknown",
            setback.ToolError("busy", error_class="rate_limited"): "not_occurred",
        }
        for number, (error, effect) in enumerate(effects.items()):
            with self.subTest(repr(error)):
                self.assertEqual(self.judge(self.raising(error), str(number))[1], effect)

    def raising(self, error: Exception) -> Any:
        def function() -> None:
            raise error

        return function

    def test_data_that_has_a_status_is_no_response(self) -> None:
        probed = types.SimpleNamespace(status_code=404, headers={})
        self.assertIs(setback.tool(name="get_page", by_model=True)(lambda: probed)(), probed)

    def test_the_body_is_left_for_the_caller(self) -> None:
        url = listen(self, lambda request: request.reply(400, b"no such order"))
        with self.assertRaises(urllib.error.HTTPError) as caught:
            with_urllib(url, 30)
        self.assertEqual(of_error(caught.exception)["output"], "no such order")
        self.assertEqual(caught.exception.read(), b"no such order")


class OtherExceptions(unittest.TestCase):
    def test_a_tool_error_says_what_it_knows(self) -> None:
        error = setback.ToolError("busy", error_class="rate_limited", retry_after=1.5)
        want = {"error": "busy", "error_class": "rate_limited", "retry_after_ms": 1500}
        self.assertEqual(of_error(error), want)

    def test_an_injected_outcome_becomes_what_a_library_would_raise(self) -> None:
        self.assertIsInstance(as_error({"error": "slow", "error_class": "timeout"}), TimeoutError)
        self.assertIsNone(as_error({"output": []}))
        error = as_error({"http_status": 429, "retry_after_ms": 1500, "output": "slow down"})
        assert isinstance(error, urllib.error.HTTPError)
        got = (error.code, error.headers["Retry-After"], error.read())
        self.assertEqual(got, (429, "2", b"slow down"))
