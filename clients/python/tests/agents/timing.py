"""Prints the median times of a bare request, a read, a read by a model and a write, taken in turn."""

import asyncio
import functools
import http.client
import json
import statistics
import sys
import time

import aiohttp

import setback

TOOLS = [{"name": "get_order"}, {"name": "get_order", "by_model": True}, {"name": "unbook"}]
address, variant, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
with open("values.json") as file:
    arguments, result = json.load(file)
connection = http.client.HTTPConnection(address)


def request(**given):
    connection.request("POST", "/", json.dumps([given, result]).encode())
    return json.loads(connection.getresponse().read())


async def request_async(session, **given):
    async with session.post(
        f"http://{address}", data=json.dumps([given, result]).encode()
    ) as reply:
        return json.loads(await reply.read())


def function(**_):
    return result


async def coroutine(**_):
    return result


async def main():
    async with aiohttp.ClientSession() as session:
        if variant == "async":
            await measure(functools.partial(request_async, session), coroutine)
        else:
            await measure(request, function)


async def measure(bare, tool):
    calls = [bare, *(setback.tool(**options)(tool) for options in TOOLS)]
    times = [[] for _ in calls]
    # Each takes a short turn, so that all meet the same machine and none meets only the last one's wake.
    for first in range(0, rounds, 10):
        for call, taken in zip(calls, times, strict=True):
            for number in range(first, first + 10):
                start = time.perf_counter()
                if asyncio.iscoroutine(value := call(number=number, **arguments)):
                    await value
                taken.append(time.perf_counter() - start)
    print(*map(statistics.median, times))


with setback.run("timed"):
    asyncio.run(main())
