"""If-Else and Loop. The layout finds their cycles and bodies."""

from flowpen.flow import Binding, Const, Fields, Items, Node, Ref
from flowpen.formats.langflow.mapping import Listing, builtin
from flowpen.formats.langflow.settings import Settings

_OPERATORS = {
    **{name: name for name in ("equals", "not equals", "contains", "starts with", "ends with")},
    "regex": "matches",
    "less than": "<",
    "less than or equal": "<=",
    "greater than": ">",
    "greater than or equal": ">=",
}
_ROUTES = {"true_result": True, "false_result": False}
_MOST_ROUNDS = 100_000
# The If-Else of Langflow 1.0 has no limit of its own.
_ROUNDS_WITHOUT_LIMIT = 100


@builtin(
    "ConditionalRouterComponent",
    "ConditionalRouter",
    outputs={"true_response": "true", "false_response": "else"},
    role="router",
    listing=Listing(
        "flow_controls",
        "ConditionalRouter",
        "If-Else",
        {
            "true_result": ("true_response", "Message"),
            "false_result": ("false_response", "Message"),
        },
    ),
)
def if_else(node: Settings) -> Node:
    conditions = [_comparison(node)]
    true_at_limit = node.choice("default_route", _ROUTES, "false_result")
    limit = round_limit(node)
    if _has_limit(node) and (node.cycle or limit == 1):
        rounds = Ref(node.cycle, "rounds") if node.cycle else Const(1)
        operator = Const(">=" if true_at_limit else "<")
        conditions.append(Fields({"value": rounds, "operator": operator, "to": Const(limit)}))
    has_one_message = node.lacks("true_case_message")
    case: dict[str, Binding] = {
        "name": Const("true"),
        "when": Items(tuple(conditions)),
        "match": Const("any" if true_at_limit else "all"),
        "gives": _message(node, "message" if has_one_message else "true_case_message"),
    }
    return node.node(
        "router",
        value=node.text("input_text"),
        cases=Items((Fields(case),)),
        otherwise=_message(node, "message" if has_one_message else "false_case_message"),
        fill_empty=node.says("else self.input_text") or not node.lacks("_resolve_case_message"),
    )


def round_limit(router: Settings) -> int:
    if not _has_limit(router):
        return _ROUNDS_WITHOUT_LIMIT
    limit = router.constant("max_iterations", 10)
    if not isinstance(limit, int):
        router.refuse("max_iterations", "must be a whole number", code="invalid_field")
        return _ROUNDS_WITHOUT_LIMIT
    return min(max(limit, 1), _MOST_ROUNDS)


def _has_limit(router: Settings) -> bool:
    return not router.lacks("max_iterations")


def _comparison(node: Settings) -> Binding:
    operator = node.choice("operator", _OPERATORS, "equals")
    # The default changed in the release that gave each case its own message.
    minds_case = node.constant("case_sensitive", not node.lacks("true_case_message"))
    return Fields(
        {
            "operator": Const(operator),
            "to": node.text("match_text"),
            "case_sensitive": Const(bool(minds_case) or operator == "matches"),
            "lenient": Const(True),
        }
    )


def _message(node: Settings, name: str) -> Binding:
    return node.value(name) or Const("")


@builtin(
    "LoopComponent",
    "Loop",
    outputs={"item_output": "item", "done_output": "done"},
    role="loop",
    listing=Listing(
        "flow_controls",
        "LoopComponent",
        "Loop",
        {"item": ("item_output", "JSON"), "done": ("done_output", "Table")},
    ),
)
def loop(node: Settings) -> Node:
    done = "records" if node.lacks("DataFrame") else "table"
    return node.node("map", items=node.required("data"), as_records=True, collect={"done": done})
