"""A Pydantic AI agent."""

import pathlib

import shop
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import setback.pydantic_ai

if shop.start_tracing():
    Agent.instrument_all()
agent = Agent(
    OpenAIChatModel("small", provider=OpenAIProvider(base_url=shop.MODEL_URL, api_key="none")),
    tools=shop.TOOLS,
    output_type=[str, DeferredToolRequests],
    capabilities=[setback.pydantic_ai.Guard(uses=shop.USES)],
)
history, held = pathlib.Path("history.json"), pathlib.Path("held.txt")


def conclude(result):
    if not isinstance(result.output, DeferredToolRequests):
        return result.output
    history.write_bytes(result.all_messages_json())
    held.write_text(" ".join(call.tool_call_id for call in result.output.approvals))
    return None


def resume():
    messages = ModelMessagesTypeAdapter.validate_json(history.read_bytes())
    results = DeferredToolResults(approvals=dict.fromkeys(held.read_text().split(), True))
    return conclude(agent.run_sync(message_history=messages, deferred_tool_results=results))


shop.main(lambda: conclude(agent.run_sync(shop.PROMPT)), resume)
