import pytest

from flowpen.compat.warm_up import SAMPLE_NODE
from flowpen.flow import VARIABLES, Edge, Flow, Graph, Node, Ref, Template
from flowpen.host import ChatMessage
from tests.engine.compat.nodes import HEAD, custom, result_of, run, source
from tests.support import flows
from tests.support.flows import ScriptedHost


async def test_inputs_are_attributes_converted_to_their_types():
    inputs = ["IntInput(name='n')", "BoolInput(name='flag')", "MessageInput(name='note')"]
    body = "def out(self): return [self.n + 1, self.flag, self.note.text, self.undeclared]"

    result = await result_of(body, inputs, n="41", flag="no", note="hi", undeclared=1)

    assert result == [42, False, "hi", 1]


async def test_an_input_without_a_value_has_its_default_or_none():
    inputs = ["IntInput(name='zero', value=0)", "IntInput(name='n')", "DataInput(name='data')"]

    assert await result_of("def out(self): return [self.zero, self.n, self.data]", inputs) == [
        0,
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("IntInput(name='x')", "many", "the input 'x' takes a number, not 'many'"),
        ("DictInput(name='x')", "[1]", "the input 'x' takes a JSON object, not list"),
        ("TabInput(name='x', options=['a'])", "b", "the input 'x' takes one of ['a'], not 'b'"),
    ],
)
async def test_a_value_that_does_not_fit_names_the_input(field, value, cause):
    host = await run(custom("a", source("def out(self): pass", [field]), x=value))

    assert host.error.node == "a"
    assert cause in host.error.message


async def test_an_input_that_the_component_would_hide_is_refused():
    host = await run(custom("a", source("def out(self): return self.status"), status="open"))

    assert "an input cannot be called 'status'" in host.error.message


async def test_set_up_comes_first_and_outputs_follow_the_order_of_the_class():
    code = source("""
        def __init__(self, **options):
            super().__init__(**options)
            self.steps = ["init"]
        def _pre_run_setup(self):
            self.steps.append(self.word)
        def first(self):
            self.steps.append("first")
        async def second(self):
            return self.steps
        def unused(self):
            raise ValueError
    """)

    host = await run(custom("a", code, {"second": "second", "first": "first"}, word="set-up"))

    assert host.outputs["a.second"] == ["init", "set-up", "first"]


async def test_a_plain_method_may_run_an_event_loop_of_its_own():
    body = """
        def out(self):
            import asyncio
            return asyncio.run(asyncio.sleep(0, "done"))
    """
    assert await result_of(body) == "done"


async def test_plain_methods_that_wait_do_not_hold_each_other_up():
    head = f"{HEAD}import threading\n"
    maker = custom("a", source("def out(self): return threading.Barrier(2)", head=head))
    waiter = source("def out(self): return self.barrier.wait(30) >= 0")
    barrier = Ref("a", "out")

    host = await run(maker, *(custom(name, waiter, barrier=barrier) for name in "bc"))

    assert host.outputs["b.out"] is host.outputs["c.out"] is True


async def test_a_saved_output_may_name_a_method_that_the_class_does_not_list():
    code = source("def _extra(self): return 1")

    assert (await run(custom("a", code, {"more": "_extra"}))).outputs == {"a.more": 1}
    assert "no method 'gone'" in (await run(custom("a", code, {"more": "gone"}))).error.message


async def test_a_stopped_output_skips_what_follows_it():
    router = source("""
        def yes(self):
            self.stop("yes")
            self.stop("no")
            return "y"
        def no(self):
            self.start("yes")
            return "n"
    """)
    echo = source("def out(self): return self.x")

    host = await run(
        custom("router", router),
        custom("taken", echo, x=Ref("router", "yes")),
        custom("other", echo, x=Ref("router", "no")),
    )

    assert host.outputs == {"router.yes": "y", "taken.out": "y"}
    assert host.statuses["other"] == "skipped"


