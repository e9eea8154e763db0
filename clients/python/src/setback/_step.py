"""One call of a tool: asks the server what to do, does it, and reports."""

import contextlib
import dataclasses
import functools
import threading
import time
import types
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _context, _outcome, _requests, _run, _threads
from ._cursor import Cursor, OpenCursor
from ._drive import Block, Flow, Invoke, Sleep
from ._errors import Failed, RequestError, ResultLost, SetbackError, Unavailable, Waiting
from ._function import Function
from ._run import Degradation, log
from ._values import Json, restore

# The size of arguments past which the server is asked not to echo them.
_LARGE = 4096


@dataclasses.dataclass(frozen=True)
class Options:
    effect: str | None
    step: str | Callable[..., str] | None = None
    keep: bool = False
    by_model: bool = False
    max_attempts: int | None = None
    on_wait: Callable[[Waiting], object] | None = None
    on_lost: Callable[[ResultLost], object] | None = None
    # These are an adapter's.
    call_id: str | None = None
    adapted: bool = False


def _nested_stop(frame: _context.Frame, raised: BaseException) -> tuple[BaseException, Json] | None:
    """The stop of a nested step that an attempt's exception is, or wraps."""
    chain = list(_outcome.causes(raised))
    for stopped, failure in frame.stops:
        if any(stopped is cause for cause in chain):
            return stopped, failure
    return None


