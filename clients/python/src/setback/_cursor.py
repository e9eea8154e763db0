"""Where a step stands, as the server gave it."""

import base64
import dataclasses
import functools
from collections.abc import Mapping

from ._values import Encoded, dumps


@dataclasses.dataclass(frozen=True)
class OpenCursor:
    """One that the step's arguments must end. Most reads never send it, and so never encode them."""

    opening: str
    arguments: Mapping[str, Encoded]

    @functools.cached_property
    def text(self) -> str:
        ending = base64.urlsafe_b64encode(dumps(self.arguments).encode()).rstrip(b"=")
        return f'"{self.opening}{ending.decode()}"'


Cursor = str | OpenCursor