async def test_nodes_share_the_context_and_know_their_run():
    first = source("def out(self): self.update_ctx({'seen': self._id})")
    second = source("def out(self): return [self.ctx, self.graph.session_id, self.flow_id]")

    host = await run(custom("a", first), custom("b", second, after=Ref("a", "out")))

    assert host.outputs["b.out"] == [{"seen": "a"}, "session-1", "flow-1"]


async def test_logs_reach_the_run_without_the_secrets():
    body = """
        async def out(self):
            from loguru import logger as other
            self.log(f"key {self.key}", name="Step")
            logger.debug("dropped")
            await logger.awarning("%s of %s", 1, 2)
            other.bind(job=1).info("{} left", 3)
    """
    node = custom("a", source(body, ["SecretStrInput(name='key')"]), key=Ref(VARIABLES, "KEY"))

    host = await run(node, variables={"KEY": "s3cret"})

    assert host.logs == ["Step: key **********", "WARNING: 1 of 2", "INFO: 3 left"]


async def test_a_message_sent_twice_is_stored_once_as_it_ended():
    body = """
        async def out(self):
            message = await self.send_message(Message(text="working"))
            message.text = "done"
            return await self.send_message(message)
    """
    host = await run(custom("a", source(body)))

    assert host.stored == [ChatMessage("done", "Machine", "AI", "session-1")]


async def test_a_plain_method_reads_the_history_with_what_it_stored():
    body = """
        def out(self):
            from lfx.memory import get_messages, store_message
            store_message(Message(text="c", sender="User", sender_name="U", session_id="session-1"))
            return [get_messages(limit=2), get_messages(order="ASC", limit=2)]
    """
    earlier = [ChatMessage(text, "User", "U", "session-1") for text in "ab"]

    host = await run(custom("a", source(body)), host=ScriptedHost(history=earlier))

    assert host.outputs["a.out"] == [["c", "b"], ["a", "b"]]


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_message_of_an_iterator_is_streamed_piece_by_piece(kind):
    body = f"""
        {kind} _words(self):
            yield "one "
            yield "two"
        def out(self):
            return Message(text=self._words())
    """
    reply = Node("say", "reply", inputs={"text": Template((Ref("a", "out"),))})
    graph = Graph((custom("a", source(body)), reply), (Edge("a", "say"),))

    host = await flows.run(Flow(graph))

    assert host.tokens == ["one ", "two"]


async def test_the_sample_that_forks_rehearse_runs():
    nodes = Node("say", "reply", {"text": "warm"}), SAMPLE_NODE
    graph = Graph(nodes, (Edge("say", "sample"),), {"shouted": Ref("sample", "message")})
    assert (await flows.run(Flow(graph))).outputs == {"shouted": "WARM!"}


async def test_the_style_from_before_1_0_gets_its_inputs_as_arguments():
    code = """
        from langflow import CustomComponent
        from langflow.schema import Record

        class Old(CustomComponent):
            def build(self, word: str) -> Record:
                return Record(text=word * 2)
    """
    host = await run(custom("a", code, {"record": None}, word="ab"))

    assert host.outputs == {"a.record": {"text": "abab"}}


async def test_a_copy_of_a_component_has_inputs_of_its_own():
    body = """
        def out(self):
            twin = copy.deepcopy(self).set(word="new")
            twin.items.append(2)
            twin.log("from the twin")
            return [self.word, self.items, twin.word, twin.items]
    """
    host = await run(custom("a", source(body), word="old", items=[1]))

    assert host.outputs["a.out"] == ["old", [1], "new", [1, 2]]
    assert host.logs == ["from the twin"]


async def test_the_example_in_the_manual_runs(pytestconfig):
    page = (pytestconfig.rootpath / "docs/custom-components.md").read_text()
    code = page.split("```python\n")[1].split("```")[0]

    short = await run(custom("a", code, text="one two"))
    long = await run(custom("a", code, text="one two", limit=1))

    assert short.outputs == {"a.counts": {"words": 2}}
    assert long.outputs["a.warning"] == "That is too long."
