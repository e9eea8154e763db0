"""The frameworks' own ways of steering a call. internal/testing/clients has what all adapters share."""

import asyncio
from typing import Annotated, Any

import setback

from .harness import Case, need


class LangGraph(Case):
    def setUp(self) -> None:
        super().setUp()
        need("langgraph")

    def graph(self, *tools: Any) -> Any:
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph

        from setback.langgraph import tool_node

        builder = StateGraph(MessagesState).add_node("tools", tool_node(tools))
        graph = builder.add_edge(START, "tools").compile(InMemorySaver())
        return graph.with_config(configurable={"thread_id": self.name})

    def asking(self, name: str, **arguments: object) -> Any:
        from langchain_core.messages import AIMessage

        call = {"id": f"call_{len(self.calls)}", "name": name, "args": arguments}
        return {"messages": [("user", "Go."), AIMessage("", tool_calls=[call])]}

    def test_a_tools_own_interrupt_is_resumed(self) -> None:
        from langgraph.types import Command, interrupt

        def consult(question: str) -> str:
            """Asks the user."""
            return interrupt(question)

        graph = self.graph(consult)
        (held,) = graph.invoke(self.asking("consult", question="Which?"))["__interrupt__"]
        answer = graph.invoke(Command(resume="Visa"))["messages"][-1]
        self.assertEqual((held.value, answer.content), ("Which?", "Visa"))

    def test_a_command_keeps_its_update(self) -> None:
        from langchain_core.messages import ToolMessage
        from langchain_core.tools import InjectedToolCallId
        from langgraph.types import Command

        def send_mail(call: Annotated[str, InjectedToolCallId]) -> Command:
            """Sends a notice."""
            return Command(update={"messages": [ToolMessage("sent", tool_call_id=call), "more"]})

        messages = self.graph(send_mail).invoke(self.asking("send_mail"))["messages"]
        self.assertEqual([message.content for message in messages[-2:]], ["sent", "more"])

    def test_a_decorated_tool_is_guarded_once_and_keeps_its_effect(self) -> None:
        @setback.tool(effect="read")
        def tally(order: str) -> int:
            """Counts."""
            self.calls.append(setback.attempt().number)
            if len(self.calls) < 3:
                raise TimeoutError
            return 7

        answer = self.graph(tally).invoke(self.asking("tally", order="A1"))["messages"][-1]
        self.assertEqual((answer.content, self.calls), ("7", [1, 2, 3]))

    def test_each_of_a_threads_turns_is_a_task_and_a_named_run_is_replayed(self) -> None:
        def send_mail(to: str) -> str:
            """Sends a notice."""
            self.calls.append(to)
            return "sent"

        graph = self.graph(send_mail)
        for to in ("ann", "ann"):
            graph.invoke(self.asking("send_mail", to=to))
        for to in ("bob", "bob"):
            with setback.run(self.name):
                answer = graph.invoke(self.asking("send_mail", to=to))["messages"][-1]
        self.assertEqual(self.calls, ["ann", "ann", "bob"])
        self.assertIn("sent\n[setback] This call had already taken effect", answer.content)

    def test_a_decorated_tools_call_id_is_no_argument_but_its_user_is(self) -> None:
        from langchain_core.tools import InjectedToolArg, InjectedToolCallId

        @setback.tool(name="book", by_model=True)
        def book(user: Annotated[str, InjectedToolArg], call: Annotated[str, InjectedToolCallId]):
            self.calls.append((user, call))
            raise TimeoutError

        self.enter()
        for user, call in (("ann", "1"), ("ann", "2"), ("bob", "3")):
            self.assertRaises(setback.Waiting, book, user, call)
        self.assertEqual(self.calls, [("ann", "1"), ("bob", "3")])


class PydanticAI(Case):
    def agent(self, tool: Any, arguments: dict[str, object]) -> Any:
        pydantic_ai = need("pydantic_ai")
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        from setback.pydantic_ai import Guard

        def model(messages: list[Any], _: object) -> ModelResponse:
            if len(messages) == 1:
                return ModelResponse([ToolCallPart(tool.__name__, arguments)])
            return ModelResponse([TextPart(str(messages[-1].parts[0].content))])

        outputs = [str, pydantic_ai.DeferredToolRequests]
        return pydantic_ai.Agent(
            FunctionModel(model), tools=[tool], output_type=outputs, capabilities=[Guard()]
        )

    def test_a_writes_own_approval_leaves_no_doubt(self) -> None:
        pydantic_ai = need("pydantic_ai")

        def send_mail(ctx: pydantic_ai.RunContext[None]) -> str:
            if not ctx.tool_call_approved:
                raise pydantic_ai.ApprovalRequired
            return "sent"

        agent = self.agent(send_mail, {})
        held = asyncio.run(agent.run("Go."))
        approvals = {call.tool_call_id: True for call in held.output.approvals}
        results = pydantic_ai.DeferredToolResults(approvals=approvals)
        resumed = agent.run(message_history=held.all_messages(), deferred_tool_results=results)
        self.assertEqual(asyncio.run(resumed).output, "sent")

    def test_the_contract_sees_the_fields_of_a_single_object(self) -> None:
        class Request(need("pydantic").BaseModel):
            order: str
            amount: int = 900

        def refund(request: Request) -> str:
            return f"paid {request.amount}"

        small = asyncio.run(self.agent(refund, {"order": "A", "amount": "5"}).run("Go."))
        large = asyncio.run(self.agent(refund, {"order": "A"}).run("Go."))
        self.assertEqual((small.output, len(large.output.approvals)), ("paid 5", 1))
