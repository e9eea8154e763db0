"""Runs the tools of a LangChain agent under the contract, and checks its answer."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, hook_config

from ._drive import drive, drive_async
from .langgraph import _check_answer, _Hooks

__all__ = ["Guard"]


class Guard(_Hooks, AgentMiddleware[Any, Any, Any]):
    """Middleware for `create_agent`. `uses` adds tools for status checks and fallbacks.

    Put it last, so that it sees each call as the other middleware has left it.
    """

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return _jump(drive(_check_answer(state)))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return _jump(await drive_async(_check_answer(state)))


def _jump(update: dict[str, Any]) -> dict[str, Any] | None:
    return update | {"jump_to": "model"} if update else None
