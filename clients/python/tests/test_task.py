"""What the contract says of a whole task, against a real server."""

import asyncio
import contextlib
import threading

import setback

from .harness import Case


class Tasks(Case):
    def test_the_contracts_timeout_ends_an_attempt(self) -> None:
        release = threading.Event()
        self.addCleanup(release.set)

        @setback.tool(name="get_slowly")
        def plain() -> str:
            self.calls.append("plain")
            return "late" if len(self.calls) == 1 and release.wait(30) else "in time"

        @setback.tool(name="get_slowly")
        async def coroutine(_: int) -> None:
            self.calls.append("coroutine")
            await asyncio.sleep(30)

        self.enter()
        self.assertEqual(plain(), "in time")
        with self.assertRaises(setback.Failed) as caught:
            asyncio.run(coroutine(1))
        self.assertEqual(caught.exception.to_dict()["error_class"], "timeout")
        self.assertEqual(self.calls, ["plain", "plain", "coroutine", "coroutine"])

    def test_a_functions_own_timeout_is_no_cancellation(self) -> None:
        @setback.tool
        async def get_report() -> str:
            self.calls.append("sent")
            async with asyncio.timeout(0 if len(self.calls) == 1 else None):
                return await asyncio.sleep(0.001, "the report")

        self.enter()
        self.assertEqual(asyncio.run(get_report()), "the report")

    def test_an_undo_is_made_once_it_has_been_approved(self) -> None:
        @setback.tool(name="book")
        def book() -> dict[str, str]:
            return {"id": "B7"}

        @setback.tool(name="unbook")
        def unbook(booking: str) -> None:
            self.calls.append(booking)

        with contextlib.suppress(KeyError), setback.run(self.name):
            book()
            raise KeyError("the program has a bug")
        self.assertEqual(setback.clean_up(unbook), 0)
        self.server.decide(self.name, "approve")
        self.assertEqual([setback.clean_up(tool) for tool in (book, unbook, unbook)], [0, 1, 0])
        self.assertEqual((self.calls, self.server.escalations(self.name)), (["B7"], []))
