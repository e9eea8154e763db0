"""Runs plain function tools under a Setback recovery contract, by way of `setback serve`."""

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
from ._run import Degradation, Run, run
from ._tool import clean_up, tool

__all__ = [
    "Attempt",
    "Client",
    "Decision",
    "Degradation",
    "Failed",
    "RequestError",
    "ResultLost",
    "Run",
    "SetbackError",
    "Stopped",
    "ToolError",
    "Unavailable",
    "Waiting",
    "attempt",
    "clean_up",
    "run",
    "step",
    "tool",
]
