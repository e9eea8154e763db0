"""An OpenAI Agents SDK agent, which is guarded by way of one that hands off to it."""

import asyncio
import pathlib

import agents
import openai
import shop
from agents.mcp import MCPServerStreamableHttp

import setback.openai_agents

# Its own exporter would send to OpenAI.
agents.set_trace_processors([])
if shop.start_tracing():
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    from opentelemetry.instrumentation.genai.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument()
    OpenAIInstrumentor().instrument()
else:
    agents.set_tracing_disabled(True)
client = openai.AsyncOpenAI(base_url=shop.MODEL_URL, api_key="none", max_retries=0)
model = agents.OpenAIChatCompletionsModel("small", client)
saved, loop = pathlib.Path("state.json"), asyncio.Runner()
if shop.VARIANT == "mcp":
    server = MCPServerStreamableHttp({"url": shop.SHOP_URL + "/mcp"})
    loop.run(server.connect())
    agent = agents.Agent("desk", model=model, mcp_servers=[server])
else:
    agent = agents.Agent("desk", model=model, tools=[agents.function_tool(f) for f in shop.TOOLS])
if shop.VARIANT == "delegating":
    agent = agents.Agent("boss", model=model, tools=[agent.as_tool("desk", "Does the work.")])
setback.openai_agents.guard(agents.Agent("door", handoffs=[agents.handoff(agent)]), uses=shop.USES)


async def run(request):
    try:
        result = await agents.Runner.run(agent, request)
    except agents.OutputGuardrailTripwireTriggered as tripped:
        raise tripped.guardrail_result.output.output_info from None
    if not result.interruptions:
        return result.final_output
    saved.write_text(result.to_state().to_string())
    return None


async def resume():
    state = await agents.RunState.from_string(agent, saved.read_text())
    for held in state.get_interruptions():
        state.approve(held)
    return await run(state)


shop.main(lambda: loop.run(run(shop.PROMPT)), lambda: loop.run(resume()))
