"""Runs the tools of a Pydantic AI agent under the contract, and checks its answer."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    RunContext,
    ToolFailed,
    ToolReturn,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_core import to_jsonable_python

from . import _agent
from ._drive import drive_async
from ._errors import Waiting
from ._function import Function
from ._outcome import Recorded, Suspended
from ._values import Json, dumps

__all__ = ["Guard"]


@dataclasses.dataclass
class Guard(AbstractCapability[Any]):
    """A capability for `Agent`. `uses` adds tools for status checks and fallbacks.

    A call that waits for a person ends the run with DeferredToolRequests, which must therefore
    be among the agent's output types.
    """

    uses: Sequence[Callable[..., Any]] = ()
    _has_sent_back: bool = dataclasses.field(default=False, init=False, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> "Guard":
        return dataclasses.replace(self)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Toolset(toolset, _agent.helpers(self.uses))

    async def after_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any
    ) -> Any:
        if ctx.partial_output:
            return output
        used_tools = any(_has(message, ToolCallPart) for message in _turn(ctx))
        answer = _task(ctx).answer(output, used_tools=used_tools, last_chance=self._has_sent_back)
        if note := await drive_async(answer):
            self._has_sent_back = True
            raise ModelRetry(note)
        return output


@dataclasses.dataclass
class _Toolset(WrapperToolset[Any]):
    helpers: dict[str, Function]

    async def call_tool(
        self, name: str, tool_args: Json, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        arguments = _as_the_model_gives_them(tool_args, tool)

        async def call(other: str, /, **given: Any) -> Recorded:
            if other == name and given == arguments:
                return await self._attempt(name, tool_args, ctx, tool)
            target = tool if other == name else (await self.wrapped.get_tools(ctx))[other]
            valid = target.args_validator.validate_python(given, context=ctx.validation_context)
            context = ctx if other == name else dataclasses.replace(ctx, tool_name=other)
            return await self._attempt(other, valid, context, target)

        names = {name, *(n for n, offered in ctx.tools.items() if offered.kind == "function")}
        tools = self.helpers | {n: _agent.function(n, functools.partial(call, n)) for n in names}
        result = await drive_async(
            _task(ctx).call(name, arguments, ctx.tool_call_id, tools, _defer)
        )
        if result.failed:
            raise ToolFailed(result.text or "")
        if isinstance(result.native, CallDeferred):
            raise result.native
        return result.native if result.text is None else result.text

    async def _attempt(
        self, name: str, arguments: Json, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Recorded:
        try:
            value = await self.wrapped.call_tool(name, arguments, ctx, tool)
        except ApprovalRequired as request:
            raise Suspended(request) from request
        except CallDeferred as deferred:
            return Recorded(deferred, "The call was handed on, and its result comes later.")
        return Recorded(value, value.return_value if isinstance(value, ToolReturn) else value)


def _defer(waiting: Waiting) -> None:
    raise ApprovalRequired(metadata=waiting.to_dict())


def _as_the_model_gives_them(validated: Json, tool: ToolsetTool[Any]) -> Json:
    """A function's only parameter, if it is an object, is shown to the model as its fields."""
    shown = tool.tool_def.parameters_json_schema.get("properties", {})
    if len(validated) == 1 and shown and not validated.keys() & shown.keys():
        (only,) = validated.values()
        validated = to_jsonable_python(only)
    return {name: _recordable(value) for name, value in validated.items()}


def _recordable(value: Any) -> Any:
    try:
        dumps(value)
    except TypeError:
        return to_jsonable_python(value)
    return value


def _has(message: ModelMessage, kind: type) -> bool:
    return any(isinstance(part, kind) for part in message.parts)


def _turn(ctx: RunContext[Any]) -> list[ModelMessage]:
    """The messages since the invocation began. One that is resumed has no prompt of its own."""
    prompts = [m for m in ctx.messages if _has(m, UserPromptPart) and not _has(m, ToolReturnPart)]
    began_as = prompts[-1].run_id if prompts else ctx.run_id
    first = next((i for i, message in enumerate(ctx.messages) if message.run_id == began_as), 0)
    return ctx.messages[first:]


def _task(ctx: RunContext[Any]) -> _agent.Task:
    return _agent.Task(next((message.run_id for message in _turn(ctx)), None) or ctx.run_id)
