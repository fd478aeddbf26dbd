"""The interpreter, and the calculator and clock, which an Agent can also have as its own tools."""

from typing import Any, NamedTuple

from flowpen.flow import ARGUMENTS, RUN_CODE, Fields, Node, Ref, Template
from flowpen.formats.langflow.mapping import Listing, ToolOutput, builtin
from flowpen.formats.langflow.settings import Settings
from flowpen.formats.langflow.tool_schema import parameters
from flowpen.tools.spec import Offer, ToolMode, ToolSpec

_ARITHMETIC = "Works out an arithmetic expression, such as (2 + 3) * 4."


class OwnTool(NamedTuple):
    name: str
    description: str
    component: str
    params: dict[str, Any]
    field: str
    """The one that a model fills."""
    about: dict[str, Any]
    output: str

    def node_for(self, agent_id: str) -> Node:
        required = [] if "default" in self.about else [self.field]
        schema = parameters({self.field: {"type": "string", **self.about}}, required)
        mode = ToolMode((Offer(ToolSpec(self.name, self.description, schema), self.output),))
        inputs = {self.field: Ref(ARGUMENTS, self.field)}
        return Node(
            f"{agent_id}/{self.name}", self.component, self.params, {**inputs}, tool_mode=mode
        )


CALCULATOR = OwnTool(
    "evaluate_expression", _ARITHMETIC, "calculator", {"lenient": True}, "expression", {}, "record"
)
CLOCK = OwnTool(
    "get_current_date",
    "Gives the date and time now.",
    "current_time",
    {},
    "timezone",
    {"description": "Such as Europe/Paris.", "default": "UTC"},
    "text",
)


@builtin(
    "CalculatorComponent",
    "Calculator",
    outputs={"evaluate_expression": "record"},
    listing=Listing(
        "utilities",
        "CalculatorComponent",
        "Calculator",
        {"result": ("evaluate_expression", "JSON")},
        fills=("expression",),
    ),
)
def calculator(node: Settings) -> Node:
    return node.node("calculator", expression=node.text("expression"), lenient=True)


calculator_tool = builtin(
    "CalculatorToolComponent",
    "CalculatorTool",
    outputs={"run_model": "record"},
    tool=ToolOutput("calculator", _ARITHMETIC, ("expression",), "record"),
    listing=Listing(
        "tools",
        "CalculatorTool",
        "Calculator",
        {"api_run_model": ("run_model", "JSON"), "api_build_tool": ("build_tool", "Tool")},
    ),
)(calculator.lower)


@builtin(
    "CurrentDateComponent",
    "CurrentDate",
    outputs={"get_current_date": "text"},
    listing=Listing(
        "utilities",
        "CurrentDate",
        "Current Date",
        {"current_date": ("get_current_date", "Message")},
        fills=("timezone",),
    ),
)
def current_date(node: Settings) -> Node:
    zone = node.text_or("timezone", "UTC")
    clock = node.step("clock", "current_time", timezone=zone)
    text = Template(("Current date and time in ", zone, ": ", Ref(clock.id, "text")))
    return node.group([clock], {"text": text})


@builtin(
    "PythonREPLComponent",
    outputs={"run_python_repl": "record"},
    code_fields=("python_code", "global_imports"),
    listing=Listing(
        "utilities",
        "PythonREPLComponent",
        "Python Interpreter",
        {"results": ("run_python_repl", "JSON")},
        {"python_code": {"required": True}},
        fills=("python_code",),
    ),
)
def python_interpreter(node: Settings) -> Node:
    modules = str(node.constant("global_imports", "math")).replace(",", " ").split()
    imports = f"import {', '.join(modules)}\n" if modules else ""
    run = node.step("run", RUN_CODE, code=Template((imports, node.text("python_code"))))
    return node.group([run], {"record": Fields({"result": Ref(run.id, "text")})})


python_tool = builtin(
    "PythonREPLToolComponent",
    "PythonREPLTool",
    outputs={"run_model": "record"},
    ignores=("name", "description"),  # Only its tool has those.
    code_fields=python_interpreter.code_fields,
    tool=ToolOutput("python_repl", "Runs Python.", ("python_code",), "record", is_named=True),
)(python_interpreter.lower)
