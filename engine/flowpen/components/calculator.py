import ast
import operator
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.errors import RunError

_OPERATIONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class Calculator(Component):
    """Works out arithmetic: numbers, brackets and `+ - * / // % **`, in floating point."""

    expression: Annotated[str, doc("Such as `(2 + 3) * 4`.", tool=True)]
    lenient: Annotated[bool, doc("A bad expression is an answer, not a failure.")] = False

    outputs: ClassVar = {
        "number": "The result; null for a bad expression.",
        "text": "The result to six decimal places at most, or what is wrong.",
        "record": "That text under `result`, or else under `error` beside the `input`.",
    }
    tool_outputs: ClassVar = ("text",)

    def run(self, context: Context) -> Outputs:
        try:
            number = _evaluate(ast.parse(self.expression.strip(), mode="eval").body)
        except ZeroDivisionError:
            return self._failure("Error: Division by zero")
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            return self._failure(f"Invalid expression: {str(error) or 'it is nested too deeply'}")
        text = f"{number:z.6f}".rstrip("0").rstrip(".")
        return {"number": number, "text": text, "record": {"result": text}}

    def _failure(self, message: str) -> Outputs:
        if not self.lenient:
            raise RunError(message, code="invalid_value")
        record = {"error": message, "input": str(self.expression)}
        return {"number": None, "text": message, "record": record}


def _evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(number) | float(number)):
            # Whole numbers would let a short power take all the time there is.
            return float(number)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATIONS:
            result = _OPERATIONS[type(sign)](_evaluate(operand))
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            result = _OPERATIONS[type(operation)](_evaluate(left), _evaluate(right))
        case _:
            raise ValueError(f"'{ast.unparse(node)[:100]}' is not arithmetic")
    if not isinstance(result, float):
        raise ValueError("the result is not a real number")
    return result
