"""What the two ways of reaching Setback have in common."""

from typing import NamedTuple, Protocol

from ._values import loads

TIMEOUT_SECONDS = 10.0


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: int = 0

    def refusal(self) -> tuple[str, str]:
        """Its message and code, either of which may be empty."""
        try:
            error = loads(self.body)["error"]
            return error["message"], error["code"]
        except (ValueError, TypeError, KeyError):
            return "", ""


class Link(Protocol):
    name: str

    def exchange(self, path: str, body: bytes, run: str, timeout: float) -> Reply:
        """Sends a request once. It raises OSError or HTTPException if no reply comes."""

    def close(self) -> None:
        """Lets go of what is open. A later request opens it again."""

    def after_fork(self) -> None:
        """Lets go of what belongs to the parent process."""
