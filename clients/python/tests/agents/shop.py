"""What the frameworks' agents share: their tools, their tracing, and the way that they are run."""

import json
import os
import sys
import urllib.request

import setback

MODEL_URL, SHOP_URL = os.environ["MODEL_URL"], os.environ["SHOP_URL"]
PROMPT = "Look after order A1."
VARIANT = os.environ.get("VARIANT", "")


def post(tool, **arguments):
    with urllib.request.urlopen(f"{SHOP_URL}/{tool}", json.dumps(arguments).encode()) as reply:
        return json.load(reply)


def get_order(order: str) -> dict:
    """Looks an order up."""
    return post("get_order", order=order)


def refund(order: str, amount: int) -> dict:
    """Refunds an order."""
    return post("refund", order=order, amount=amount)


def get_refund(order: str) -> dict:
    """Says whether an order has been refunded."""
    return post("get_refund", order=order)


def send_mail(to: str) -> dict:
    """Sends a notice."""
    return post("send_mail", to=to)


def checkout() -> dict:
    """Closes the basket."""
    return post("checkout")


def get_live_rate(currency: str) -> dict:
    """Gives an exchange rate."""
    return post("get_live_rate", currency=currency)


def get_saved_rate(currency: str) -> dict:
    return post("get_saved_rate", currency=currency)


TOOLS = [get_order, refund, get_refund, send_mail, checkout, get_live_rate]
USES = [get_saved_rate]


def start_tracing():
    """Returns whether spans are exported, as the SDK's own variables say where and how."""
    if "OTEL_EXPORTER_OTLP_ENDPOINT" not in os.environ:
        return False
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return True


def main(start, resume):
    """Each returns the answer, or None if it waits. A line of input resumes it in this process."""
    try:
        answer = {"start": start, "resume": resume}[sys.argv[1]]()
        while answer is None:
            print("waiting", flush=True)
            if not sys.stdin.readline():
                return
            answer = resume()
        print(answer)
    except setback.Failed as failed:
        print("barred:", failed.tool)