class Step:
    def __init__(
        self,
        function: Function,
        others: Mapping[str, Function],
        options: Options,
        args: tuple[Any, ...],
        kwargs: Json,
        run: _run.Run | None = None,
    ) -> None:
        run, is_certain = (run, True) if run else _run.current()
        self._prepare(function, others, options, run, _context.join_parent(run))
        self._run_is_certain = is_certain
        self._values = function.named(args, kwargs)
        self._arguments = function.encode(self._values)
        self._id = None if options.adapted else _context.step_id.get()
        if self._id is None and isinstance(options.step, str):
            self._id = options.step.format_map(self._values)
        elif self._id is None and callable(options.step):
            self._id = options.step(*args, **kwargs)

    def _prepare(
        self,
        function: Function,
        others: Mapping[str, Function],
        options: Options,
        run: _run.Run,
        parent: _context.Frame | None,
    ) -> None:
        self._function = function
        self._functions = {**others, function.name: function}
        self._options = options
        self._run, self._run_is_certain = run, True
        self._parent = parent
        self._unacknowledged = parent.unacknowledged if parent else []
        self._id = None
        self._values = {}
        self._arguments = {}
        self._asked_at = 0.0
        # What the latest attempt returned or raised.
        self._value: Any = None
        self._error: BaseException | None = None
        # What a model that chose the call should be told with its result.
        self.note = ""

    def peek(self) -> Flow[Waiting | None]:
        """The wait that the call would meet. Any approval that it needs is asked for."""
        request = {"run": self._run._spec, "call": self._opening()["call"]}
        reply = yield Block(functools.partial(self._post, "peek", request, patient=True))
        return Waiting(reply["failure"], self._run._client) if "failure" in reply else None

    def flow(self) -> Flow[Any]:
        name, read = self._function.name, self._options.effect == "read"
        try:
            told = yield from self._ask("begin", self._opening(), patient=not read)
        except Unavailable as error:
            if not read:
                raise Unavailable(f"{name} was not called: {error}") from None
            log.warning("%s runs once, unguarded: %s", name, error)
            with _context.inside(self._frame(_context.Attempt(), None, name)):
                return (yield Invoke(self._function.prepare(None, self._values, self._arguments)))

        while True:
            if "injected" in told:
                self._error = _outcome.as_error(told["injected"])
                self._value = self._restore(told["injected"].get("output"))
            match told["action"]:
                case "send" if "idempotency_key" in told and not self._run_is_certain:
                    yield Block(functools.partial(self._abandon, told))
                    raise RequestError(
                        f"{name} was not called: several runs are open, and this thread is in none"
                        " of them. Start its work with contextvars.copy_context().run."
                    )
                case "send" | "check":
                    told = yield from self._attempt(told)
                case "pause":
                    log.info("%s: %s", name, told.get("progress", "paused"))
                    yield Sleep(told.get("delay_ms", 0) / 1000)
                    try:
                        told = yield from self._ask("begin", {"cursor": told["cursor"]})
                    except Unavailable as error:
                        raise Unavailable(f"{name} was not tried again: {error}") from self._error
                case "done":
                    return (yield from self._finish(told))
                case "pass":
                    if self._error and not isinstance(self._error, _outcome.ErrorResponse):
                        raise self._error
                    return self._value
                case "stop" if self._returns_response(told["failure"]):
                    return self._value
                case "stop":
                    yield from self._stop(told["failure"])
                    told = yield from self._ask("begin", self._opening())
                case action:
                    raise RequestError(f"this client is too old to carry out {action!r}")

    def _returns_response(self, failure: Json) -> bool:
        """Whether the caller, who reads statuses itself, can be left with the refusal it got."""
        is_plain = failure["record"]["effect"] == "not_occurred" and not failure["waiting"]
        returned = isinstance(self._error, _outcome.ErrorResponse)
        return returned and is_plain and not self._options.by_model

    def _frame(self, attempt: _context.Attempt, cursor: Cursor | None, tool: str) -> _context.Frame:
        adapted = tool if self._options.adapted else None
        return _context.Frame(attempt, self._run, cursor, self._unacknowledged, adapted)

    def _asked_for(self) -> Json:
        options = self._options
        return {
            "tool": self._function.name,
            "arguments": self._arguments,
            "step": self._id,
            "call_id": options.call_id,
            "effect": options.effect,
            "keep": options.keep,
            "by_model": options.by_model,
            "max_attempts": options.max_attempts,
        }

    def _opening(self) -> Json:
        call = self._asked_for() | {"tools": sorted(self._functions.keys() - {self._function.name})}
        return {
            "request_id": uuid.uuid4().hex,
            "run": self._run._spec,
            "call": {name: value for name, value in call.items() if value},
            "parent": self._parent and self._parent.cursor,
            "open_cursors": self._has_large_arguments() or None,
        }

    def _ask(self, route: str, request: Json, *, patient: bool = True) -> Flow[Json]:
        self._asked_at = time.monotonic()
        post = functools.partial(self._post, route, request, patient=patient)
        told: Json = yield Block(post, undo=self._abandon)
        return told

    def _post(self, route: str, request: Json, *, patient: bool) -> Json:
        reply = self._run._post(f"/v1/steps/{route}", request, patient=patient)
        if "cursor" in reply and self._has_large_arguments():
            reply["cursor"] = OpenCursor(reply["cursor"], self._arguments)
        return reply

    def _has_large_arguments(self) -> bool:
        return sum(len(argument.text) for argument in self._arguments.values()) > _LARGE

    def _abandon(self, told: Json) -> None:
        """Gives back an attempt that will not be made, which would otherwise count as unknown."""
        if told["action"] == "send":
            outcome = _outcome.skipped("the caller left before the attempt", final=True)
            with contextlib.suppress(SetbackError):
                self._post("end", {"cursor": told["cursor"], "outcome": outcome}, patient=False)

    def _attempt(self, told: Json) -> Flow[Json]:
        """Makes an attempt or a status check, reports it, and returns the next instruction."""
        cursor, check = told["cursor"], told["action"] == "check"
        try:
            function = self._functions[told["tool"]]
            call = function.prepare(told.get("arguments"), self._values, self._arguments)
        except TypeError as error:
            problem = f"the contract calls {told['tool']}() with arguments that do not fit: {error}"
            outcome = _outcome.skipped(problem, final=True)
            told = yield from self._ask("end", {"cursor": cursor, "outcome": outcome})
            yield Block(functools.partial(self._abandon, told))
            raise TypeError(problem) from self._error

        lease = told.get("lease_ms", 0) / 1000
        if not (yield from self._holds_lease(cursor, lease)):
            outcome = _outcome.skipped("the attempt's lease ran out before it began", final=False)
            return (yield from self._ask("end", {"cursor": cursor, "outcome": outcome}))

        attempt = _context.Attempt(
            told.get("idempotency_key"), told.get("attempt", 1), told.get("answer")
        )
        frame = self._frame(attempt, cursor, told["tool"])
        if attempt.key:
            _requests.start_counting()
        value, raised = None, None
        try:
            with _context.inside(frame), self._heartbeat(cursor, lease):
                value = yield Invoke(call, told.get("timeout_ms", 0) / 1000 or None)
            _outcome.raise_if_error_response(value)
        except GeneratorExit:
            raise
        except BaseException as error:
            raised = error
        if not check:
            self._value, self._error = value, raised
        return (yield from self._report(told, frame, value, raised))

    def _report(
        self, told: Json, frame: _context.Frame, value: Any, raised: BaseException | None
    ) -> Flow[Json]:
        spent = frame.attempt._spent()
        interest = None if raised or spent or frame.has_nested else told.get("interest")
        if interest == "success":
            ended = {"cursor": told["cursor"], "outcome": {}}
            self._run._client._post_soon("/v1/steps/end", ended, run=self._run.id)
        if interest in ("success", "nothing"):
            return {"action": "done"}
        if raised is None:
            outcome, leaving = _outcome.of_result(value), False
        elif nested := _nested_stop(frame, raised):
            stopped, failure = nested
            outcome = {"error": failure["summary"], "nested": failure}
            leaving = raised is stopped and not isinstance(stopped, SetbackError)
        else:
            outcome = _outcome.of_error(raised, frame.methods)
            leaving = bool(outcome.get("final"))
        request = {"cursor": told["cursor"], "outcome": outcome | spent}

        if raised and leaving:
            # An interrupt is not ours to swallow, or to hold up.
            yield from self._report_leaving(request, raised)
            raise raised.signal if isinstance(raised, _outcome.Suspended) else raised

        name = self._function.name
        read = self._options.effect == "read" and "idempotency_key" not in told
        has_result = told["action"] == "send" and not raised
        try:
            return (yield from self._ask("end", request, patient=not read))
        except (Unavailable, RequestError) as error:
            if not read and not has_result:
                problem = f"{name} failed, and may have taken effect: {error}"
                raise type(error)(problem) from self._error
            log.warning("the outcome of %s is not recorded: %s", name, error)
            if told["tool"] != name and not raised:
                self._degrade("fallback", told["tool"])
            return {"action": "pass"}

    def _report_leaving(self, request: Json, raised: BaseException) -> Flow[None]:
        """Tries once to end an attempt whose caller is leaving the step."""
        with contextlib.suppress(SetbackError):
            told = yield from self._ask("end", request, patient=False)
            yield Block(functools.partial(self._abandon, told))
            stopped_by_nested = "nested" in request["outcome"] and "failure" in told
            if self._parent and stopped_by_nested:
                self._parent.stops.append((raised, told["failure"]))

    def _holds_lease(self, cursor: Cursor, lease: float) -> Flow[bool]:
        """An instruction that was slow to arrive may be for an attempt that was given up on."""
        if not lease or time.monotonic() - self._asked_at < lease / 3:
            return True
        reply = yield Block(lambda: self._post("renew", {"cursor": cursor}, patient=True))
        return bool(reply["held"])

    @contextlib.contextmanager
    def _heartbeat(self, cursor: Cursor, lease: float) -> Iterator[None]:
        if not lease:
            yield
            return
        over = threading.Event()

        def beat() -> None:
            while not over.wait(lease / 4):
                with contextlib.suppress(SetbackError):
                    if not self._post("renew", {"cursor": cursor}, patient=False)["held"]:
                        return

        _threads.start(beat)
        try:
            yield
        finally:
            over.set()

    def _finish(self, told: Json) -> Flow[Any]:
        name, self.note = self._function.name, told.get("note", "")
        for shortfall in told.get("degraded", ()):
            self._degrade(shortfall["decision"], shortfall["detail"])
        if not told.get("replayed"):
            value = self._value
        elif "result" in told:
            value = self._restore(told["result"])
        elif self._function.hints.get("return", Any) in (None, types.NoneType):
            value = None
        else:
            message = f"{name} took effect, but its reply was lost. Do not repeat it."
            lost = ResultLost(message, restore(told.get("evidence")))
            if self._options.on_lost is None:
                # Left unacknowledged, so that whoever retries on an exception repeats nothing.
                raise lost from self._error
            value = yield Invoke(functools.partial(self._options.on_lost, lost))
        due = [told["cursor"]] if told.get("needs_ack") else []
        if not self._parent:
            due += self._unacknowledged
        elif not self._id:
            self._unacknowledged += due
            return value
        if due:
            yield Block(lambda: self._acknowledge(due))
        return value

    def _acknowledge(self, cursors: list[Cursor]) -> None:
        try:
            for cursor in cursors:
                self._post("ack", {"cursor": cursor}, patient=True)
        except SetbackError as error:
            name = self._function.name
            log.warning("an identical call of %s will get this result again: %s", name, error)

    def _stop(self, failure: Json) -> Flow[None]:
        """Raises, unless the step is waiting and `on_wait` has returned."""
        try:
            if not failure["waiting"]:
                raise Failed(failure) from self._error
            waiting = Waiting(failure, self._run._client)
            if self._options.on_wait is None:
                raise waiting from self._error
            yield Invoke(functools.partial(self._options.on_wait, waiting))
            self._error = None
        except Exception as error:
            if self._parent:
                self._parent.stops.append((error, failure))
            raise

    def _degrade(self, decision: str, detail: str) -> None:
        log.warning("the result of %s is degraded: %s, %s", self._function.name, decision, detail)
        self._run.degraded.append(Degradation(self._function.name, decision, detail))

    def _restore(self, result: Any) -> Any:
        return restore(result, self._function.hints.get("return", Any))
