"""Blocking work, kept off the event loop."""

import asyncio
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_Job = Callable[[], None]
_MAX_IDLE = 8
# Each belongs to a thread that waits for more work, since to start one costs as much as a request.
_idle: list[queue.SimpleQueue[_Job]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def start(work: Callable[[], T]) -> Future[T]:
    """Runs `work` at once. Unlike a pool's, these threads are never all taken, and delay no exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    job = functools.partial(contextvars.copy_context().run, run)
    try:
        _idle.pop().put(job)
    except IndexError:
        threading.Thread(target=_serve, args=([job],), name="setback", daemon=True).start()
    return future


def _serve(first: list[_Job]) -> None:
    """Takes its first job out of a list, so that the thread does not keep that alive."""
    first.pop()()
    jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
    while len(_idle) < _MAX_IDLE:
        _idle.append(jobs)
        jobs.get()()


async def detach(work: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
    """Awaits `work`. If the caller is cancelled meanwhile, its result goes to `undo`."""
    future = start(work)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        if undo:
            start(lambda: undo(future.result()))
        raise
