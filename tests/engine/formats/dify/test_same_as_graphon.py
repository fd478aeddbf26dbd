"""Seeded random apps with no model give the same outputs on Flowpen as on Dify's own engine."""

import itertools
import os
import random

from bench.dify_apps import DifyApp, condition
from tests.support.dify import on_graphon, run

APPS = int(os.environ.get("FLOWPEN_TEST_GRAPHS", 60))
TEXT_TESTS = ["contains", "not contains", "start with", "end with", "is", "is not", "not empty"]
NUMBER_TESTS = ["=", "≠", ">", "<", "≥", "≤"]


class Drawing:
    def __init__(self, seed):
        self.choose = random.Random(seed)
        self.ids = (f"n{number}" for number in itertools.count())
        self.app = DifyApp(word="text-input", count="number", data="json_object")
        self.inputs = {
            "word": self.choose.choice(["", "a", "Ab", "ba b"]),
            "count": self.choose.choice([0, 1, 2, 5]),
            "data": {
                "items": self.choose.choices(["a", "B", "", "ab"], k=self.choose.randrange(4))
            },
        }
        texts, ends = self.graph("start", ["start.word"], ["start.count"], depth=0)
        self.app.end(after=ends, **{f"out_{at}": each for at, each in enumerate(texts)})

    def graph(self, root, texts, numbers, depth):
        """Adds nodes after `root`. Gives all their outputs, and the exits that lead nowhere yet."""
        # By exit, the outputs of the nodes before it, and those of them that are sure to have run.
        seen, sure = {root: list(texts)}, {root: list(texts)}
        unused, outputs = [root], []
        for _ in range(self.choose.randint(2, 4) if depth else self.choose.randint(4, 12)):
            after = {self.choose.choice(unused or list(seen))}
            after |= set(self.choose.sample(list(seen), self.choose.choice([0, 0, 1])))
            after = sorted(after)
            unused = [each for each in unused if each not in after]
            known = list(dict.fromkeys(text for each in after for text in seen[each]))
            certain = [text for text in known if all(text in sure[each] for each in after)]
            exits, given, is_text = self.node(next(self.ids), after, known, certain, numbers, depth)
            for each in exits:
                seen[each], sure[each] = known + given, certain + given * is_text
            unused += exits
            outputs += given
        return outputs, unused

    def node(self, node_id, after, known, certain, numbers, depth):
        choose, app = self.choose, self.app
        kinds = ["template"] * 3 + ["branch"] * 3 + ["join"] * 2 + ["list"]
        match choose.choice(kinds + ["iteration", "loop"] * (depth < 2)):
            case "template":
                names = {name: choose.choice(known) for name in "ab"}
                template = choose.choice(["{{ a }}-{{ b }}", "{{ a|upper }}", "{{ b or 'x' }}", ""])
                app.template(node_id, template, after, **names)
                return [node_id], [f"{node_id}.output"], True
            case "branch":
                cases = [
                    [self.test(certain, numbers) for _ in range(choose.randint(1, 2))]
                    for _ in range(choose.randint(1, 2))
                ]
                app.branch(node_id, *cases, after=after, joiner=choose.choice(["and", "or"]))
                handles = [*["true", "case-1"][: len(cases)], "false"]
                return [f"{node_id}:{each}" for each in handles], [f"{node_id}.result"], False
            case "join":
                picked = [each.split(".") for each in choose.choices(known[::-1][:4], k=3)]
                app.add(node_id, "variable-aggregator", after, variables=picked, output_type="any")
                return [node_id], [f"{node_id}.output"], False
            case "list":
                test = {"comparison_operator": choose.choice(["contains", "is not"]), "value": "a"}
                steps = {
                    "filter_by": {"conditions": [test]},
                    "order_by": {"value": choose.choice(["asc", "desc"])},
                    "limit": {"size": 2},
                }
                steps = {
                    key: each | {"enabled": choose.random() < 0.5} for key, each in steps.items()
                }
                app.add(
                    node_id, "list-operator", after, variable=["start", "data", "items"], **steps
                )
                return [node_id], [f"{node_id}.result", f"{node_id}.last_record"], False
            case "iteration":
                return self.iteration(node_id, after, certain, numbers, depth)
        return self.loop(node_id, after, certain, numbers, depth)

    def iteration(self, node_id, after, certain, numbers, depth):
        flags = {name: self.choose.random() < 0.5 for name in ("is_parallel", "flatten_output")}
        self.app.iteration(node_id, "start.data.items", f"{node_id}.item", after, **flags)
        data = self.app.nodes[-2]["data"]
        inner = [*certain, f"{node_id}.item"], [*numbers, f"{node_id}.index"]
        outputs, _ = self.graph(f"{node_id}start", *inner, depth + 1)
        data["output_selector"] = self.choose.choice(outputs).split(".")
        self.app.close()
        return [node_id], [f"{node_id}.output"], False

    def loop(self, node_id, after, certain, numbers, depth):
        choose, app, turn, notes = self.choose, self.app, f"{node_id}.turn", f"{node_id}.notes"
        until = [condition(turn, "≥", str(choose.randrange(4)))] * choose.randrange(2)
        variables = {"turn": ("number", "0"), "notes": ("array[string]", "[]")}
        app.loop(node_id, choose.randint(1, 3), until, after, **variables)
        app.assign(counter := next(self.ids), turn, "+=", 1)
        outputs, ends = self.graph(counter, certain, [*numbers, turn], depth + 1)
        app.template(note := next(self.ids), "{{ a }}", ends, a=choose.choice(outputs))
        app.assign(next(self.ids), notes, "append", source=f"{note}.output")
        if choose.random() < 0.3:
            app.add(next(self.ids), "loop-end", choose.choice(ends))
        app.close()
        return [node_id], [turn, notes], False

    def test(self, texts, numbers):
        if self.choose.random() < 0.5:
            operator, number = self.choose.choice(NUMBER_TESTS), self.choose.randrange(3)
            return condition(self.choose.choice(numbers), operator, str(number))
        operator, text = self.choose.choice(TEXT_TESTS), self.choose.choice(["a", "A", "b"])
        return condition(self.choose.choice(texts), operator, text)


async def test_random_apps_give_the_same_outputs():
    drawings = [Drawing(seed) for seed in range(APPS)]
    theirs = on_graphon((each.app, each.inputs) for each in drawings)

    for seed, (drawing, expected) in enumerate(zip(drawings, theirs, strict=True)):
        assert "error" not in expected, (seed, expected)
        assert (await run(drawing.app, **drawing.inputs)).outputs == expected["outputs"], seed
