"""A private engine, where Python's own processes and threads come into it."""

import asyncio
import os
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

import setback

from .harness import HERE


class Engine(unittest.TestCase):
    def setUp(self) -> None:
        ledger = os.path.join(self.enterContext(tempfile.TemporaryDirectory()), "ledger.db")
        self.client = setback.Client(contract=HERE / "contract.yaml", ledger=ledger)
        self.addCleanup(self.client.close)
        self.sent: list[object] = []
        self.send_mail = setback.tool(name="send_mail", step="to-{to:.9}")(self.send)

    def send(self, to: str) -> str:
        self.sent.append(to)
        return to

    def mail(self, to: str) -> str:
        with setback.run(to[:9], client=self.client):
            return self.send_mail(to)

    def test_threads_get_their_own_replies(self) -> None:
        names = [f"{number}-" * 20_000 for number in range(24)]
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(self.mail, names)), names)
        self.assertEqual([self.mail(name) for name in names], names)
        self.assertEqual(sorted(self.sent), sorted(names))

    def test_a_forked_child_has_its_own_engine_and_leaves_its_parents(self) -> None:
        self.mail("ann")
        if (child := os.fork()) == 0:
            code = 1
            try:
                code = int(asyncio.run(asyncio.to_thread(self.mail, "bob")) != "bob")
                self.client.close()
            finally:
                os._exit(code)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertEqual((self.mail("bob"), self.sent), ("bob", ["ann"]))

    def test_a_client_that_was_closed_starts_again_in_the_same_place(self) -> None:
        self.mail("ann")
        self.client.close()
        self.assertEqual((self.mail("ann"), self.sent), ("ann", ["ann"]))

    def test_a_contract_goes_with_no_server(self) -> None:
        with self.assertRaisesRegex(setback.RequestError, "its own contract"):
            setback.Client("http://127.0.0.1:1", contract="strict")
