"""Refunds an order, and says how that ended. The order's name chooses what the payment provider does."""

import os
import sys
from pathlib import Path

import setback

order, payments = sys.argv[1], Path(sys.argv[2])
calls = 0


@setback.tool(step="refund-{order_id}", on_wait=setback.Waiting.wait)
def issue_refund(order_id: str, amount: int) -> dict[str, str]:
    global calls
    calls += 1
    card = setback.attempt().answer
    if order_id == "answered" and not card:
        raise setback.ToolError("Which card is to be refunded?", error_class="missing_information")
    if order_id == "never-arrived" and calls == 1:
        raise TimeoutError("timed out")
    with payments.open("a") as log:
        log.write(order_id + "\n")
    if order_id == "reply-lost":
        raise TimeoutError("timed out")
    if order_id == "crashed":
        os._exit(0)
    return {"paid_to": card or "the usual card"}


try:
    with setback.run(order):
        print("paid to", issue_refund(order, 900 if order in ("approved", "denied", "expired") else 20)["paid_to"])
except setback.Failed as stop:
    print("failed:", stop.error_class, stop.effect)
