"""What a function reads from the program around it: constants, helper functions and modules.

All of it is copied before the model starts, so the model cannot change the host, nor the host the model.
"""

import ast
import builtins
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from holtzen.frontend.compiler import Code
from holtzen.frontend.functions import Definition, parameter_names
from holtzen.frontend.host_arrays import Arrays, ArrayStatements
from holtzen.frontend.host_data import is_array, is_table, plain_data
from holtzen.frontend.host_source import Sources
from holtzen.frontend.language import HOLTZEN, LANGUAGE
from holtzen.frontend.machine import Machine, nothing
from holtzen.frontend.mathematics import math_module
from holtzen.frontend.native import FrozenSet
from holtzen.frontend.predicates import Watcher
from holtzen.frontend.scopes import PREDEFINED, Frame, Globals, Scope, function_scope
from holtzen.frontend.values import SCALARS, UNBOUND, Cell, Dict, Entries, Function, List, Module, Set, Value
from holtzen.ir.errors import InputError, Source

_ADVICE = (
    "A model is read, never run. It can use holtzen, math, your own functions, numbers, strings, "
    "containers and arrays.\nCompute anything else beforehand, and pass it as data."
)

_LIBRARIES = {*sys.stdlib_module_names, "holtzen", "jax", "numpy", "numpyro", "pandas", "scipy"}


class Foreign(Exception):
    """A value that a model cannot hold."""

    def __init__(self, what: str, advice: str = "") -> None:
        super().__init__(what)
        self.advice = advice or _ADVICE


class Host:
    def __init__(self, machine: Machine, sources: Sources, watcher: Watcher) -> None:
        self.machine = machine
        self.sources = sources
        self.watcher = watcher
        self.foreign: dict[Cell, tuple[Any, Foreign]] = {}
        """What the host keeps in the variables that stay unbound. Only reading one is an error."""
        self.arrays = Arrays()
        self.names_data = False
        """Whether any code that was read could call `data()`."""
        self._cells: dict[tuple[int, str], Cell] = {}
        self._copies: dict[int, tuple[Any, Value]] = {}

    def variable(self, function: FunctionType, name: str) -> Cell:
        """The variable outside `function` that it knows by `name`."""
        closure = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name not in closure:
            return self.member(function.__globals__, name, PREDEFINED.get(name, UNBOUND))
        contents = UNBOUND
        with suppress(ValueError):
            contents = closure[name].cell_contents
        return self._cell(closure[name], name, contents, UNBOUND)

    def member(self, namespace: dict[str, Any], name: str, otherwise: Value) -> Cell:
        return self._cell(namespace, name, namespace.get(name, UNBOUND), otherwise)

    def _cell(self, owner: object, name: str, contents: Any, otherwise: Value) -> Cell:
        if (id(owner), name) not in self._cells:
            cell = self._cells[id(owner), name] = Cell(UNBOUND, 0)
            try:
                cell.value = otherwise if contents is UNBOUND else self.value(contents)
            except Foreign as foreign:
                self.foreign[cell] = contents, foreign
        return self._cells[id(owner), name]

    def value(self, original: Any) -> Value:
        """The model's copy of a value. Two names for one list stay two names for one list."""
        if type(original) in SCALARS or type(original) is range:
            return original
        if id(original) not in self._copies:
            self._remember(original, self._copy(original))
        return self._copies[id(original)][1]

    def _remember(self, original: Any, copy: Value) -> None:
        self._copies[id(original)] = original, copy  # Keeping the original keeps its id from being reused.

    def _copy(self, original: Any) -> Value:
        if isinstance(original, tuple):
            return tuple(map(self.value, original))
        if isinstance(original, list):
            return List(Entries(map(self.value, original)), 0)
        if isinstance(original, Mapping):
            return Dict(Entries((self.value(key), self.value(item)) for key, item in original.items()), 0)
        if isinstance(original, set | frozenset):
            kind = Set if isinstance(original, set) else FrozenSet
            return kind(Entries((self.value(item), None) for item in original), 0)
        if isinstance(original, ModuleType):
            return self._module(original.__name__)
        if isinstance(original, FunctionType | BuiltinFunctionType | type):
            return self._function(original)
        if is_array(original) or is_table(original):
            return self._array(original)
        raise Foreign(f"a value of type {type(original).__name__}")

    def _array(self, original: Any) -> Value:
        copy = self.value(plain_data(original))
        for array in [column for _, column in copy.value] if is_table(original) else [copy]:
            self.arrays.note(array)
        return copy

    @cached_property
    def _math(self) -> Module:
        return math_module()

    def _module(self, name: str) -> Module:
        if name not in ("math", "holtzen", "holtzen.runtime"):
            raise Foreign(f"the module {name}")
        return self._math if name == "math" else HOLTZEN

    def _function(self, original: Any) -> Value:
        name, module = original.__name__, original.__module__ or ""
        if module == "holtzen.runtime" and name in LANGUAGE:
            return LANGUAGE[name]
        if module == "math":
            return self._math.members[name]
        if name in PREDEFINED and original is getattr(builtins, name, None):
            return PREDEFINED[name]
        if isinstance(original, type):
            raise Foreign(f"the class {name}")
        if not isinstance(original, FunctionType) or module.partition(".")[0] in _LIBRARIES:
            raise Foreign(f"the library function {original.__qualname__}")
        return self._helper(original)

    def _helper(self, original: FunctionType) -> Function:
        try:
            source, tree = self.sources.find(original)
        except InputError as error:
            raise Foreign(error.cause, error.advice) from None
        function = Function(tree.name, nothing)
        self._remember(original, function)  # Before its body is read, since that may call it.
        compiler = HostStatements(self, original, source, Globals())
        scope = function_scope(compiler.scope, parameter_names(tree.args), tree.body)
        body = compiler.within(scope, lambda: compiler.block(tree.body))
        defaults = {
            name: compiler.argument(tree, name, value) for name, value in defaults_of(original).items()
        }
        definition = Definition(tree.name, tree.args, len(scope.slots), body, compiler.span(tree))
        function.call = definition.close(Frame([], None), defaults).call
        return function


