"""Runs plain function tools under a Setback recovery contract."""

from ._client import Client
from ._context import Attempt, attempt, step
from ._errors import (
    Decision,
    Failed,
    RequestError,
    ResultLost,
    SetbackError,
    Stopped,
    ToolError,
    Unavailable,
    Waiting,
)
from ._model import Reply, ToolCall, ask, ask_async
from ._run import Degradation, Run, run
from ._tool import clean_up, tool

__all__ = [
    "Attempt",
    "Client",
    "Decision",
    "Degradation",
    "Failed",
    "Reply",
    "RequestError",
    "ResultLost",
    "Run",
    "SetbackError",
    "Stopped",
    "ToolCall",
    "ToolError",
    "Unavailable",
    "Waiting",
    "ask",
    "ask_async",
    "attempt",
    "clean_up",
    "run",
    "step",
    "tool",
]
