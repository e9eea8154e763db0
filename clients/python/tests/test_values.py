import dataclasses
import datetime
import enum
import pathlib
import random
import unittest
import uuid
from decimal import Decimal
from typing import Any, NamedTuple, TypedDict

from setback._values import Encoded, dumps, dumps_message, dumps_result, loads, restore

from .harness import need


class Colour(enum.Enum):
    RED = "red"


class Point(NamedTuple):
    x: Decimal
    y: float


class Totals(TypedDict):
    net: Decimal


@dataclasses.dataclass
class Receipt:
    id: uuid.UUID
    at: datetime.datetime
    colour: Colour | None
    lines: list[Point]
    by_year: dict[int, Totals]
    tags: frozenset[str]
    pair: tuple[bytes, pathlib.PurePosixPath]


class Values(unittest.TestCase):
    def test_numbers_keep_their_digits(self) -> None:
        numbers = [2**70 + 1, Decimal("0.10000000000000000000000000001"), Decimal("5.50"), 0.1]
        text = "[1180591620717411303425,0.10000000000000000000000000001,5.50,0.1]"
        self.assertEqual(dumps(numbers), text)
        self.assertEqual(dumps(loads(text)), text)

    def test_a_result_comes_back_as_its_annotation_says(self) -> None:
        receipt = Receipt(
            uuid.UUID(int=7),
            datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC),
            Colour.RED,
            [Point(Decimal("1.10"), 0.25)],
            {2026: {"net": Decimal("9.90")}},
            frozenset("ba"),
            (b"\xff", pathlib.PurePosixPath("/a")),
        )
        self.assertEqual(restore(loads(dumps(receipt)), Receipt), receipt)

    def test_a_pydantic_model_comes_back(self) -> None:
        class Refund(need("pydantic").BaseModel):
            amount: Decimal

        refund = Refund(amount=Decimal("0.10000000000000000001"))
        self.assertEqual(restore(loads(dumps([refund])), list[Refund]), [refund])

    def test_what_does_not_fit_its_annotation_stays_plain(self) -> None:
        self.assertEqual(restore(loads('{"paid":1.5}'), Receipt), {"paid": 1.5})
        self.assertEqual(restore("by hand", uuid.UUID), "by hand")

    def test_plain_json_survives(self) -> None:
        rng = random.Random(1)

        def value(depth: int) -> Any:
            text = "".join(rng.choices('a"\\\n\0é😀\udc80', k=3))
            leaves = [None, True, rng.getrandbits(90), rng.random() * 10 ** rng.randint(-30, 30)]
            if depth == 0:
                return rng.choice([*leaves, text])
            return rng.choice([[value(depth - 1), value(0)], {text: value(depth - 1)}])

        for _ in range(300):
            self.assertEqual(restore(loads(dumps(original := value(3)))), original)
            message = {"a": Encoded(dumps(original)), "none": None, "b": [original, Encoded("1")]}
            want = dumps({"a": original, "b": [original, 1]})
            self.assertEqual(
                (dumps_message(message), dumps_result(original)), (want, dumps(original))
            )

    def test_values_that_would_be_confused_are_refused(self) -> None:
        cycle: list[Any] = []
        cycle.append(cycle)
        for value in (object(), cycle, {1: "a", "1": "b"}, iter([1])):
            with self.subTest(type(value)), self.assertRaises(TypeError):
                dumps(value)
