"""Runs: one agent's work on one task."""

import dataclasses
import logging
import os
import threading
import uuid
from collections.abc import Iterable, Mapping
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Any, Self

from . import _context, _threads
from ._client import Client, default_client
from ._errors import Failed, SetbackError, Unavailable, Waiting
from ._values import Json, restore

log = logging.getLogger("setback")


@dataclasses.dataclass(frozen=True)
class Degradation:
    """A result of `tool` that is not the one asked for. `detail` names what stood in."""

    tool: str
    decision: str
    detail: str


class Run:
    """Holds the tools that are called inside its `with` or `async with` block.

    `degraded` lists the results that fell short, which an answer should disclose.
    After the block, `report` has the run's status and effects, unless Setback was not reached.
    """

    def __init__(self, client: Client, spec: Json) -> None:
        self.id: str = spec["id"]
        self.degraded: list[Degradation] = []
        self.report: dict[str, Any] | None = None
        self._client = client
        self._spec = spec
        self._tokens: list[Token[Run | None]] = []
        # The sets of tools for which undos have been asked for, or None if none are waiting.
        self._cleaned_for: set[frozenset[str]] | None = _process_cleaned_for

    def answer(self, text: str, sources: Iterable[str] = ()) -> None:
        """Records the answer that the agent is about to give.

        It raises Failed if the contract bars the answer: a required step has not passed, or
        a fallback's terms are not met. One that begins with "Not completed:" is never barred.
        """
        if failure := self._answer(text, sources).get("failure"):
            raise Failed(failure)

    async def answer_async(self, text: str, sources: Iterable[str] = ()) -> None:
        """`answer`, for a coroutine."""
        await _threads.detach(lambda: self.answer(text, sources))

    def __enter__(self) -> Self:
        self._open()
        self._enter()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._leave()
        self._finish(error)

    async def __aenter__(self) -> Self:
        await _threads.detach(self._open)
        self._enter()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._leave()
        await _threads.detach(lambda: self._finish(error))

    def _post(self, path: str, request: Json, *, patient: bool = True) -> Json:
        return self._client._post(path, request, run=self.id, patient=patient)

    def _answer(self, text: str, sources: Iterable[str] = ()) -> Json:
        request = {"run": self._spec, "text": text, "sources": list(sources)}
        return self._post("/v1/runs/answer", request)

    def _enter(self) -> None:
        self._tokens.append(_current.set(self))
        _open_in[self] = threading.current_thread()

    def _leave(self) -> None:
        _current.reset(self._tokens.pop())
        if not self._tokens:
            _open_in.pop(self, None)

    def _open(self) -> None:
        if not self._tokens:
            self._spec = self._spec | {"execution": uuid.uuid4().hex}
        try:
            reply = self._post("/v1/runs/open", {"run": self._spec}, patient=False)
            self._cleaned_for = set() if reply.get("has_undos") else None
        except Unavailable as error:
            log.debug("run %r opens with its first step: %s", self.id, error)

    def _finish(self, error: BaseException | None) -> None:
        self._client._await_replies()
        request = {
            "request_id": uuid.uuid4().hex,
            "run": self._spec,
            "failed": error is not None and not isinstance(error, Waiting),
        }
        try:
            reply = self._post("/v1/runs/finish", request, patient=False)
            self.report = restore(reply)
        except SetbackError as problem:
            log.warning("the end of run %r is not recorded: %s", self.id, problem)


def run(
    id: str | None = None,
    *,
    task: str | None = None,
    labels: Mapping[str, str] | None = None,
    customer_facing: bool = False,
    estimated_cost_usd: float | None = None,
    timeout: float | None = None,
    client: Client | None = None,
) -> Run:
    """Describes a run, for a `with` block. The same `id` resumes it, in any process.

    The contract's cost and time ratios apply to `estimated_cost_usd` and to `timeout`, in seconds.
    """
    spec = {
        "id": uuid.uuid4().hex if id is None else id,
        "unnamed": id is None or None,
        "execution": _process_run,
        "task": task,
        "labels": labels,
        "customer_facing": customer_facing or None,
        "estimated_cost_usd": estimated_cost_usd,
        "timeout_ms": None if timeout is None else round(timeout * 1000),
    }
    return Run(client or default_client(), {k: v for k, v in spec.items() if v is not None})


_current: ContextVar[Run | None] = ContextVar("setback_run", default=None)
_process_run = uuid.uuid4().hex
_process_cleaned_for: set[frozenset[str]] = set()
# The runs whose blocks are open, with the thread that entered each.
_open_in: dict[Run, threading.Thread] = {}


def made_up(id: str) -> Run:
    """A run whose id nobody gave."""
    return Run(default_client(), {"id": id, "unnamed": True, "execution": _process_run})


def given() -> Run | None:
    """The run of the block or the attempt around the caller, or that of SETBACK_RUN."""
    if own := _current.get():
        return own
    if attempt := _context.frame.get():
        return attempt.run
    return run(named) if (named := os.environ.get("SETBACK_RUN")) else None


def current() -> tuple[Run, bool]:
    """The run that a call belongs to, and whether that is certain.

    It is the run whose block this is, or else the one that the whole process shares. A pool's
    thread does not inherit the block that gave it work, so it joins the one that is open.
    """
    if own := given():
        return own, True
    thread, blocks = threading.current_thread(), _open_in.copy()
    may_be_a_pools = thread is not threading.main_thread() and thread not in blocks.values()
    if not blocks or not may_be_a_pools:
        return made_up(_process_run), True
    if len(blocks) == 1:
        return next(iter(blocks)), True
    return made_up(_process_run), False
