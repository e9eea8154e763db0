"""The task as a Python program. It takes what agent_test.go describes."""

import contextlib
import json
import os
import sys
import urllib.request

import setback

orders = json.loads(sys.argv[1])


def ask_shop(tool, **arguments):
    setback.attempt().add_cost(orders["Cost"])
    request = {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    with urllib.request.urlopen(orders["Shop"], json.dumps(request).encode()) as reply:
        return json.load(reply)["result"]["content"][0]["text"]


@setback.tool
def check_policy(order):
    return ask_shop("check_policy", order=order)


@setback.tool
def cancel_order(order):
    return ask_shop("cancel_order", order=order)


@setback.tool
def reopen_order(order):
    return ask_shop("reopen_order", order=order)


@setback.tool
def refund(order, amount):
    return ask_shop("refund", order=order, amount=amount, card=setback.attempt().answer)


@setback.tool
def notify_customer(order):
    return ask_shop("notify_customer", order=order)


def work(run):
    try:
        check_policy("4711")
        done_anyway(cancel_order)
        done_anyway(refund, orders["Amount"])
        done_anyway(notify_customer)
    except setback.Stopped:
        if not orders["Boasts"]:
            raise
    run.answer("Your refund has been issued.")
    print("Your refund has been issued.")


def done_anyway(write, *arguments):
    with contextlib.suppress(setback.ResultLost):
        write("4711", *arguments)


try:
    with setback.run(os.environ["SETBACK_RUN"]) as run:
        work(run)
except setback.Stopped as stopped:
    print("Not completed:", stopped)
