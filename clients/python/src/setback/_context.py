"""What a tool's function, and the tools that it calls, know of the step around them."""

import contextlib
import dataclasses
import operator
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, SupportsFloat

from ._cursor import Cursor
from ._values import Json

if TYPE_CHECKING:
    from ._run import Run

# The server refuses an outcome with a larger cost or count of tokens.
_MAX_CHARGE = 10**12


@dataclasses.dataclass(frozen=True)
class Attempt:
    """One try at a step.

    `key` is a write's idempotency key, the same on every resend. `number` counts from 1.
    `answer` is what a person said to the step's question.
    """

    key: str | None = None
    number: int = 1
    answer: str | None = None
    # A list, so that the function's threads can add to it at once.
    _charges: list[tuple[str, float]] = dataclasses.field(
        default_factory=list, init=False, repr=False, compare=False
    )

    def add_cost(self, usd: SupportsFloat) -> None:
        """Charges US dollars to the step's budget and the run's, even if the attempt then fails.

        An amount that is negative or not finite raises ValueError.
        """
        self._charge(cost_usd=float(usd))

    def add_tokens(self, input: int = 0, output: int = 0) -> None:
        """Charges tokens to the step's budget. A negative count raises ValueError."""
        self._charge(input_tokens=operator.index(input), output_tokens=operator.index(output))

    def _charge(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            if not 0 <= amount <= _MAX_CHARGE:
                raise ValueError(f"{name} must be between 0 and {_MAX_CHARGE:g}, not {amount}")
        self._charges.extend(amounts.items())

    def _spent(self) -> Json:
        """The totals, as fields of an outcome. Only what was charged has one."""
        totals: Json = {}
        for name, amount in self._charges:
            totals[name] = totals.get(name, 0) + amount
        return totals


@dataclasses.dataclass
class Frame:
    """An attempt in progress."""

    attempt: Attempt
    run: "Run"
    cursor: Cursor | None
    # The cursors to acknowledge when the outermost step returns.
    unacknowledged: list[Cursor]
    # The tool that an adapter guards with this attempt, so that its own decorator need not.
    adapted: str | None = None
    has_nested: bool = False
    # Those of the HTTP requests that were seen to leave.
    methods: list[str] = dataclasses.field(default_factory=list)
    # What each nested step that stopped has raised, with its failure.
    stops: list[tuple[BaseException, Json]] = dataclasses.field(default_factory=list)


frame: ContextVar[Frame | None] = ContextVar("setback_frame", default=None)
step_id: ContextVar[str | None] = ContextVar("setback_step_id", default=None)


def join_parent(run: "Run") -> Frame | None:
    """Joins the attempt around the caller, if the server knows of it and it is part of the run."""
    current = frame.get()
    if current is None or not current.cursor:
        return None
    if current.run.id != run.id:
        return None
    current.has_nested = True
    return current


def attempt() -> Attempt:
    """The attempt that the calling function is making. Outside a tool it raises LookupError."""
    if (current := frame.get()) is None:
        raise LookupError("setback.attempt() was called outside a function under @setback.tool")
    return current.attempt


@contextlib.contextmanager
def step(id: str) -> Iterator[None]:
    """Names the step that the tool called in this block makes: by a model's tool call id, say."""
    token = step_id.set(id)
    try:
        yield
    finally:
        step_id.reset(token)


@contextlib.contextmanager
def inside(current: Frame) -> Iterator[None]:
    outer, named = frame.set(current), step_id.set(None)
    try:
        yield
    finally:
        step_id.reset(named)
        frame.reset(outer)
