"""The decorator, against a real server."""

import asyncio
import dataclasses
import inspect
import pickle
import threading
import time
import typing
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Any

import setback

from .harness import Case, Handler, listen, need


@dataclasses.dataclass
class Receipt:
    amount: Decimal


paid: list[str] = []


@setback.tool
def get_refund(order: str) -> dict[str, str]:
    return {"state": "paid" if order in paid else "none"}


@setback.tool
async def get_saved_rate(currency: str) -> float:
    return {"EUR": 1.1}[currency]


class Tools(Case):
    def setUp(self) -> None:
        super().setUp()
        paid.clear()
        self.current = self.enter()

    def scripted(self, name: str, *script: object, **options: Any) -> Any:
        """A tool that raises or returns each item in turn, and then the last again."""

        @setback.tool(name=name, **options)
        def function(order: str = "A1", amount: int = 1) -> Any:
            self.calls.append(setback.attempt())
            outcome = script[min(len(self.calls), len(script)) - 1]
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        return function

    def test_frameworks_see_the_function_as_it_was(self) -> None:
        async def charge(amount: Decimal, *, note: str = "") -> Receipt:
            """Charges a card."""

        guarded = setback.tool(charge)
        self.assertEqual(inspect.signature(guarded), inspect.signature(charge))
        self.assertEqual(typing.get_type_hints(guarded), typing.get_type_hints(charge))
        self.assertTrue(inspect.iscoroutinefunction(guarded))
        need("langchain_core")
        from langchain_core.tools import tool

        schemas = [tool(f).tool_call_schema.model_json_schema() for f in (guarded, charge)]
        self.assertEqual(*schemas)

    def test_a_read_is_retried_and_its_own_result_returned(self) -> None:
        result = object()
        self.assertIs(self.scripted("get_order", TimeoutError(), result)(), result)
        self.assertEqual([attempt.number for attempt in self.calls], [1, 2])

    def test_retry_after_is_obeyed_and_a_denial_ends_it(self) -> None:
        def handle(request: Handler) -> None:
            self.calls.append(time.monotonic())
            request.reply(429 if len(self.calls) == 1 else 403, headers={"Retry-After-Ms": "200"})

        url = listen(self, handle)

        @setback.tool
        def send_mail() -> None:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, b"")

        with self.assertRaises(setback.Failed) as caught:
            send_mail()
        failed, (first, second) = caught.exception, self.calls
        self.assertGreaterEqual(second - first, 0.2)
        self.assertEqual((failed.error_class, failed.effect), ("permission_denied", "not_occurred"))
        self.assertEqual(failed.__cause__.code, 403)
        self.assertIn("retry: never", failed.for_model())

    def test_a_tool_that_nobody_described_is_not_retried(self) -> None:
        self.assertRaises(setback.Failed, self.scripted("mystery", TimeoutError()))
        self.assertEqual(len(self.calls), 1)

    def test_the_key_is_supplied_and_kept_for_a_resend(self) -> None:
        amount = Decimal("0.10000000000000000001")

        @setback.tool(step="pay-{amount}", exclude=["lock"])
        def charge(amount: Decimal, /, *items: str, lock: object, key: str = "") -> Receipt:
            self.calls.append((key, setback.attempt().key, id(amount), items, lock))
            if len(self.calls) == 1:
                raise TimeoutError
            return Receipt(amount)

        lock = threading.Lock()
        results = [charge(amount, "a", "b", lock=lock) for _ in range(2)]
        key = self.calls[0][0]
        self.assertTrue(key)
        self.assertEqual(self.calls, [(key, key, id(amount), ("a", "b"), lock)] * 2)
        self.assertEqual(results, [Receipt(amount)] * 2)

    def test_a_function_with_no_room_for_the_key_is_not_called(self) -> None:
        with self.assertRaisesRegex(TypeError, "unexpected keyword argument 'key'"):
            self.scripted("charge", "paid")()
        self.assertEqual(self.calls, [])

    def test_a_step_id_makes_a_repeat_a_replay(self) -> None:
        send_mail = self.scripted("send_mail", 1, 2, 3, 4)
        self.assertEqual([send_mail(), send_mail()], [1, 2])
        with setback.step("call_1"):
            self.assertEqual([send_mail("A1"), send_mail(amount=1)], [3, 3])
            with self.assertRaises(setback.Failed) as caught:
                send_mail(amount=2)
        self.assertEqual(caught.exception.error_class, "conflict")

    def test_a_kept_read_is_not_repeated(self) -> None:
        get_quote = self.scripted("get_quote", 1, 2, keep=True)
        self.assertEqual([get_quote(), get_quote()], [1, 1])

    def test_a_lost_reply_is_checked_and_never_looks_like_a_failure_to_retry(self) -> None:
        def refund(order: str, amount: int) -> Receipt:
            paid.append(order)
            raise ConnectionResetError

        for _ in range(2):
            with self.assertRaises(setback.ResultLost) as caught:
                setback.tool(refund)("A1", 5)
            self.assertEqual(caught.exception.evidence, {"state": "paid"})
        recovering = setback.tool(on_lost=lambda lost: lost.evidence["state"])(refund)
        self.assertEqual((recovering("A1", 5), paid), ("paid", ["A1"]))

    def test_a_write_that_a_check_rules_out_is_sent_again(self) -> None:
        self.assertEqual(self.scripted("refund", TimeoutError(), "paid")(), "paid")

    def test_a_method_is_checked_on_its_own_object(self) -> None:
        class Billing:
            state = "none"

            @setback.tool
            def get_refund(self, order: str) -> dict[str, str]:
                return {"state": self.state}

            @setback.tool(uses=[get_refund])
            def refund(self, order: str, amount: int) -> None:
                paid.append("by method")
                self.state = "paid"
                raise TimeoutError

        self.assertIsNone(Billing().refund("A1", 5))
        self.assertEqual(paid, ["by method"])

    def test_a_bug_after_a_write_waits_for_a_person(self) -> None:
        send_mail = self.scripted("send_mail", KeyError("not found"))
        for _ in range(2):
            with self.assertRaises(setback.Waiting) as caught:
                send_mail()
            self.assertEqual(caught.exception.effect, "unknown")
        self.server.decide(self.name, "done", result='{"id": 7}')
        self.assertEqual((send_mail(), len(self.calls)), ({"id": 7}, 1))

    def test_a_fallback_says_so(self) -> None:
        @setback.tool
        def get_live_rate(currency: str) -> float:
            raise TimeoutError

        self.assertEqual(get_live_rate("EUR"), 1.1)
        (degraded,) = self.current.degraded
        self.assertEqual((degraded.tool, degraded.detail), ("get_live_rate", "get_saved_rate"))
        self.assertRaises(setback.Failed, self.current.answer, "1.1")
        self.current.answer("1.1", sources=[degraded.detail])

    def test_approval(self) -> None:
        refund = self.scripted("refund", "paid")
        with self.assertRaises(setback.Waiting) as caught:
            refund(amount=900)
        waiting = pickle.loads(pickle.dumps(caught.exception))
        self.assertIsNone(waiting.wait(0.05))
        self.server.decide(self.name, "approve")
        self.assertEqual(waiting.wait(), setback.Decision("decided", "approve", "operator", ""))
        self.assertEqual((refund(amount=900), len(self.calls)), ("paid", 1))

    def test_denial(self) -> None:
        refund = self.scripted("refund", on_wait=lambda _: self.server.decide(self.name, "deny"))
        with self.assertRaises(setback.Failed) as caught:
            refund(amount=900)
        self.assertEqual((caught.exception.error_class, self.calls), ("user_rejected", []))

    def test_a_question_gets_its_answer(self) -> None:
        def answer(_: setback.Waiting) -> None:
            self.server.decide(self.name, "answer", "the Visa")

        question = setback.ToolError("Which card?", error_class="missing_information")
        self.scripted("send_mail", question, "sent", on_wait=answer)()
        self.assertEqual([attempt.answer for attempt in self.calls], [None, "the Visa"])

    def test_a_model_may_not_repeat_a_denied_call(self) -> None:
        get_user = self.scripted("get_user", "Error: permission denied", by_model=True)
        for refused in (False, True):
            with self.assertRaises(setback.Failed) as caught:
                get_user()
            self.assertEqual(caught.exception.refused, refused)
        self.assertEqual(len(self.calls), 1)

    def test_empty_results_pass_for_a_model_too(self) -> None:
        for name in ("get_list", "send_mail", "mystery"):
            for result in (None, [], "", {}, object()):
                with self.subTest(name=name, result=result):
                    self.assertIs(self.scripted(name, result, by_model=True)(), result)

    def test_a_parent_is_retried_and_its_children_are_not_repeated(self) -> None:
        send_mail = self.scripted("send_mail", "first", "second")

        @setback.tool
        def checkout() -> str:
            sent = send_mail()
            if setback.attempt().number == 1:
                raise TimeoutError
            return sent

        self.assertEqual([checkout(), checkout()], ["first", "second"])
        self.assertEqual(len(self.calls), 2)

    def test_a_child_that_waits_holds_its_parent(self) -> None:
        send_mail, refund = self.scripted("send_mail", "sent"), self.scripted("refund", "paid")
        checkout = setback.tool(name="checkout")(lambda: (send_mail(), refund(amount=900)))
        self.assertRaises(setback.Waiting, checkout)
        self.server.decide(self.name, "approve")
        self.assertEqual((checkout(), len(self.calls)), (("sent", "paid"), 2))

    def test_an_interrupt_passes_through_and_leaves_the_write_in_doubt(self) -> None:
        send_mail = self.scripted("send_mail", KeyboardInterrupt())
        self.assertRaises(KeyboardInterrupt, send_mail)
        self.assertRaises(setback.Waiting, send_mail)
        self.assertEqual(len(self.calls), 1)

    def test_threads_that_ask_for_one_step_get_one_write(self) -> None:
        send_mail = self.scripted("send_mail", "first", "second", step="notice")

        def work(_: int) -> str:
            with setback.run(self.name):
                return send_mail()

        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(work, range(8))), ["first"] * 8)

    def test_a_pool_joins_the_run_that_is_open_and_guesses_no_other(self) -> None:
        send_mail = self.scripted("send_mail", "first", "second", step="notice")
        with ThreadPoolExecutor(1) as pool:
            self.assertEqual([pool.submit(send_mail).result(), send_mail()], ["first", "first"])
            with setback.run(), self.assertRaisesRegex(setback.RequestError, "copy_context"):
                pool.submit(send_mail).result()
        self.assertEqual(len(self.calls), 1)

    def test_a_rerun_replays_its_equal_writes_in_turn(self) -> None:
        send_mail = self.scripted("send_mail", 1, 2, 3, 4)
        for count in (2, 3, 1):
            with setback.run(self.name + " again"):
                self.assertEqual([send_mail() for _ in range(count)], [1, 2, 3][:count])
        self.assertEqual(len(self.calls), 3)

    def test_doubt_outlives_a_run_that_has_no_id(self) -> None:
        send_mail = self.scripted("send_mail", TimeoutError(), "sent")
        for _ in range(2):
            with self.assertRaises(setback.Waiting), setback.run():
                send_mail(self.name)
        self.assertEqual(len(self.calls), 1)

    def test_a_run_reports_how_it_ended(self) -> None:
        with self.assertRaises(setback.Waiting), setback.run() as run:
            self.scripted("send_mail", "sent")()
            self.scripted("refund")(amount=900)
        self.assertEqual(run.report["status"], "waiting")
        mail = {"tool": "send_mail", "arguments": '{"order":"A1","amount":1}', "effect": "occurred"}
        self.assertEqual(run.report["effects"], [mail])

    def test_mistakes_are_named(self) -> None:
        with self.assertRaisesRegex(TypeError, "'order' cannot be recorded.*exclude="):
            self.scripted("send_mail")(object())
        with self.assertRaisesRegex(setback.RequestError, "limit of 8 MiB"):
            self.scripted("send_mail")("x" * (9 << 20))
        with self.assertRaisesRegex(TypeError, "generator"):
            setback.tool(lambda: (yield))
        self.assertRaises(LookupError, setback.attempt)
        self.assertEqual(self.calls, [])


