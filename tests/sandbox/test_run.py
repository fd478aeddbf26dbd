"""Notices and calls between a flow in a sandbox and the worker's host."""

import asyncio
import textwrap

from flowpen.errors import RunError
from flowpen.events import Log, NodeFinished
from flowpen.host import ChatMessage
from flowpen_sandbox.limits import Limits
from tests.sandbox.harness import until
from tests.support.flows import ScriptedHost, flow

CHAT = flow("""
    nodes:
      ask: {use: chat_input}
      answer: {use: model, with: {prompt: "{{ ask.message }}"}}
      say: {use: reply, with: {text: "{{ answer.text }}"}}
""")


def with_host(body):
    """Code whose body can use `host` and `ask(text)`, which calls the model."""
    return textwrap.dedent("""
        import asyncio
        from flowpen.component import current_context
        from flowpen.events import Token
        from flowpen.host import *
        from flowpen.llm import *
        async def main():
            host = current_context.get().host
            async def ask(text):
                request = ChatRequest(ModelChoice(), [Turn("user", text)])
                return (await host.call(request, lambda _: None))["finish_reason"]
    """) + textwrap.indent(textwrap.dedent(body), "    ")


async def test_words_arrive_while_the_model_still_writes(tenants):
    async def model(request, write):
        write("Hello")
        await until(lambda: host.text == "Hello")
        write(" there")
        return "stop"

    host = ScriptedHost(model)
    await tenants.run(CHAT, "Hi", host=host)
    assert (host.error, host.tokens) == (None, ["Hello", " there"])


async def test_the_hosts_error_keeps_its_code_and_a_bug_shows_nothing(tenants, caplog):
    async def model(request, write):
        if request.messages[-1].content == "bug":
            raise KeyError("a secret")
        raise RunError("no provider serves this model", code="missing_model")

    refused = (await tenants.run(CHAT, "Hi", host=ScriptedHost(model))).error
    assert (refused.code, refused.message) == ("missing_model", "no provider serves this model")
    failed = (await tenants.run(CHAT, "bug", host=ScriptedHost(model))).error
    assert failed.code == "internal_error"
    assert "a secret" not in failed.message
    assert "a secret" in caplog.text


async def test_many_calls_are_in_flight_at_once_and_each_gets_its_own_answer(tenants):
    async def model(request, write):
        await enough.wait() if len(host.requests) < 1000 else enough.set()
        return request.messages[0].content

    enough, host = asyncio.Event(), ScriptedHost(model)
    code = with_host("return await asyncio.gather(*(ask(str(n)) for n in range(1500)))")
    assert await tenants.result(code, host=host) == [str(n) for n in range(1500)]


async def test_a_call_is_cancelled_on_the_host_with_its_caller_or_its_run(tenants):
    cancelled = []

    async def model(request, write):
        try:
            await asyncio.Future()
        finally:
            cancelled.append(request.messages[0].content)

    host = ScriptedHost(model)
    code = with_host("""
        first = asyncio.ensure_future(ask("first"))
        await asyncio.sleep(0)
        first.cancel()
        await ask("second")
    """)
    run = asyncio.create_task(tenants.run(code, host=host))
    await until(lambda: cancelled == ["first"] and len(host.requests) == 2)
    run.cancel()
    await asyncio.wait([run])
    assert cancelled == ["first", "second"]


async def test_a_call_reaches_the_host_before_a_later_notice(tenants):
    code = with_host("""
        request = HistoryRequest("s", 9, include_this_run=True)
        host.notify(ChatMessage("before", "User", "", "s"))
        history = asyncio.ensure_future(host.call(request, print))
        await asyncio.sleep(0)
        host.notify(ChatMessage("after", "User", "", "s"))
        return [message["text"] for message in await history]
    """)
    run = await tenants.run(code)
    assert run.outputs["result"] == ["before"]
    assert len(run.of_type(ChatMessage)) == 2


async def test_a_ten_megabyte_message_fits(tenants):
    text = 'a "quoted", [odd] é\n' * 500_000
    echo = flow("""
        nodes:
          ask: {use: chat_input}
          say: {use: reply, with: {text: "{{ ask.message }}"}}
    """)
    assert (await tenants.run(echo, text)).text == text


async def test_the_events_of_a_long_loop_fit_and_a_flood_does_not(tenants):
    code = with_host("""
        from flowpen.events import NodeFinished
        for index in range(20_000):
            host.notify(NodeFinished("step", "succeeded", (index,)))
    """)
    rounds = [event.round for event in (await tenants.run(code)).of_type(NodeFinished)]
    assert rounds[:-1] == [(index,) for index in range(20_000)]
    flood = with_host("while True: host.notify(Token('x'))")
    run = await tenants.run(flood, limits=Limits(max_events=5000))
    assert run.error.code == "output_limit"
    assert len(run.notices) < 6000


async def test_a_run_that_does_not_read_its_answers_is_stopped(tenants):
    async def model(request, write):
        while True:
            write("x" * 100_000)
            await asyncio.sleep(0)

    code = with_host("""
        import time
        call = asyncio.ensure_future(ask("go on"))
        await asyncio.sleep(0)
        print("blocking")
        time.sleep(600)
    """)
    run = await tenants.run(code, host=ScriptedHost(model), limits=Limits(output_mb=2))
    assert run.error.code == "memory_limit"


async def test_prints_become_log_events_up_to_a_bound(tenants):
    run = await tenants.run("""
        import subprocess, sys
        def main():
            print("one", 1)
            print("two", file=sys.stderr)
            subprocess.run("head -c 5000000 /dev/zero", shell=True)
            print("three", end="")
    """)
    assert run.of_type(Log)[0] == Log("one 1", "code")
    assert run.logs == ["one 1", "two", "three"]
    run = await tenants.run("def main():\n for n in range(5000): print(n)")
    assert run.error is None
    assert run.logs[999:] == ["999", "Printed lines after the first 1,000 are dropped."]