def defaults_of(function: FunctionType) -> dict[str, Any]:
    """As Python computed them when it ran the `def`. `inspect.signature` would run the annotations."""
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    last = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(last) | (function.__kwdefaults__ or {})


class HostStatements(ArrayStatements):
    """Compiles the body of a live function. A name that it does not bind is the host's."""

    def __init__(self, host: Host, function: FunctionType, source: Source, variables: Globals) -> None:
        super().__init__(host.machine, source, variables, host.watcher, host.arrays)
        self.host = host
        self.live = function

    def argument(self, tree: ast.FunctionDef, name: str, value: Any) -> Value:
        try:
            return self.host.value(value)
        except Foreign as foreign:
            raise InputError(
                f"a model cannot use {name}: {foreign}", self.span(tree), foreign.advice
            ) from None

    def outer(self, name: str) -> Cell:
        if name not in self.globals:
            self.globals[name] = self.host.variable(self.live, name)
        return self.globals[name]

    def cell(self, name: str) -> Callable[[Frame], Cell]:
        if not self.scope.locate(name):
            self.host.names_data |= self.outer(name).value is LANGUAGE["data"]
        return super().cell(name)

    def _host_cell(self, node: ast.expr) -> Cell | None:
        """The variable that a name stands for, or a path through modules such as `helpers.noise`."""
        if isinstance(node, ast.Name):
            return None if self.scope.locate(node.id) else self.outer(node.id)
        if isinstance(node, ast.Attribute) and (owner := self._host_cell(node.value)) in self.host.foreign:
            module = self.host.foreign[owner][0]
            if isinstance(module, ModuleType) and node.attr in vars(module):
                return self.host.member(vars(module), node.attr, UNBOUND)
        return None

    def _refuse_foreign(self, node: ast.expr, cell: Cell | None) -> None:
        if cell in self.host.foreign:
            self.machine.graph.span = self.span(node)
            foreign = self.host.foreign[cell][1]
            self.machine.fail(f"a model cannot use {ast.unparse(node)}: {foreign}", foreign.advice)

    def _assigned(self, node: ast.Name, scope: Scope, value: Value) -> Value:
        if value is UNBOUND and not scope.locate(node.id):
            self._refuse_foreign(node, self.globals[node.id])
        return super()._assigned(node, scope, value)

    def _Attribute(self, node: ast.Attribute) -> Code:
        self.host.names_data |= node.attr == "data"
        cell = self._host_cell(node)
        if cell is None:
            return super()._Attribute(node)

        def load(_: Frame) -> Value:
            self._refuse_foreign(node, cell)
            return cell.value

        return load
