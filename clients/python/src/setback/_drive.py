"""Carries out a step's operations, with or without an event loop, so that the step is written once."""

import asyncio
import dataclasses
import functools
import inspect
import time
from collections.abc import Awaitable, Callable, Generator
from typing import Any, Generic, TypeVar

from . import _threads

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclasses.dataclass(frozen=True)
class Block:
    """Work that blocks. If its caller has been cancelled, `undo` gets the result."""

    work: Callable[[], Any]
    undo: Callable[[Any], object] | None = None


@dataclasses.dataclass(frozen=True)
class Invoke:
    """A call of the user's code, which may or may not be a coroutine function.

    After `timeout` seconds it raises TimeoutError. A coroutine is then cancelled, and a plain
    function, which nothing can stop, is left to run on in its thread.
    """

    call: Callable[[], Any]
    timeout: float | None = None


Operation = Sleep | Block | Invoke
Flow = Generator[Operation, Any, T]


class _Driver(Generic[T]):
    """Hands a flow what came of each operation, and takes the next one from it."""

    result: T

    def __init__(self, flow: Flow[T]) -> None:
        self._flow = flow
        self.returned(None)

    def returned(self, value: Any) -> None:
        self._resume = functools.partial(self._flow.send, value)

    def raised(self, error: BaseException) -> None:
        self._resume = functools.partial(self._flow.throw, error)

    def advance(self) -> Operation | None:
        """The next operation, or None once the flow has its `result`."""
        try:
            return self._resume()
        except StopIteration as stop:
            self.result = stop.value
            return None


def drive(flow: Flow[T]) -> T:
    driver = _Driver(flow)
    while operation := driver.advance():
        try:
            driver.returned(_perform(operation))
        except BaseException as error:
            driver.raised(error)
    return driver.result


def _perform(operation: Operation) -> Any:
    match operation:
        case Sleep(seconds):
            return time.sleep(seconds)
        case Block(work):
            return work()
        case Invoke(timeout=float()):
            return _threads.start(lambda: asyncio.run(_perform_async(operation))).result()
        case Invoke(call):
            if inspect.iscoroutine(value := call()):
                # This thread may be running a loop already.
                return _threads.start(lambda: asyncio.run(value)).result()
            return value


async def drive_async(flow: Flow[T]) -> T:
    driver = _Driver(flow)
    while operation := driver.advance():
        try:
            driver.returned(await _perform_async(operation))
        except GeneratorExit:
            flow.close()
            raise
        except BaseException as error:
            driver.raised(error)
    return driver.result


async def _perform_async(operation: Operation) -> Any:
    match operation:
        case Sleep(seconds):
            return await asyncio.sleep(seconds)
        case Block(work, undo):
            return await _threads.detach(work, undo)
        case Invoke(call, timeout):
            try:
                async with asyncio.timeout(timeout) as limit:
                    is_coroutine = inspect.iscoroutinefunction(call)
                    value = call() if is_coroutine else await _threads.detach(call)
                    return await value if isinstance(value, Awaitable) else value
            except TimeoutError:
                if limit.expired():
                    raise TimeoutError(f"the contract allows an attempt {timeout:g}s") from None
                raise
