"""Makes the simulation's calls through the Python client. Each life is a process of its own."""

import contextlib
import contextvars
import http.client
import io
import json
import logging
import os
import time
import urllib.error
import urllib.request

import setback

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(route, body):
    with opener.open(f"{os.environ['SETBACK_URL']}/{route}", json.dumps(body).encode()) as reply:
        return json.load(reply)


def request(tool, **arguments):
    """Returns or raises what urllib, or a function that reads its reply, would have."""
    # This request only stands for the tool's, so the client must not see it leave.
    fate = contextvars.Context().run(ask, f"tools/{tool}", arguments)
    text = fate.get("Text", "")
    match fate:
        case {"Late": True}:
            raise TimeoutError("timed out")
        case {"Reply": "connection dropped"}:
            raise http.client.RemoteDisconnected("Remote end closed connection without response")
        case {"Reply": "connection refused"}:
            raise urllib.error.URLError(ConnectionRefusedError())
        case {"Reply": "declared refusal"}:
            raise setback.ToolError("busy", error_class="rate_limited")
        case {"Status": status}:
            body = io.BufferedReader(io.BytesIO(text.encode()))
            raise urllib.error.HTTPError("", status, text, {}, body)
        case {"Reply": "error"}:
            raise setback.ToolError(text) if len(text) % 2 else RuntimeError(text)
    return json.loads(text)


# Unless a lost result is accepted like this, the next equal write counts as its repeat.
write = setback.tool(on_lost=str)


@setback.tool
def get_payment(order):
    return request("get_payment", order=order)


@write
def pay(order, line, amount, memo, signature, key=""):
    return request("pay", order=order, key=key)


@write
def pay_by_post(order, line, amount, memo, signature, key=""):
    return request("pay_by_post", order=order, key=key)


def call(tool, step, arguments):
    try:
        with setback.step(step) if step else contextlib.nullcontext():
            return {"Done": True, "Text": json.dumps(globals()[tool](**arguments))}
    except setback.Stopped as stopped:
        return {"Failure": stopped.to_dict()}
    except setback.SetbackError as error:
        return {"Text": str(error)}


def live(run):
    with setback.run(run):
        answer = {}
        while order := ask("next", answer):
            answer = call(**order)


logging.disable()
time.sleep = lambda seconds: ask("sleep", round(seconds, 3))
while True:
    start = ask("next", {})
    if os.fork() == 0:
        live(start["run"])
        os._exit(0)
    if os.wait()[1] != 0:
        raise SystemExit("a life failed")
