"""A function as the model. Its body is the top level, its arguments are data, and it returns `result`."""

import ast
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType
from typing import Any

from holtzen.frontend.compiler import Code
from holtzen.frontend.functions import RETURN, parameter_names
from holtzen.frontend.host import Host, HostStatements, defaults_of
from holtzen.frontend.host_data import is_array, is_table, plain_data
from holtzen.frontend.host_source import Sources
from holtzen.frontend.machine import Exit, Jump, Machine
from holtzen.frontend.predicates import Watcher, free_names
from holtzen.frontend.scopes import Frame, Globals, Scope, function_scope, own_nodes
from holtzen.frontend.values import UNBOUND, Cell, Value
from holtzen.ir.errors import InputError, Span, nearest

RESULT = "result"


class FunctionModel:
    network = False

    def __init__(self, model: Callable[..., Any], data: Mapping[str, Any]) -> None:
        function = inspect.unwrap(model)
        if not isinstance(function, FunctionType):
            cause = f"a model must be a plain function, not a {type(function).__name__}"
            raise InputError(cause, advice="Write it with def, and pass its arguments as data.")
        self.function, self.data, self.sources = function, data, Sources()
        self.source, self.tree = self.sources.find(function)
        self.start = Span(self.source, self.tree.lineno, self.tree.col_offset + 1)
        self.body = self.tree.body
        self.returns = any(isinstance(node, ast.Return) and node.value for node in own_nodes(self.body))
        self.locals = [*function_scope(Scope(None), parameter_names(self.tree.args), self.body).slots]
        everything = ast.Module(self.body, [])
        self.outer = {name.id for name in free_names(everything)} - {*self.locals}  # type: ignore[arg-type]
        if self.returns and RESULT not in self.outer:
            self.locals.append(RESULT)

    def declare(self, _: Machine, variables: Globals) -> None:
        variables.update({name: Cell(UNBOUND, 0) for name in self.locals})

    def names(self) -> set[str]:
        """What queries and predicates can read."""
        return {*self.locals, *self.outer}

    def compile(self, machine: Machine, variables: Globals, watcher: Watcher) -> tuple[Code, Scope]:
        host = Host(machine, self.sources, watcher)
        compiler = (_ReturningBody if self.returns else _Body)(host, self.function, self.source, variables)
        self._refuse_hidden_globals(compiler)
        for name in sorted(self.outer):  # Before a predicate can claim the name as unbound.
            compiler.outer(name)
        ending = [ast.copy_location(ast.Return(None), self.tree)] if self.returns else []
        body = compiler.block([*self.body, *ending])
        if not (host.names_data or self.tree.args.kwarg or is_table(self.data)):
            self._refuse_unknown_data()
        arguments = {name: compiler.argument(self.tree, name, own) for name, own in self._arguments().items()}
        bind = compiler.binding(self.tree, arguments)

        def run(frame: Frame) -> None:
            bind(frame)
            exit = frame.exits[RETURN] = Exit(machine)
            machine.gather(exit, partial(body, frame))

        return run, compiler.scope

    def _refuse_hidden_globals(self, compiler: _Body) -> None:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Global) and (both := sorted({*node.names} & {*self.locals})):
                compiler.unsupported(node, f"a global and a local both named {both[0]!r}", "Rename one.")

    def _named_parameters(self) -> list[str]:
        signature = self.tree.args
        return [arg.arg for arg in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)]

    def _refuse_unknown_data(self) -> None:
        known = self._named_parameters()
        for name in self.data:
            if name not in known:
                advice = nearest(str(name), known, f"It takes {', '.join(known) or 'no arguments'}.")
                raise InputError(f"{self.tree.name}() has no parameter {name!r}", self.start, advice)

    def _arguments(self) -> dict[str, Any]:
        signature, known = self.tree.args, self._named_parameters()
        given = {**defaults_of(self.function), **{name: _input(self.data[name]) for name in self.data}}
        for name in known:
            if name not in given:
                advice = f'Pass data={{"{name}": ...}}, or give it a default.'
                raise InputError(f"{self.tree.name}() needs a value for {name!r}", self.start, advice)
        arguments = {name: given.pop(name) for name in known}
        extras = ((signature.vararg, ()), (signature.kwarg, given))
        return arguments | {extra.arg: value for extra, value in extras if extra}


def _input(value: Any) -> Any:
    """An array is left for the host to copy, which notes that it was one."""
    return value if is_array(value) or is_table(value) else plain_data(value)


class _Body(HostStatements):
    def binding(self, node: ast.FunctionDef, values: dict[str, Value]) -> Code:
        code: Code = self._watched(node, self._binding(values))
        return code

    def _Return(self, node: ast.Return) -> Code:
        return super()._Return(node) if self.scope.parent else lambda frame: Jump(frame.exits[RETURN])


class _ReturningBody(_Body):
    def _Return(self, node: ast.Return) -> Code:
        leave = super()._Return(node)
        if self.scope.parent:
            return leave
        keep = self._Assign(ast.Assign([ast.Name(RESULT, ast.Store())], node.value or ast.Constant(None)))
        return lambda frame: keep(frame) or leave(frame)
