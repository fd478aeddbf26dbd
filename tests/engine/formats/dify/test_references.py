from hypothesis import given
from hypothesis import strategies as st

from bench.dify_apps import DifyApp
from tests.support.dify import run

# No run of these is a reference, for want of a dot.
NOISE = st.lists(st.sampled_from([*'{}#a0é\\"\n', "{{#", "#}}", "{{ a }}", "{%"])).map("".join)
REFERENCES = {"{{#sys.query#}}": "{{#start.x#}}", "{{#start.x#}}": "y", "{{#no.b.0#}}": ""}


@given(st.lists(st.tuples(NOISE, st.sampled_from(list(REFERENCES))), max_size=4), NOISE)
async def test_references_are_filled_in_once_and_all_round_them_stays(pairs, end):
    template = "".join(noise + reference for noise, reference in pairs) + end
    app = DifyApp("advanced-chat", x="text-input").answer("say", f"<{template}>")

    host = await run(app, "{{#start.x#}}", x="y")

    assert host.text == f"<{''.join(noise + REFERENCES[each] for noise, each in pairs)}{end}>"
