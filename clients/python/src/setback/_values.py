"""Python values to JSON and back, with every digit kept."""

import base64
import dataclasses
import datetime
import enum
import itertools
import json
import math
import pathlib
import types
import typing
import uuid
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

Json = dict[str, Any]

_MOMENTS = (datetime.datetime, datetime.date, datetime.time)
_SCALARS = (str, int, bool, types.NoneType)
_SEPARATORS = (",", ":")
_STAND_IN = uuid.uuid4().hex
_plain_text = json.JSONEncoder(separators=_SEPARATORS, allow_nan=False).encode
_decode = json.JSONDecoder(parse_float=Decimal).decode


@dataclasses.dataclass(frozen=True)
class Encoded:
    """JSON text, which `dumps` passes on as it is."""

    text: str


def dumps(value: Any) -> str:
    """Encodes a value, or raises TypeError. Equal values give equal text in every process."""
    try:
        return _dumps(value)
    except RecursionError:
        raise TypeError("it contains itself, or is nested too deeply") from None


def dumps_result(value: Any) -> str:
    """`dumps`, many times faster for plain JSON. It lets through two keys that are the same as text."""
    try:
        return _plain_text(value)
    except (TypeError, ValueError, RecursionError):
        return dumps(value)


def dumps_message(message: Json) -> str:
    """Encodes a request, leaving out what is None. Its values are plain JSON, or have it as `text`."""
    texts: list[str] = []

    def stand_in(value: Any) -> str:
        texts.append(value.text)
        return _STAND_IN

    present = {name: item for name, item in message.items() if item is not None}
    around = json.dumps(present, separators=_SEPARATORS, default=stand_in).split(f'"{_STAND_IN}"')
    return "".join(itertools.chain(*zip(around, [*texts, ""], strict=True)))


def _dumps(value: Any) -> str:
    if type(value) in _SCALARS:
        return _plain_text(value)
    if isinstance(value, Encoded):
        return value.text
    if isinstance(value, enum.Enum):
        return _dumps(value.value)
    if isinstance(value, Decimal):
        return str(value) if value.is_finite() else json.dumps(str(value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(str(value))
    if isinstance(value, str | int | float):
        return json.dumps(value)
    if isinstance(value, bytes | bytearray):
        return json.dumps(base64.b64encode(value).decode())
    if isinstance(value, Mapping):
        members = {_name(key): _dumps(item) for key, item in value.items()}
        if len(members) < len(value):
            raise TypeError("two of its keys are the same as text")
        return "{" + ",".join(f"{name}:{item}" for name, item in members.items()) + "}"
    if isinstance(value, set | frozenset):
        return "[" + ",".join(sorted(map(_dumps, value))) + "]"
    if isinstance(value, Sequence):
        return "[" + ",".join(map(_dumps, value)) + "]"
    if isinstance(value, _MOMENTS):
        return json.dumps(value.isoformat())
    if isinstance(value, uuid.UUID | pathlib.PurePath):
        return json.dumps(str(value))
    if not isinstance(value, type):
        if dataclasses.is_dataclass(value):
            return _dumps({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
        if hasattr(value, "model_dump"):
            return _dumps(value.model_dump(by_alias=True))
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _name(key: Any) -> str:
    text = _dumps(key)
    return text if text.startswith('"') else json.dumps(text)


def loads(text: str | bytes) -> Any:
    """Decodes JSON. A number with a fraction is a Decimal until `restore` has seen it."""
    return _decode(text if isinstance(text, str) else text.decode())


def restore(value: Any, hint: Any = Any) -> Any:
    """Gives what `loads` returned the type that `hint` names, or leaves it as plain JSON."""
    try:
        return _restore(value, hint)
    except (TypeError, ValueError, LookupError, ArithmeticError, NameError):
        return _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value


def _restore(value: Any, hint: Any) -> Any:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if value is None:
        return None
    if kind in (typing.Union, types.UnionType):
        others = [part for part in parts if part is not types.NoneType]
        return restore(value, others[0] if len(others) == 1 else Any)
    if kind is Any or not isinstance(kind, type):
        return _plain(value)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if isinstance(value, dict):
        return _restore_object(value, kind, parts)
    if isinstance(value, list):
        return _restore_array(value, kind, parts)
    if kind is bytes:
        return base64.b64decode(value, validate=True)
    if issubclass(kind, _MOMENTS):
        return kind.fromisoformat(value)
    if issubclass(kind, Decimal):
        return kind(value)
    if issubclass(kind, enum.Enum | pathlib.PurePath) or kind is float:
        return kind(_plain(value))
    if kind is uuid.UUID:
        return uuid.UUID(str(value))
    return _plain(value)


def _restore_object(value: Json, kind: type, parts: tuple[Any, ...]) -> Any:
    if dataclasses.is_dataclass(kind) or typing.is_typeddict(kind):
        hints = typing.get_type_hints(kind)
        members = {name: restore(item, hints.get(name, Any)) for name, item in value.items()}
        if dataclasses.is_dataclass(kind):
            return kind(**{f.name: members[f.name] for f in dataclasses.fields(kind) if f.init})
        return members
    if len(parts) == 2:
        return {
            int(key) if parts[0] is int else restore(key, parts[0]): restore(item, parts[1])
            for key, item in value.items()
        }
    return _plain(value)


def _restore_array(value: list[Any], kind: Any, parts: tuple[Any, ...]) -> Any:
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        hints = typing.get_type_hints(kind)
        names = typing.cast(Any, kind)._fields
        return kind(*(restore(v, hints.get(n, Any)) for n, v in zip(names, value, strict=True)))
    if kind is tuple and parts and parts[-1] is not ...:
        return tuple(restore(item, part) for item, part in zip(value, parts, strict=True))
    items = [restore(item, parts[0] if parts else Any) for item in value]
    return kind(items) if kind in (tuple, set, frozenset) else items
