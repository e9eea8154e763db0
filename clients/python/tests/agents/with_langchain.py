"""A LangChain agent or, as the variant "graph", a graph built by hand."""

import asyncio
import os

import shop
from langchain.agents import create_agent
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

import setback.langchain
import setback.langgraph

if shop.start_tracing():
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel")
model = ChatOpenAI(model="small", base_url=shop.MODEL_URL, api_key="none", max_retries=0)
config = {"configurable": {"thread_id": "1"}}


def build(saver):
    if "graph" not in shop.VARIANT:
        guard = setback.langchain.Guard(uses=shop.USES)
        return create_agent(model, shop.TOOLS, middleware=[guard], checkpointer=saver)
    with_tools = model.bind_tools(shop.TOOLS)
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [with_tools.invoke(state["messages"])]})
    graph.add_edge(START, "agent")
    setback.langgraph.add_tools(graph, shop.TOOLS, model="agent", uses=shop.USES)
    return graph.compile(saver)


async def invoke_async(request):
    async with AsyncSqliteSaver.from_conn_string("state.db") as saver:
        return await build(saver).ainvoke(request, config, durability="sync")


def invoke(request):
    if "async" in shop.VARIANT:
        state = asyncio.run(invoke_async(request))
    else:
        with SqliteSaver.from_conn_string("state.db") as saver:
            state = build(saver).invoke(request, config, durability="sync")
    wait_for_all_tracers()
    return None if "__interrupt__" in state else state["messages"][-1].text


shop.main(lambda: invoke({"messages": [("user", shop.PROMPT)]}), lambda: invoke(Command(resume=1)))
