"""Asks a model under the contract's strategies, by way of the caller's own SDK."""

import contextlib
import dataclasses
import functools
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Literal

from . import _context, _outcome, _run
from ._drive import Block, Flow, Invoke, drive, drive_async
from ._errors import Failed, RequestError, SetbackError, Waiting
from ._run import Degradation
from ._values import Encoded, Json, dumps, restore

Api = Literal["openai-chat", "openai-responses", "anthropic-messages"]


@dataclasses.dataclass(frozen=True)
class ToolCall:
    """A model's request for a tool. `arguments` is JSON, exactly as the model wrote it."""

    id: str
    name: str
    arguments: str


@dataclasses.dataclass(frozen=True)
class Reply:
    """A model's answer.

    `items` is the reply in the API's own form, to add to the conversation. `degraded` lists how
    the request that was answered differs from the one that was made. A validator sees it empty.
    """

    text: str
    calls: list[ToolCall]
    items: list[Any]
    model: str
    stop: str
    input_tokens: int
    output_tokens: int
    degraded: list[Degradation]


def ask(
    send: Callable[..., Any],
    request: Mapping[str, Any],
    *,
    api: Api,
    validate: Callable[[Reply], object] | None = None,
    schema: Mapping[str, Any] | None = None,
    step: str | None = None,
) -> Reply:
    """Calls `send(**request)` until a reply passes, changing the request as the contract allows.

    Args:
        send: An SDK's method, such as `client.chat.completions.create`, with its retries off.
        request: The body, as `api` defines it. It cannot ask for a stream.
        validate: Rejects a reply by raising, or by returning False or a reason, which the model
            is then told.
        schema: A JSON Schema for the answer, if the request's own response format has none.
        step: The step's id.
    """
    reply: Reply = drive(_Question(send, validate).flow(request, api, schema, step))
    return reply


async def ask_async(
    send: Callable[..., Any],
    request: Mapping[str, Any],
    *,
    api: Api,
    validate: Callable[[Reply], object] | None = None,
    schema: Mapping[str, Any] | None = None,
    step: str | None = None,
) -> Reply:
    """`ask`, for a coroutine. Either function may be one too."""
    return await drive_async(_Question(send, validate).flow(request, api, schema, step))


class _Question:
    def __init__(self, send: Callable[..., Any], validate: Callable[[Reply], object] | None):
        self._send, self._validate = send, validate
        self._run, _ = _run.current()
        self._parent = _context.join_parent(self._run)
        self._id, self._turn = uuid.uuid4().hex, 0
        # What the SDK or the validator raised last.
        self._error: Exception | None = None

    def flow(
        self, request: Mapping[str, Any], api: Api, schema: object, step: str | None
    ) -> Flow[Reply]:
        question = {
            "api": api,
            "request": Encoded(dumps(request)),
            "schema": schema,
            "step": step,
            "validates": self._validate is not None,
        }
        opening = {
            "run": self._run._spec,
            "question": {name: value for name, value in question.items() if value},
            "parent": self._parent and self._parent.cursor,
        }
        told = yield Block(functools.partial(self._post, "ask", opening))
        try:
            while told["action"] in ("send", "validate", "pause"):
                self._turn = told["turn"]
                outcome = yield from self._carry_out(told)
                told = yield Block(functools.partial(self._continue, outcome))
        except GeneratorExit:
            raise
        except BaseException:
            yield Block(self._leave)
            raise
        return self._conclude(told, request["model"])

    def _post(self, route: str, request: Json, *, patient: bool = True) -> Json:
        request = request | {"request_id": self._id}
        return self._run._post(f"/v1/steps/{route}", request, patient=patient)

    def _continue(self, outcome: Json | None, *, patient: bool = True) -> Json:
        request = {"run_id": self._run.id, "turn": self._turn, "outcome": outcome}
        return self._post("continue", request, patient=patient)

    def _leave(self) -> None:
        with contextlib.suppress(SetbackError):
            self._continue(_outcome.skipped("the caller has left", final=True), patient=False)

    def _carry_out(self, told: Json) -> Flow[Json | None]:
        if told["action"] == "pause":
            return None
        self._error = None
        if told["action"] == "send":
            return (yield from self._attempt(restore(told["request"]), told.get("timeout_ms", 0)))
        return (yield from self._judge(_reply_of(told, "")))

    def _attempt(self, request: Json, timeout_ms: int) -> Flow[Json]:
        try:
            value = yield Invoke(
                functools.partial(self._send, **request), timeout_ms / 1000 or None
            )
            _outcome.raise_if_error_response(value)
        except Exception as error:
            self._error = error
            return _outcome.of_error(error)
        # Unlike a plain dump, this adds none of the nulls that providers refuse to be sent back.
        outcome = _outcome.of_result(value.to_dict() if hasattr(value, "to_dict") else value)
        if not outcome:
            raise TypeError(f"the model's reply, a {type(value).__name__}, cannot be recorded")
        return outcome

    def _judge(self, reply: Reply) -> Flow[Json]:
        assert self._validate
        try:
            verdict = yield Invoke(functools.partial(self._validate, reply))
        except Exception as error:
            self._error = error
            verdict = str(error) or type(error).__name__
        if verdict is False:
            verdict = "it did not pass its check"
        return {"error": verdict} if verdict and isinstance(verdict, str) else {}

    def _conclude(self, told: Json, model: str) -> Reply:
        match told["action"]:
            case "done":
                reply = _reply_of(told, model)
                self._run.degraded.extend(reply.degraded)
                return reply
            case "stop":
                failure = told["failure"]
                client = self._run._client
                stopped = Waiting(failure, client) if failure["waiting"] else Failed(failure)
                if self._parent:
                    self._parent.stops.append((stopped, failure))
                raise stopped from self._error
            case action:
                raise self._error or RequestError(f"this client cannot carry out {action!r}")


def _reply_of(told: Json, model: str) -> Reply:
    degraded = [shortfall | {"tool": model} for shortfall in told.get("degraded", ())]
    reply: Reply = restore(told["reply"] | {"degraded": degraded}, Reply)
    return reply
