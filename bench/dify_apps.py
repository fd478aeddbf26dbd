"""Writes Dify apps, for the benchmark and the tests. Selectors are written as `node.output`."""

import json

MODEL = {"provider": "langgenius/openai/openai", "name": "gpt-4o-mini", "mode": "chat"}


class DifyApp:
    """A new node follows the one before, unless `after` names `node` or `node:handle`."""

    def __init__(self, mode="workflow", **fields):
        self.mode = mode
        self.nodes, self.edges, self.workflow = [], [], {}
        self._last, self._parents = None, []
        form = [
            {"variable": name, "label": name, **(kind if type(kind) is dict else {"type": kind})}
            for name, kind in fields.items()
        ]
        self.add("start", "start", variables=form)

    def add(self, node_id, kind, after=None, **data):
        node = {"id": node_id, "data": {"type": kind, "title": node_id, **data}}
        if self._parents:
            parent, parent_kind = self._parents[-1]
            node["parentId"] = node["data"][f"{parent_kind}_id"] = parent
        self.nodes.append(node)
        sources = [self._last] if after is None else [after] if type(after) is str else after
        for source in filter(None, sources):
            self.link(source, node_id)
        self._last = node_id
        return self

    def link(self, source, target):
        name, _, handle = source.partition(":")
        self.edges.append({"source": name, "sourceHandle": handle or "source", "target": target})
        return self

    def variables(self, kind, **named):
        """`environment` or `conversation` variables, each as (type, value)."""
        self.workflow[f"{kind}_variables"] = [
            {"name": name, "value_type": value_type, "value": value}
            for name, (value_type, value) in named.items()
        ]
        return self

    def template(self, node_id, template, after=None, **names):
        data = {"template": template, "variables": named(names)}
        return self.add(node_id, "template-transform", after, **data)

    def code(self, node_id, code, outputs, after=None, settings=(), **names):
        data = {"code": code, "code_language": "python3", "variables": named(names)}
        data["outputs"] = {name: {"type": kind, "children": None} for name, kind in outputs.items()}
        return self.add(node_id, "code", after, **data | dict(settings))

    def llm(self, node_id, prompt, after=None, **data):
        messages = [{"role": "user", "text": prompt}] if type(prompt) is str else prompt
        return self.add(
            node_id, "llm", after, **{"model": MODEL, "prompt_template": messages} | data
        )

    def branch(self, node_id, *cases, after=None, joiner="and"):
        """Each case is a list of `condition`s. Their handles are `true`, `case-1` and so on."""
        cases = [
            {
                "case_id": f"case-{at}" if at else "true",
                "logical_operator": joiner,
                "conditions": each,
            }
            for at, each in enumerate(cases)
        ]
        return self.add(node_id, "if-else", after, cases=cases)

    def assign(self, node_id, target, operation, value=None, after=None, source=None):
        item = {"variable_selector": target.split("."), "operation": operation, "value": value}
        item["input_type"] = "variable" if source or value is None else "constant"
        item["value"] = source.split(".") if source else value
        return self.add(node_id, "assigner", after, version="2", items=[item])

    def answer(self, node_id, text, after=None):
        return self.add(node_id, "answer", after, answer=text)

    def end(self, node_id="end", after=None, **outputs):
        return self.add(node_id, "end", after, outputs=named(outputs))

    def iteration(self, node_id, items, output, after=None, **data):
        """The nodes up to `close` lie inside."""
        data |= {"iterator_selector": items.split("."), "output_selector": output.split(".")}
        return self._open(node_id, "iteration", after, data)

    def loop(self, node_id, count, until=(), after=None, **variables):
        data = {"loop_count": count, "break_conditions": list(until), "logical_operator": "and"}
        data["loop_variables"] = [
            {"label": name, "var_type": kind, "value_type": "constant", "value": value}
            for name, (kind, value) in variables.items()
        ]
        return self._open(node_id, "loop", after, data)

    def _open(self, node_id, kind, after, data):
        self.add(node_id, kind, after, start_node_id=f"{node_id}start", **data)
        self._parents.append((node_id, kind))
        return self.add(f"{node_id}start", f"{kind}-start", after=[])

    def close(self):
        self._last, _ = self._parents.pop()
        return self

    def document(self):
        workflow = {"graph": {"nodes": self.nodes, "edges": self.edges}, **self.workflow}
        about = {"name": "An app", "mode": self.mode}
        return {"kind": "app", "version": "0.4.0", "app": about, "workflow": workflow}

    def file(self):
        return json.dumps(self.document()).encode()


def named(selectors):
    return [
        {"variable": name, "value_selector": each.split(".")} for name, each in selectors.items()
    ]


def condition(selector, operator, value=""):
    return {
        "variable_selector": selector.split("."),
        "comparison_operator": operator,
        "value": value,
    }


def template_chain(length):
    """Its answer is the query, and a full stop for each template."""
    app = DifyApp("advanced-chat")
    outputs = ["sys.query", *(f"t{index}.output" for index in range(length))]
    for index, source in enumerate(outputs[:-1]):
        app.template(f"t{index}", f"{{{{ v{index} }}}}.", **{f"v{index}": source})
    return app.answer("answer", f"{{{{#{outputs[-1]}#}}}}")


def doubling(count):
    """Sends each number below `count` through a code node. It answers the query and their sum."""
    numbers = f"def main(): return {{'all': list(range({count}))}}"
    return (
        DifyApp("advanced-chat")
        .code("numbers", numbers, {"all": "array[number]"})
        .iteration("each", "numbers.all", "double.value")
        .code("double", "def main(n): return {'value': 2 * n}", {"value": "number"}, n="each.item")
        .close()
        .template("total", "{{ values|sum }}", values="each.output")
        .answer("answer", "{{#sys.query#}} {{#total.output#}}")
    )
