"""Nodes as Python text, for found predicates, messages and debugging."""

from collections.abc import Mapping

from holtzen.ir.domain import BOOLEAN
from holtzen.ir.node import Node
from holtzen.ir.operators import OPERATORS

_NEGATIONS = {"eq": "{} != {}", "lt": "{} >= {}", "le": "{} > {}"}


def describe(node: Node, names: Mapping[Node, str], depth: int = 4) -> str:
    """An expression for `node` over the named nodes. What lies deeper than `depth` is named by its line."""
    if node.op == "const":
        return repr(node.data)
    if node in names:
        return names[node]
    if not depth or node.op not in (*OPERATORS, "pick") or (node.op == "pick" and len(node.args) > 3):
        stem = node.data.name if node.op == "draw" else "value"
        return f"{stem}_at_line_{node.span.line}" if node.span else stem

    def operands(parent: Node, form: str) -> str:
        parts = [(describe(arg, names, depth - 1), arg) for arg in parent.args]
        bare = form.endswith("({})")
        return form.format(*(text if bare or " " not in text else f"({text})" for text, _ in parts))

    if node.op == "pick":
        value = node.args[0].domain.values[1]
        test = (
            "{0}"
            if node.args[0].domain is BOOLEAN
            else "{0} == " + repr(value).replace("{", "{{").replace("}", "}}")
        )
        return operands(node, f"{{2}} if {test} else {{1}}")
    if node.op == "not" and node.args[0].op in _NEGATIONS and node.args[0] not in names:
        return operands(node.args[0], _NEGATIONS[node.args[0].op])
    if node.op in ("lt", "le") and node.args[0].op == "const":
        return operands(node, "{1} > {0}" if node.op == "lt" else "{1} >= {0}")
    return operands(node, OPERATORS[node.op].form)
