"""Carries out the undos that people have approved."""

import functools
from collections.abc import Mapping

from ._client import Client
from ._drive import Block, Flow
from ._errors import SetbackError, Stopped
from ._function import Function
from ._run import Run, log
from ._step import Options, Step
from ._values import Json

# Nobody uses an undo's result.
_OPTIONS = Options("write", on_lost=lambda _: None)


class _Undo(Step):
    """A step whose call, arguments included, comes from the server."""

    def __init__(self, run: Run, call: Json, functions: Mapping[str, Function]) -> None:
        self._prepare(functions[call["tool"]], functions, _OPTIONS, run, parent=None)
        self._call = call

    def _asked_for(self) -> Json:
        return self._call


def clean_up(client: Client, functions: Mapping[str, Function]) -> Flow[int]:
    """Counts those that were made. One that fails goes back to the inbox, and is logged."""
    request = {"tools": sorted(functions)}
    ask = functools.partial(client._post, "/v1/steps/undos", request, run="", patient=False)
    made = 0
    for undo in (yield Block(ask))["undos"]:
        run = Run(client, undo["run"])
        error = None
        try:
            yield from _Undo(run, undo["call"], functions).flow()
            made += 1
        except (Stopped, TypeError) as stopped:
            log.warning("an approved undo was not made: %s", stopped)
            error = stopped
        yield Block(functools.partial(run._finish, error))
    return made


def after_cleanup(step: Step, functions: Mapping[str, Function]) -> Flow[object]:
    """Makes a step, after the undos that its tools can make if it is its run's first with them."""
    run, asked = step._run, step._run._cleaned_for
    can_clean = functions and step._parent is None
    if can_clean and asked is not None and (tools := frozenset(functions)) not in asked:
        asked.add(tools)
        try:
            yield from clean_up(run._client, functions)
        except SetbackError as error:
            # The step says so itself if Setback cannot be used.
            log.debug("approved undos were not looked for: %s", error)
    return (yield from step.flow())
