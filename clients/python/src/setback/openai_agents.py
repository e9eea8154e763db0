"""Runs the tools of an OpenAI Agents SDK agent under the contract, and checks its answer."""

import copy
import functools
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentHooks,
    FunctionSpanData,
    FunctionTool,
    GuardrailFunctionOutput,
    ModelBehaviorError,
    ModelResponse,
    OutputGuardrail,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    get_current_span,
)
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from . import _agent
from ._drive import drive_async
from ._errors import Failed
from ._function import Function
from ._outcome import NotCalled, Recorded
from ._values import Json, dumps

__all__ = ["guard"]

A = TypeVar("A", bound=Agent[Any])


def guard(agent: A, *, uses: Iterable[Callable[..., Any]] = ()) -> A:
    """Guards an agent, and those that it hands off to or uses as tools, in place. It returns it.

    `uses` adds tools for status checks and fallbacks. A call that waits for a person is one of the
    result's `interruptions`. A barred answer trips an output guardrail, whose info is the Failed.
    """
    _guard(agent, _agent.helpers(uses), set())
    return agent


def _guard(agent: Agent[Any], helpers: dict[str, Function], seen: set[int]) -> None:
    if id(agent) in seen:
        return
    seen.add(id(agent))
    toolbox = _Toolbox(helpers)
    agent.tools = toolbox.guard_all(agent.tools)
    if _ANSWER_CHECK not in agent.output_guardrails:
        agent.output_guardrails = [*agent.output_guardrails, _ANSWER_CHECK]
    agent.hooks = agent.hooks or AgentHooks()
    vars(agent.hooks)["on_llm_end"] = functools.partial(_pass_blank_calls, agent.hooks)
    if agent.mcp_servers:
        vars(agent)["get_mcp_tools"] = functools.partial(toolbox.guard_mcp_tools, agent)
    for other in (*agent.handoffs, *agent.tools):
        reference = getattr(other, "_agent_ref", None)
        reached = reference() if reference else getattr(other, "_agent_instance", other)
        if isinstance(reached, Agent):
            _guard(reached, helpers, seen)


async def _pass_blank_calls(
    hooks: AgentHooks[Any], ctx: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
) -> None:
    """The SDK would hold a call with blank arguments, without asking whether it needs to wait."""
    await type(hooks).on_llm_end(hooks, ctx, agent, response)
    for call in response.output:
        if call.type != "function_call" or call.arguments:
            continue
        for tool in await agent.get_all_tools(ctx):
            guarded = getattr(tool, "on_invoke_tool", None)
            if tool.name != call.name or not isinstance(guarded, _Guarded):
                continue
            has_own_rule = guarded.original.needs_approval
            if not (has_own_rule or await guarded.needs_approval(ctx, {}, call.call_id)):
                ctx.approve_tool(ToolApprovalItem(agent, call))


class _Toolbox:
    """One agent's function tools, which are one another's status checks and fallbacks."""

    def __init__(self, helpers: dict[str, Function]) -> None:
        self.helpers = helpers
        self.tools: dict[str, _Guarded] = {}

    def guard_all(self, tools: list[Tool]) -> list[Tool]:
        return [self._guard(tool) if isinstance(tool, FunctionTool) else tool for tool in tools]

    async def guard_mcp_tools(self, agent: Agent[Any], run_context: Any) -> list[Tool]:
        return self.guard_all(await type(agent).get_mcp_tools(agent, run_context))

    def _guard(self, tool: FunctionTool) -> FunctionTool:
        if isinstance(earlier := tool.on_invoke_tool, _Guarded):
            tool = earlier.original
        guarded = self.tools[tool.qualified_name] = _Guarded(tool, self)
        replacement = copy.copy(tool)
        replacement.on_invoke_tool, replacement.needs_approval = guarded, guarded.needs_approval
        return replacement


class _Guarded:
    def __init__(self, tool: FunctionTool, toolbox: _Toolbox) -> None:
        self.original, self._toolbox = tool, toolbox
        # Left to itself, the SDK turns an exception into a result.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def needs_approval(self, ctx: RunContextWrapper[Any], given: Json, call_id: str) -> bool:
        own = await evaluate_function_tool_approval(self.original, ctx, dumps(given), call_id)
        waiting = await drive_async(
            _task(ctx, call_id).would_wait(self.original.qualified_name, given)
        )
        # The call's span would otherwise pass for that of one which was made.
        if (
            waiting
            and (span := get_current_span())
            and isinstance(span.span_data, FunctionSpanData)
        ):
            span.set_error({"message": waiting.to_dict()["diagnosis"], "data": None})
        return waiting is not None or own.outcome != "invoke"

    async def __call__(self, ctx: ToolContext[Any], text: str) -> Any:
        name = self.original.qualified_name
        try:
            arguments = dict(json.loads(text or "{}"))
        except (ValueError, TypeError):
            return f"Invalid JSON input for tool {name}: its arguments must be an object."
        # A tool with an approval of its own is called only when the model asks for it.
        offered = {n: t for n, t in self._toolbox.tools.items() if not t.original.needs_approval}
        tools = self._toolbox.helpers | {
            other: _agent.function(other, functools.partial(tool._attempt, ctx))
            for other, tool in (offered | {name: self}).items()
        }
        task = _task(ctx, ctx.tool_call_id)
        result = await drive_async(task.call(name, arguments, ctx.tool_call_id, tools))
        return result.native if result.text is None else result.text

    async def _attempt(self, ctx: ToolContext[Any], /, **arguments: Any) -> Recorded:
        tool, text = self._raising, dumps(arguments)
        if ctx.tool_name != tool.name:
            ctx = copy.copy(ctx)
            ctx.tool_name, ctx.tool_arguments = tool.name, text
        try:
            value = await tool.on_invoke_tool(ctx, text)
        except ModelBehaviorError as error:
            if error.message.startswith(f"Invalid JSON input for tool {tool.name}"):
                raise NotCalled(error.message) from error
            raise
        return Recorded(value, _output_of(value))


def _output_of(value: Any) -> Any:
    """An MCP server's result comes as one block of content."""
    is_text_block = isinstance(value, dict) and value.keys() == {"type", "text"}
    return value["text"] if is_text_block else value


def _task(ctx: RunContextWrapper[Any], call_id: str = "") -> _agent.Task:
    # Nothing else of an invocation's context is its own, and outlasts a saved RunState.
    return _agent.Task(next(iter(ctx._tool_invocations), call_id))


async def _check_answer(
    ctx: RunContextWrapper[Any], _: Agent[Any], output: Any
) -> GuardrailFunctionOutput:
    answer = _task(ctx).answer(output, used_tools=bool(ctx._tool_invocations), last_chance=True)
    try:
        await drive_async(answer)
    except Failed as barred:
        return GuardrailFunctionOutput(barred, tripwire_triggered=True)
    return GuardrailFunctionOutput(None, tripwire_triggered=False)


_ANSWER_CHECK: OutputGuardrail[Any] = OutputGuardrail(_check_answer, name="setback")
