"""The decorator."""

import functools
import inspect
import typing
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, cast, overload

from . import _cleanup, _context
from ._client import Client, default_client
from ._drive import Flow, Invoke, drive, drive_async
from ._errors import ResultLost, Waiting
from ._function import Function
from ._step import Options, Step

F = TypeVar("F", bound=Callable[..., Any])

_functions: weakref.WeakKeyDictionary[Any, Function] = weakref.WeakKeyDictionary()

# The tools defined at the top of each module, by module and name.
_modules: dict[str, dict[str, Function]] = {}

# An adapter that guards a decorated function takes its place, and keeps its word on the effect.
declared_effects: dict[str, str] = {}


@overload
def tool(function: F, /) -> F: ...


@overload
def tool(
    *,
    name: str | None = None,
    effect: Literal["read", "idempotent", "write", "irreversible"] | None = None,
    step: str | Callable[..., str] | None = None,
    keep: bool = False,
    by_model: bool = False,
    max_attempts: int | None = None,
    exclude: Iterable[str] = (),
    uses: Iterable[Callable[..., Any]] = (),
    on_wait: Callable[[Waiting], object] | None = None,
    on_lost: Callable[[ResultLost], object] | None = None,
) -> Callable[[F], F]: ...


def tool(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    effect: str | None = None,
    step: str | Callable[..., str] | None = None,
    keep: bool = False,
    by_model: bool = False,
    max_attempts: int | None = None,
    exclude: Iterable[str] = (),
    uses: Iterable[Callable[..., Any]] = (),
    on_wait: Callable[[Waiting], object] | None = None,
    on_lost: Callable[[ResultLost], object] | None = None,
) -> F | Callable[[F], F]:
    """Runs a function, sync or async, under the contract. Its signature and docstring are kept.

    Args:
        name: The tool's name in the contract, if it is not the function's.
        effect: What the tool does to the world, where the contract does not say.
        step: The step's id: a format string over the arguments, or a function of them.
            In a resumed run, a finished write with that id returns its stored result.
        keep: Stores a read's result, so that a resumed run does not repeat it.
        by_model: A model chooses the calls. Repeats that the contract rules out are refused,
            and a result that is an error counts as a failure.
        max_attempts: Tightens the contract's limit.
        exclude: Parameters that are no part of the request, such as a connection.
        uses: Tools for status checks and fallbacks, besides those at the top of this module.
        on_wait: Called in place of raising Waiting. When it returns, the step begins again.
        on_lost: Called in place of raising ResultLost. What it returns is the result.
    """
    if effect not in (None, "read", "idempotent", "write", "irreversible"):
        raise ValueError(f"effect is {effect!r}, not read, idempotent, write or irreversible")
    excluded = {exclude} if isinstance(exclude, str) else set(exclude)
    helpers = {helper.name: helper for helper in map(function_of, uses)}

    def decorate(call: F) -> F:
        if not callable(call):
            raise TypeError(f"setback.tool takes a function; for a name, write name={call!r}")
        if inspect.isgeneratorfunction(call) or inspect.isasyncgenfunction(call):
            raise TypeError(f"{call.__name__} is a generator, which works only after it returns")
        signature = inspect.signature(call)
        if unknown := excluded - signature.parameters.keys():
            raise ValueError(f"exclude names {min(unknown)!r}, which is not a parameter")
        receiver = {"self", "cls"} & set(list(signature.parameters)[:1])
        left_out = excluded | receiver | _call_id_parameters(call)
        own = Function(name or call.__name__, call, signature, left_out)
        if effect:
            declared_effects[own.name] = effect

        # Closures and methods may belong to one user each, so they are never found by name.
        module = _modules.setdefault(call.__module__, {})
        if "." not in getattr(call, "__qualname__", "."):
            module[own.name] = own
        options = Options(effect, step, keep, by_model, max_attempts, on_wait, on_lost)

        def flow(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Flow[object]:
            if (around := _context.frame.get()) and around.adapted == own.name:
                return _unguarded(functools.partial(call, *args, **kwargs))
            begun = Step(own, module | helpers, options, args, kwargs)
            # Helpers and methods may belong to one user each, and an undo may be another's.
            return _cleanup.after_cleanup(begun, module)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            return drive(flow(args, kwargs))

        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            return await drive_async(flow(args, kwargs))

        wrapper = guarded_async if inspect.iscoroutinefunction(call) else guarded
        _functions[wrapper] = own
        return cast(F, functools.update_wrapper(wrapper, call))

    return decorate if function is None else decorate(function)


def _unguarded(call: Callable[[], object]) -> Flow[object]:
    return (yield Invoke(call))


def _call_id_parameters(call: Callable[..., Any]) -> set[str]:
    """Those that LangChain fills with the id of the model's call, which is new on each repeat."""
    try:
        hints = typing.get_type_hints(call, include_extras=True)
    except (NameError, TypeError):
        hints = getattr(call, "__annotations__", {})
    return {name for name, hint in hints.items() if _marks_call_id(hint)}


def _marks_call_id(hint: object) -> bool:
    # An annotation that cannot be evaluated is still text.
    if isinstance(hint, str):
        return "InjectedToolCallId" in hint
    kinds = (hint if isinstance(hint, type) else type(hint)).__mro__
    parts = [part for part in typing.get_args(hint) if not isinstance(part, str)]
    return any(k.__name__ == "InjectedToolCallId" for k in kinds) or any(map(_marks_call_id, parts))


def clean_up(*tools: Callable[..., Any], client: Client | None = None) -> int:
    """Makes each undo that a person has approved and one of the tools can make, and counts them.

    A run's first call does this by itself, for the tools at the top of its module.
    """
    functions = {function.name: function for function in map(function_of, tools)}
    return drive(_cleanup.clean_up(client or default_client(), functions))


def function_of(helper: Callable[..., Any]) -> Function:
    """Status checks and fallbacks are part of the step that needs them, so they run unwrapped."""
    if inspect.ismethod(helper) and (known := _functions.get(helper.__func__)):
        call = known.call.__get__(helper.__self__)
        return Function(known.name, call, inspect.signature(call), known.exclude)
    if inspect.isfunction(helper) and (known := _functions.get(helper)):
        return known
    return Function(helper.__name__, helper, inspect.signature(helper), ())
