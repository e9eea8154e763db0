"""A private `setback engine`: a child process that serves this one, and ends with it."""

import contextlib
import io
import itertools
import os
import pathlib
import queue
import shutil
import subprocess
import sys
import threading

from ._errors import RequestError
from ._link import TIMEOUT_SECONDS, Reply

_PROGRAM = "setback.exe" if sys.platform == "win32" else "setback"
_GREETING = 0
# An engine may have a ledger to migrate.
_START_SECONDS = 120.0


class Engine:
    """Starts the process on first use, and again if it has died."""

    name = "Setback's engine"

    def __init__(self, flags: list[str]) -> None:
        program = getattr(sys.modules.get("__main__"), "__file__", None)
        beside_program = [os.path.dirname(os.path.abspath(program))] if program else []
        self._arguments = ["engine", *flags, "--", *beside_program]
        # An engine that is started again must find the same contract and ledger.
        self._folder, self._environment = os.getcwd(), os.environ.copy()
        self._process: _Process | None = None
        self._lock = threading.Lock()

    def exchange(self, path: str, body: bytes, run: str, timeout: float) -> Reply:
        with self._lock:
            if self._process is None or self._process.has_ended:
                command = [binary(), *self._arguments]
                self._process = _Process(command, self._folder, self._environment)
            process = self._process
        return process.exchange(path, body, timeout)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()

    def after_fork(self) -> None:
        process, self._process = self._process, None
        self._lock = threading.Lock()
        if process:
            process.disown()


class _Process:
    def __init__(self, command: list[str], folder: str, environment: dict[str, str]) -> None:
        try:
            # In a session of its own, it outlasts the Ctrl-C that this process has yet to report.
            self._child = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=folder,
                env=environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise RequestError(f"Setback's engine cannot be started: {error}") from error
        assert self._child.stdin and isinstance(self._child.stdout, io.FileIO)
        self._requests, self._replies = self._child.stdin, self._child.stdout
        self.has_ended = False
        self._numbers = itertools.count(_GREETING + 1)
        self._writing = threading.Lock()
        # None in place of a reply means that the engine has ended.
        self._awaited: dict[int, queue.SimpleQueue[Reply | None]] = {}
        greeting = self._awaited[_GREETING] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, name="setback", daemon=True)
        self._reader.start()
        try:
            if (reply := _take(greeting, _START_SECONDS)).status != 200:
                message, code = reply.refusal()
                raise RequestError(f"Setback's engine did not start: {message}", code)
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectionError):
                raise RequestError(f"{command[0]} did not start as Setback's engine") from None
            raise

    def exchange(self, path: str, body: bytes, timeout: float) -> Reply:
        number = next(self._numbers)
        box = self._awaited[number] = queue.SimpleQueue()
        try:
            if self.has_ended:
                raise ConnectionResetError("it has ended")
            # The first line break ends any request that an interrupt has cut short.
            self._write(b"\n%d %s %s\n" % (number, path.encode(), body))
            return _take(box, timeout)
        finally:
            del self._awaited[number]

    def _write(self, line: bytes) -> None:
        rest = memoryview(line)
        with self._writing:
            if self._requests.closed:
                raise BrokenPipeError("it has been closed")
            while rest:
                rest = rest[self._requests.write(rest) :]

    def _read(self) -> None:
        try:
            with (
                contextlib.suppress(ValueError),
                io.BufferedReader(self._replies, 1 << 16) as lines,
            ):
                while (line := lines.readline()).endswith(b"\n"):
                    number, status, body = line.split(b" ", 2)
                    if box := self._awaited.get(int(number)):
                        box.put(Reply(int(status), body))
        finally:
            self.has_ended = True
            for box in self._awaited.copy().values():
                box.put(None)
            self._end_input()
            self._child.wait()

    def _end_input(self) -> None:
        with self._writing:
            self._requests.close()

    def close(self) -> None:
        """Returns once the engine has saved what it holds."""
        self._end_input()
        if threading.current_thread() is not self._reader:
            self._reader.join(TIMEOUT_SECONDS)

    def disown(self) -> None:
        self._requests.close()
        self._replies.close()
        # It is no child of this process, so there is nothing to wait for or to warn of.
        self._child.returncode = 0


def _take(box: queue.SimpleQueue[Reply | None], timeout: float) -> Reply:
    try:
        reply = box.get(timeout=timeout)
    except queue.Empty:
        raise TimeoutError(f"no reply in {timeout:g}s") from None
    if reply is None:
        raise ConnectionResetError("it has ended")
    return reply


def binary() -> str:
    """SETBACK_BINARY, or the one that was installed with this package, or the one on the path."""
    if found := os.environ.get("SETBACK_BINARY") or _installed() or shutil.which(_PROGRAM):
        return found
    raise RequestError(
        "the setback program was not found: install the package with pip, or set SETBACK_BINARY"
    )


def _installed() -> str | None:
    import importlib.metadata  # It is slow to import, and a client of a server never needs it.

    site = pathlib.Path(__file__).parent.parent
    # `pip install --target` puts it here, whatever its record says.
    places = [site / "bin" / _PROGRAM]
    for package in importlib.metadata.distributions(name="setback", path=[str(site), *sys.path]):
        places += [site / file.locate() for file in package.files or () if file.name == _PROGRAM]
    return next((str(place) for place in places if place.is_file()), None)
