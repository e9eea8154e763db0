"""A tool's function: its arguments as the server sees them, and the calls that the server asks for."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter, Signature
from typing import Any

from ._values import Encoded, Json, dumps, loads, restore


@dataclasses.dataclass(frozen=True)
class Function:
    name: str
    call: Callable[..., Any]
    signature: Signature
    exclude: Collection[str]

    @functools.cached_property
    def hints(self) -> dict[str, Any]:
        """Annotations are read late, since they may name what is defined further down."""
        try:
            return typing.get_type_hints(self.call)
        except (NameError, TypeError):
            return dict(getattr(self.call, "__annotations__", {}))

    def named(self, args: tuple[Any, ...], kwargs: Json) -> Json:
        """Every argument by name, with defaults, however the caller spelt the call."""
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values: Json = {}
        for name, value in bound.arguments.items():
            if self.signature.parameters[name].kind is Parameter.VAR_KEYWORD:
                if clash := value.keys() & values.keys():
                    raise TypeError(f"{self.name}() got two values for {min(clash)!r}")
                values.update(value)
            else:
                values[name] = value
        return values

    def encode(self, values: Json) -> dict[str, Encoded]:
        arguments = {}
        for name, value in values.items():
            try:
                if name not in self.exclude:
                    arguments[name] = Encoded(dumps(value))
            except TypeError as error:
                raise TypeError(
                    f"{self.name}() was not called, because its argument {name!r} cannot be "
                    f"recorded: {error}. If it is no part of the request, list it in exclude="
                ) from None
        return arguments

    def prepare(
        self, wanted: Json | None, values: Json, sent: Mapping[str, Encoded]
    ) -> Callable[[], Any]:
        """Binds the arguments that the server wants, or raises TypeError if they do not fit.

        The caller's own objects are used wherever the server has changed nothing.
        """
        parameters = self.signature.parameters
        named = {n: v for n, v in values.items() if n not in sent and n in parameters}
        if wanted is None:
            named |= {name: values[name] for name in sent}
        else:
            for name, value in wanted.items():
                same = name in sent and dumps(loads(sent[name].text)) == dumps(value)
                named[name] = values[name] if same else restore(value, self.hints.get(name, Any))

        args = []
        for name, parameter in parameters.items():
            if parameter.kind is Parameter.VAR_POSITIONAL:
                args.extend(named.pop(name, ()))
            elif name in named and self._goes_by_position(parameter):
                args.append(named.pop(name))
        self.signature.bind(*args, **named)
        return functools.partial(self.call, *args, **named)

    def _goes_by_position(self, parameter: Parameter) -> bool:
        if parameter.kind is not Parameter.POSITIONAL_OR_KEYWORD:
            return parameter.kind is Parameter.POSITIONAL_ONLY
        kinds = [other.kind for other in self.signature.parameters.values()]
        return parameter.name == "self" or Parameter.VAR_POSITIONAL in kinds
