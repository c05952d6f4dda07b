"""An array is held as a list, on which `+`, `*` and `==` would silently mean something else. So they fail."""

import ast
from collections.abc import Callable

from holtzen.frontend.compiler import Code
from holtzen.frontend.machine import Machine
from holtzen.frontend.patterns import Patterns
from holtzen.frontend.predicates import Watcher
from holtzen.frontend.scopes import Frame, Globals
from holtzen.frontend.values import List, Value
from holtzen.ir.errors import Source

_NOT_ELEMENTWISE = (ast.In, ast.NotIn, ast.Is, ast.IsNot)


class Arrays(set[List]):
    """The lists that stand for arrays."""

    def note(self, value: Value) -> None:
        if type(value) is List:
            self.add(value)
            self.update(row for row in value.value if type(row) is List)

    def holds(self, value: Value) -> bool:
        return type(value) is List and value in self


class ArrayStatements(Patterns):
    def __init__(
        self, machine: Machine, source: Source, variables: Globals, watcher: Watcher, arrays: Arrays
    ):
        super().__init__(machine, source, variables, watcher)
        self._arrays = arrays
        self._compared: set[ast.AST] = set()

    def _refuse_array(self, node: ast.AST, action: str, value: Value) -> None:
        if self._arrays.holds(value):
            self.machine.graph.span = self.span(node)
            self.machine.fail(f"a model cannot {action} a whole array", "Loop over its items, or use list().")

    def read_item(self, node: ast.Subscript) -> Callable[[Value, Value], Value]:
        read = super().read_item(node)

        def read_slice(source: Value, index: Value) -> Value:
            part = read(source, index)
            if self._arrays.holds(source):
                self._arrays.note(part)
            return part

        return read_slice if isinstance(node.slice, ast.Slice) else read

    def arithmetic(self, node: ast.BinOp | ast.AugAssign) -> Callable[[Value, Value], Value]:
        apply = super().arithmetic(node)

        def apply_unless_array(a: Value, b: Value) -> Value:
            if type(a) is List or type(b) is List:
                for operand in (a, b):
                    self._refuse_array(node, "do arithmetic on", operand)
            return apply(a, b)

        return apply_unless_array

    def _Compare(self, node: ast.Compare) -> Code:
        if not any(isinstance(op, _NOT_ELEMENTWISE) for op in node.ops):
            self._compared.update((node.left, *node.comparators))
        return super()._Compare(node)

    def compile(self, node: ast.AST) -> Code:
        code = super().compile(node)

        def operand(frame: Frame) -> Value:
            value = code(frame)
            self._refuse_array(node, "compare", value)
            return value

        return operand if node in self._compared else code
