"""Runs the tools of a LangGraph graph under the contract, and checks its answer."""

import asyncio
import contextlib
import functools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.graph import END, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

from . import _agent
from ._drive import Flow, drive, drive_async
from ._errors import ToolError, Waiting
from ._outcome import Recorded

__all__ = ["add_tools", "tool_node"]

_Returned = ToolMessage | Command[Any]
_Graph = StateGraph[Any, Any, Any, Any]
_Tools = Sequence[BaseTool | Callable[..., Any]]

# The name on the message that sends a model back.
_SETBACK = "setback"


def tool_node(tools: _Tools, *, uses: Iterable[Callable[..., Any]] = ()) -> ToolNode:
    """A ToolNode whose calls are guarded. `uses` adds tools for status checks and fallbacks."""
    hooks = _Hooks(uses)
    return ToolNode(
        tools, wrap_tool_call=hooks.wrap_tool_call, awrap_tool_call=hooks.awrap_tool_call
    )


def add_tools(
    graph: _Graph, tools: _Tools, *, model: str, uses: Iterable[Callable[..., Any]] = ()
) -> None:
    """Completes the loop around the node `model`: a guarded `tools` node, and an `answer` check."""

    async def check_async(state: Any) -> dict[str, Any]:
        return await drive_async(_check_answer(state))

    graph.add_node("tools", tool_node(tools, uses=uses))
    graph.add_node("answer", RunnableLambda(lambda state: drive(_check_answer(state)), check_async))
    graph.add_conditional_edges(model, _calls_tools, {True: "tools", False: "answer"})
    graph.add_conditional_edges("answer", _is_sent_back, {True: model, False: END})
    graph.add_edge("tools", model)


class _Hooks:
    """Those that ToolNode and LangChain's middleware have in common."""

    def __init__(self, uses: Iterable[Callable[..., Any]] = ()) -> None:
        self._helpers = _agent.helpers(uses)
        self._calls_out: dict[int, list[asyncio.Event]] = {}

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Returned]
    ) -> _Returned:
        def call(name: str, /, **arguments: Any) -> Recorded:
            return _recorded(handler(_request_for(request, name, arguments)))

        return handler(request) if _is_invalid(request) else drive(self._guard(request, call))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Returned]]
    ) -> _Returned:
        async def call(name: str, /, **arguments: Any) -> Recorded:
            return _recorded(await handler(_request_for(request, name, arguments)))

        if _is_invalid(request):
            return await handler(request)
        async with self._among_siblings(id(request.state)):
            return await drive_async(self._guard(request, call))

    @contextlib.asynccontextmanager
    async def _among_siblings(self, node: int) -> AsyncIterator[None]:
        """Holds an interrupt back until a node's other calls have ended, or it would cut them off."""
        ended, siblings = asyncio.Event(), self._calls_out.setdefault(node, [])
        siblings.append(ended)
        try:
            yield
        except GraphBubbleUp:
            ended.set()
            for sibling in siblings:
                await sibling.wait()
            raise
        finally:
            ended.set()
            if all(sibling.is_set() for sibling in siblings):
                self._calls_out.pop(node, None)

    def _guard(self, request: ToolCallRequest, call: Callable[..., Any]) -> Flow[_Returned]:
        name, call_id = request.tool_call["name"], request.tool_call["id"]
        names = {name, *(tool.name for tool in request.runtime.tools)}
        tools = self._helpers | {n: _agent.function(n, functools.partial(call, n)) for n in names}
        task = _task(_messages(request.state))
        result = yield from task.call(name, request.tool_call["args"], call_id, tools, _interrupt)
        if result.text is None:
            returned: _Returned = result.native
            return returned
        status = "error" if result.failed else "success"
        return ToolMessage(result.text, tool_call_id=call_id, name=name, status=status)


def _interrupt(waiting: Waiting) -> None:
    interrupt(waiting.to_dict())


def _is_invalid(request: ToolCallRequest) -> bool:
    """Whether the call is sure to be turned away before any function runs."""
    if request.tool is None:
        return True
    schema = request.tool.args_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return False
    try:
        schema.model_validate(request.tool_call["args"])
    except ValidationError as error:
        # The fields that the model is not shown are filled in later.
        shown = request.tool.args
        return any(mistake["loc"] and mistake["loc"][0] in shown for mistake in error.errors())
    except Exception:
        return False
    return False


def _request_for(request: ToolCallRequest, name: str, arguments: dict[str, Any]) -> ToolCallRequest:
    if name == request.tool_call["name"]:
        return request.override(tool_call={**request.tool_call, "args": arguments})
    call = ToolCall(name=name, args=arguments, id=uuid.uuid4().hex, type="tool_call")
    tool = next(tool for tool in request.runtime.tools if tool.name == name)
    return request.override(tool=tool, tool_call=call)


def _recorded(returned: _Returned) -> Recorded:
    if isinstance(returned, ToolMessage):
        if returned.status == "error":
            raise ToolError(returned.text)
        return Recorded(returned, returned.text)
    said = _messages(getattr(returned, "update", None))
    return Recorded(returned, "\n".join(m.text for m in said if isinstance(m, ToolMessage)))


def _messages(state: Any) -> list[AnyMessage]:
    if isinstance(state, list):
        return state
    messages = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", 0)
    )
    return messages if isinstance(messages, list) else []


def _turn(messages: list[AnyMessage]) -> list[AnyMessage]:
    """The user's latest message and all that has followed it."""
    asked = [i for i, m in enumerate(messages) if isinstance(m, HumanMessage) and not _is_note(m)]
    return messages[asked[-1] :] if asked else messages


def _is_note(message: AnyMessage) -> bool:
    return isinstance(message, HumanMessage) and message.name == _SETBACK


def _task(messages: list[AnyMessage]) -> _agent.Task:
    thread = get_config().get("configurable", {}).get("thread_id")
    opening = next((getattr(message, "id", None) for message in _turn(messages)), None)
    return _agent.Task(f"{thread}/{opening}" if thread or opening else None)


def _check_answer(state: Any) -> Flow[dict[str, Any]]:
    """Returns an update that sends the model back, or an empty one."""
    turn = _turn(_messages(state))
    said = [message for message in turn if isinstance(message, AIMessage)]
    if not said:
        return {}
    note = yield from _task(turn).answer(
        said[-1].text or [call["args"] for call in said[-1].tool_calls],
        used_tools=any(message.tool_calls for message in said),
        last_chance=any(map(_is_note, turn)),
    )
    return {"messages": [HumanMessage(note, name=_SETBACK)]} if note else {}


def _calls_tools(state: Any) -> bool:
    return bool(getattr(_messages(state)[-1], "tool_calls", None))


def _is_sent_back(state: Any) -> bool:
    return _is_note(_messages(state)[-1])