class Coroutines(Case):
    def test_many_wait_at_once_without_holding_up_the_rest(self) -> None:
        paid.clear()

        @setback.tool(on_wait=setback.Waiting.wait_async)
        async def refund(order: str, amount: int) -> None:
            await asyncio.sleep(0)
            paid.append(order)
            raise TimeoutError

        async def agent(order: str, amount: int) -> str:
            async with setback.run(order) as run:
                await refund(order, amount)
            return run.report["status"]

        async def main() -> list[str]:
            held = [asyncio.create_task(agent(f"order-{n}", 900)) for n in range(40)]
            await agent("small", 5)
            self.assertEqual(paid, ["small"])
            for n in range(40):
                await asyncio.to_thread(self.server.decide, f"order-{n}", "approve")
            return await asyncio.gather(*held)

        self.assertEqual(asyncio.run(main()), ["succeeded"] * 40)
        self.assertEqual((len(paid), len(set(paid))), (41, 41))

    def test_a_cancelled_write_is_not_sent_again(self) -> None:
        async def main() -> None:
            started = asyncio.Event()

            @setback.tool
            async def send_mail() -> None:
                started.set()
                await asyncio.Event().wait()

            task = asyncio.create_task(send_mail())
            await started.wait()
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task
            with self.assertRaises(setback.Waiting):
                await asyncio.wait_for(send_mail(), 20)

        asyncio.run(main())
