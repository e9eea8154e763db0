"""What a guarded tool raises, and what its function may raise."""

import dataclasses
import math
import time
from typing import TYPE_CHECKING, Any, Literal

from . import _threads
from ._values import Json

if TYPE_CHECKING:
    from ._client import Client

_POLL_SECONDS = 20.0


class SetbackError(Exception):
    """The base of everything that Setback itself raises."""


class Unavailable(SetbackError):
    """Setback could not be reached. The message says whether the tool was called."""


class RequestError(SetbackError):
    """Setback is not set up, or refused a request as such: a wrong token, say. Nothing is retried."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class ResultLost(SetbackError):
    """The write took effect, but its reply was lost. It must not be done again.

    `evidence` is the reply of the status check that showed this, or None.
    """

    def __init__(self, message: str, evidence: Any = None) -> None:
        super().__init__(message)
        self.evidence = evidence


class Stopped(SetbackError):
    """A step that ended without a result. What its function raised last is the `__cause__`."""

    def __init__(self, failure: Json) -> None:
        super().__init__(failure)
        self._failure = failure
        self.run_id: str = failure["run_id"]
        self.tool: str = failure["tool"]
        self.error_class: str = failure["error_class"]
        self.location: str = failure["record"]["location"]
        self.effect: str = failure["record"]["effect"]
        self.retry: str = failure["record"]["retry"]
        self.next: str = failure["record"]["next"]
        self.attempts: int = failure["attempts"]
        self.refused: bool = failure["refused"]
        self.escalation_id: str | None = failure.get("escalation_id")

    def __str__(self) -> str:
        return str(self._failure["summary"])

    def for_model(self) -> str:
        """A tool result that says what failed, whether it took effect, and what may happen next."""
        return f"{self._failure.get('message', '')}\n{self._failure['diagnosis']}".strip()

    def to_dict(self) -> dict[str, Any]:
        """The whole failure as plain JSON, with secrets masked."""
        return {**self._failure, "record": dict(self._failure["record"])}


class Failed(Stopped):
    """Recovery has ended."""


@dataclasses.dataclass(frozen=True)
class Decision:
    """How a wait ended. The last three are empty unless a person decided."""

    state: Literal["decided", "expired", "moot"]
    choice: str
    by: str
    text: str


class Waiting(Stopped):
    """The step is held for a person, and has not failed. Call the tool again once they decide."""

    def __init__(self, failure: Json, client: "Client | None" = None) -> None:
        super().__init__(failure)
        self._client = client

    def __reduce__(self) -> tuple[Any, ...]:
        # The client holds a token, which must not reach a checkpoint.
        return type(self), (self._failure,)

    def wait(self, timeout: float | None = None) -> Decision | None:
        """Blocks until the request is decided or expires, or returns None after `timeout` seconds.

        The wait outlasts a restart of the server.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            decision = self._poll(deadline)
            if decision or time.monotonic() >= deadline:
                return decision

    async def wait_async(self, timeout: float | None = None) -> Decision | None:
        """`wait`, for a coroutine."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            decision = await _threads.detach(lambda: self._poll(deadline))
            if decision or time.monotonic() >= deadline:
                return decision

    def _poll(self, deadline: float) -> Decision | None:
        from ._client import default_client

        seconds = min(_POLL_SECONDS, max(0.0, deadline - time.monotonic()))
        if self.escalation_id is None:
            # The step is held up by another one, so only calling it again can tell.
            time.sleep(min(1.0, seconds))
            return Decision("moot", "", "", "")
        request = {"escalation_id": self.escalation_id, "timeout_ms": math.ceil(seconds * 1000)}
        try:
            client = self._client or default_client()
            reply = client._post(
                "/v1/steps/wait", request, run=self.run_id, patient=False, hold=seconds
            )
        except Unavailable:
            time.sleep(min(0.5, max(0.0, deadline - time.monotonic())))
            return None
        if reply["state"] == "open":
            return None
        return Decision(reply["state"], *(reply.get(name, "") for name in ("choice", "by", "text")))


class ToolError(Exception):
    """Raised by a tool's function to say that a request was refused, or what else it knows.

    A write is sent again only if `effect`, or an `error_class` that names a refusal, says that
    nothing happened. The message can choose a class, and never allows a resend.
    `retry_after` is in seconds.
    """

    def __init__(
        self,
        message: str,
        *,
        error_class: str | None = None,
        effect: Literal["occurred", "not_occurred", "partial", "unknown"] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.error_class = error_class
        self.effect = effect
        self.retry_after = retry_after
