"""Asks a model through OpenAI's own client."""

import asyncio
import json

import openai
import shop

import setback


def check(reply):
    assert reply.text == "42", f"{reply.text} is not the total"


request = {"model": "small", "messages": [{"role": "user", "content": "Add up."}]}
settings = {"base_url": shop.MODEL_URL, "api_key": "none", "max_retries": 0}
options = {"api": "openai-chat", "validate": check}
if shop.VARIANT == "async":
    create = openai.AsyncOpenAI(**settings).chat.completions.create
    reply = asyncio.run(setback.ask_async(create, request, **options))
else:
    reply = setback.ask(openai.OpenAI(**settings).chat.completions.create, request, **options)
print(reply.text, json.dumps(reply.items, separators=(",", ":"), sort_keys=True))
