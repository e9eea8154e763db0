"""The agent of clients/conformance/dialogues.txt."""

import asyncio
import dataclasses
import json
import logging
import sys
import time
import urllib.error

import setback

TOOLS = ["get_refund", "get_saved_rate", "unbook"]
latest = {}


def tell(event, value):
    print(event, json.dumps(value, default=shown), flush=True)


def obey():
    """Carries out orders until one ends the function that is being called."""
    for line in sys.stdin:
        order, _, text = line.strip().partition(" ")
        given = json.loads(text or "null")
        if order in ENDINGS:
            return ENDINGS[order](given)
        try:
            ORDERS[order](given)
        except KeyboardInterrupt:
            tell("left", {})
        except (setback.SetbackError, ValueError) as error:
            latest["error"] = error
            tell(*describe(error))
    sys.exit()


def describe(error):
    match error:
        case setback.Stopped():
            more = {"for_model": error.for_model(), "cause": str(error.__cause__)}
            return type(error).__name__.lower(), error.to_dict() | more
        case setback.ResultLost():
            return "lost", {"evidence": error.evidence}
    return "refused" if isinstance(error, setback.RequestError) else "mistake", str(error)


def scripted(name, hangs=0):
    def function(pool=None, **args):
        attempt = setback.attempt()
        if attempt.number <= hangs:
            time.sleep(60)
        args |= {"pool": pool} if pool else {}
        facts = {"key": attempt.key, "number": attempt.number, "answer": attempt.answer}
        tell("attempt", {"tool": name, "args": args} | facts)
        return obey()

    function.__name__ = name
    return function


def call(given):
    options = given.get("options", {})
    function = scripted(given["tool"], options.pop("hangs", 0))
    if options.get("on_wait"):
        options["on_wait"] = setback.Waiting.wait
    if stand_in := options.get("on_lost"):
        options["on_lost"] = lambda _: stand_in
    options["exclude"] = ["pool"]
    guarded = setback.tool(uses=map(scripted, TOOLS), **options)(function)
    tell("result", guarded(**given.get("args", {})))


def wait(given):
    decision = latest["error"].wait(given["timeout_ms"] / 1000 if given else None)
    tell("decision", decision and dataclasses.asdict(decision))


def charge(given):
    setback.attempt().add_cost(given["usd"])
    setback.attempt().add_tokens(given["input"], given["output"])
    tell("result", None)


def ask(given):
    def send(**request):
        tell("send", request | {"text": json.dumps(request)})
        return obey()

    def validate(reply):
        tell("validate", reply.text)
        return obey()

    schema = given.pop("schema", None)
    request = given | {"messages": [{"role": "user", "content": "Add up."}]}
    reply = setback.ask(send, request, api="openai-chat", validate=validate, schema=schema)
    decisions = " ".join(one.decision for one in reply.degraded)
    tell("reply", dataclasses.asdict(reply) | {"decisions": decisions})


def say(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 1}}


def fail(kind):
    if isinstance(kind, int):
        raise urllib.error.HTTPError("", kind, "refused", {}, None)
    kinds = {"timeout": TimeoutError("too slow"), "bug": KeyError("no such key")}
    raise kinds.get(kind) or latest["error"]


def refuse(given):
    delay = given.pop("retry_after_ms", 0) / 1000
    raise setback.ToolError(given.pop("message"), retry_after=delay, **given)


def leave(_):
    raise KeyboardInterrupt


def post(given):
    """Sends a payment with a library's own defaults."""
    response = LIBRARIES[given["library"]](given["url"])
    if not given.get("returns") and hasattr(response, "raise_for_status"):
        response.raise_for_status()
    return response


def with_requests(url):
    import requests

    return requests.post(url, json={})


def with_httpx(url):
    import httpx

    return httpx.post(url, json={}, follow_redirects=True)


def with_aiohttp(url):
    import aiohttp

    async def send():
        async with aiohttp.ClientSession() as session, session.post(url, json={}) as response:
            return response

    return asyncio.run(send())


def with_stripe(url):
    import stripe

    client = stripe.StripeClient("sk_test_none", base_addresses={"api": url})
    return client.v1.refunds.create({"charge": "ch_1"}).id


def shown(value):
    """A response is shown as its status."""
    return getattr(value, "status_code", None) or getattr(value, "status", None) or str(value)


LIBRARIES = {
    "requests": with_requests,
    "httpx": with_httpx,
    "aiohttp": with_aiohttp,
    "stripe": with_stripe,
}
ORDERS = {
    "call": call,
    "wait": wait,
    "charge": charge,
    "ask": ask,
    "answer": lambda given: tell("result", latest["run"].answer(**given)),
    "clean_up": lambda _: tell("result", setback.clean_up(*map(scripted, TOOLS))),
}
ENDINGS = {
    "return": lambda value: value,
    "finish": lambda _: None,
    "say": say,
    "raise": fail,
    "refuse": refuse,
    "leave": leave,
    "post": post,
}

logging.disable()
try:
    with setback.run("task") as latest["run"]:
        obey()
except KeyError:
    pass
degraded = [dataclasses.asdict(one) for one in latest["run"].degraded]
tell("report", latest["run"].report | {"degraded": degraded})
obey()
