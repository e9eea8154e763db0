"""What a function charges, against a real server with limits."""

import asyncio
import json
import math
from collections.abc import Callable
from decimal import Decimal

import setback

from .harness import HERE, Case, Handler, forward, listen


class Budgets(Case):
    contract = HERE / "budget.yaml"
    flags = ("--lease", "2s")

    def spending(
        self, name: str, charge: Callable[[setback.Attempt], object], error: Exception | None = None
    ) -> Callable[[], str]:
        @setback.tool(name=name)
        def function() -> str:
            self.calls.append(name)
            charge(setback.attempt())
            if error:
                raise error
            return "result"

        return function

    def test_a_run_past_its_cost_starts_no_step(self) -> None:
        def charge(attempt: setback.Attempt) -> None:
            attempt.add_cost(0.25)
            attempt.add_cost(Decimal("0.15"))

        search = self.spending("get_hits", charge)
        with setback.run(self.name) as run:
            self.assertEqual([search(), search(), search()], ["result"] * 3)
            with self.assertRaises(setback.Failed) as caught:
                self.spending("send_mail", charge)()
        self.assertIn("the limit is $1.", caught.exception.to_dict()["reason"])
        self.assertEqual((caught.exception.refused, self.calls), (True, ["get_hits"] * 3))
        self.assertEqual((run.report or {})["stop_reason"], "control")

    def test_an_attempt_that_fails_is_charged_too(self) -> None:
        for name, charge, attempts in (
            ("get_free", lambda _: None, 4),
            ("get_dear", lambda attempt: attempt.add_cost(2), 1),
            ("get_long", lambda attempt: attempt.add_tokens(900, 200), 1),
        ):
            with self.subTest(name), setback.run(name), self.assertRaises(setback.Failed):
                self.spending(name, charge, TimeoutError())()
            self.assertEqual(self.calls.count(name), attempts)

    def test_a_nested_step_is_charged_once(self) -> None:
        inner = self.spending("get_inner", lambda attempt: attempt.add_cost(0.5))

        @setback.tool
        async def get_outer() -> None:
            setback.attempt().add_cost(0.25)
            await asyncio.to_thread(inner)

        with setback.run(self.name):
            asyncio.run(get_outer())
        self.assertEqual(self.server.operator(f"runs/{self.name}")["run"]["cost_usd"], 0.75)

    def test_an_amount_that_cannot_be_is_refused(self) -> None:
        attempt = setback.Attempt()
        for usd in (-0.01, math.nan, math.inf):
            with self.assertRaisesRegex(ValueError, "cost_usd must be between 0 and"):
                attempt.add_cost(usd)
        with self.assertRaisesRegex(ValueError, "output_tokens must be between 0 and"):
            attempt.add_tokens(5, -1)
        self.assertEqual(attempt._spent(), {})

    def test_a_server_that_knows_no_cost_is_sent_no_second_write(self) -> None:
        def older(request: Handler) -> None:
            if "cost_usd" in json.loads(request.body).get("outcome", {}):
                refusal = {"code": "invalid_request", "message": 'unknown field "cost_usd"'}
                request.reply(400, json.dumps({"error": refusal}).encode())
            else:
                request.reply(*forward(request, self.server))

        self.enter(setback.Client(listen(self, older)))
        self.assertEqual(self.spending("get_free", lambda _: None)(), "result")
        send_mail = self.spending("send_mail", lambda attempt: attempt.add_cost(0.1))
        with self.assertLogs("setback", "WARNING"):
            self.assertEqual(send_mail(), "result")
        with self.assertRaises(setback.Waiting) as caught:
            send_mail()
        self.assertEqual((caught.exception.effect, self.calls.count("send_mail")), ("unknown", 1))
