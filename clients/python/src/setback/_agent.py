"""What the adapters share: a model's call of a tool, and its answer."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _context, _run, _tool
from ._drive import Block, Flow
from ._errors import Failed, ResultLost, Stopped, Waiting
from ._function import Function
from ._outcome import Recorded
from ._run import log
from ._step import Options, Step
from ._values import Json, dumps

_BY_NAME = inspect.Signature([inspect.Parameter("_arguments", inspect.Parameter.VAR_KEYWORD)])


@dataclasses.dataclass(frozen=True)
class Result:
    """What a model is to be told of its call.

    `native` is what the framework returned, if `text` is None. Otherwise `text` stands in for it.
    """

    native: Any = None
    text: str | None = None
    failed: bool = False


class Task:
    """One invocation of an agent. It is part of the run around it, or else a run of its own.

    `key` is the same when the invocation is resumed, in any process. Without one, calls share
    the process's run.
    """

    def __init__(self, key: str | None) -> None:
        given = _run.given()
        self._is_own_run = given is None and key is not None
        if given or key is None:
            self._run = given or _run.current()[0]
        else:
            self._run = _run.made_up("agent-" + hashlib.sha256(key.encode()).hexdigest()[:24])

    def call(
        self,
        name: str,
        arguments: Json,
        call_id: str | None,
        tools: Mapping[str, Function],
        on_wait: Callable[[Waiting], object] | None = None,
    ) -> Flow[Result]:
        """Makes a call of `tools[name]`. Without `on_wait`, the model is told of a wait."""
        step = self._step(tools[name], arguments, call_id, tools, on_wait)
        try:
            value = yield from step.flow()
        except Stopped as stopped:
            return Result(text=stopped.for_model(), failed=True)
        except ResultLost:
            return Result(text=step.note)
        if isinstance(value, Recorded) and not step.note:
            return Result(value.native)
        output = value.output if isinstance(value, Recorded) else value
        return Result(text=f"{as_text(output)}\n{step.note}".strip())

    def would_wait(self, name: str, arguments: Json) -> Flow[Waiting | None]:
        """Asks for any approval that a call needs, for a framework that must know beforehand."""
        waiting = yield from self._step(function(name, dict), arguments, None, {}, None).peek()
        if waiting:
            log.warning("%s waits for a person: setback inbox show %s", name, waiting.escalation_id)
        return waiting

    def _step(
        self,
        own: Function,
        arguments: Json,
        call_id: str | None,
        tools: Mapping[str, Function],
        on_wait: Callable[[Waiting], object] | None,
    ) -> Step:
        effect = _tool.declared_effects.get(own.name)
        options = Options(effect, by_model=True, on_wait=on_wait, call_id=call_id, adapted=True)
        return Step(own, tools, options, (), arguments, run=self._run)

    def answer(self, output: object, *, used_tools: bool, last_chance: bool) -> Flow[str | None]:
        """Checks the agent's answer, and returns the words that send its model back, if any.

        On the last chance it raises Failed instead. An agent that is another's tool gives no
        answer of the run's, and one that has only talked leaves nothing in the ledger.
        """
        if _context.frame.get() or (self._is_own_run and not used_tools):
            return None
        reply = yield Block(functools.partial(self._run._answer, as_text(output)))
        barred = Failed(reply["failure"]) if "failure" in reply else None
        if barred and not last_chance:
            return str(reply["note"])
        if self._is_own_run:
            yield Block(functools.partial(self._run._finish, barred))
        if barred:
            raise barred
        return None


def function(name: str, call: Callable[..., Any]) -> Function:
    """A framework's tool. `call` takes the arguments by name, and returns a Recorded."""
    return Function(name, call, _BY_NAME, ())


def helpers(uses: Iterable[Callable[..., Any]]) -> dict[str, Function]:
    """Plain functions for status checks and fallbacks, which the model is not offered."""
    return {helper.name: helper for helper in map(_tool.function_of, uses)}


def as_text(value: object) -> str:
    try:
        return value if isinstance(value, str) else dumps(value)
    except TypeError:
        return str(value)
