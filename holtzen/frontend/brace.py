"""The brace notation of `.ppl` files, which is also how Boolean programs are written."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any, TypeVar

from lark import Lark, Token
from lark.visitors import Transformer_NonRecursive

from holtzen.frontend.grammar import build_parser, parse
from holtzen.frontend.syntax import brace_name, parse_expression
from holtzen.ir.errors import InputError, Source

_GRAMMAR = r"""
start: (_statement | ";")*
_statement: assign | branch | loop | effect
assign: variable (ASSIGN | UPDATE) expression
branch: IF "(" expression ")" block ("else" (block | branch))?
loop: WHILE "(" expression ")" block
effect: call
block: "{" (_statement | ";")* "}"

?expression: either | either "?" expression ":" expression -> conditional
?either: both (("||" | "or") both)*
?both: negation (("&&" | "and") negation)*
?negation: comparison | NOT negation -> prefix
?comparison: sum (COMPARISON sum)*
?sum: product | sum (PLUS | MINUS) product -> infix
?product: signed | product (STAR | DIVISION) signed -> infix
?signed: power | (MINUS | BANG) signed -> prefix
?power: atom | atom POWER signed -> infix
?atom: variable | call | NUMBER -> literal | STRING -> literal | STAR -> star
     | "(" expression ")" | OPEN _arguments "]" -> sequence | NAME OPEN _arguments "]" -> index
variable: NAME | PREDICATE
call: NAME "(" _arguments ")"
_arguments: (expression ("," expression)*)?

IF: "if"
WHILE: "while"
NOT: "not"
ASSIGN: "="
UPDATE: /[-+*]=/
COMPARISON: /[<>]=?|[=!]=/
PLUS: "+"
MINUS: "-"
STAR: "*"
POWER: "**"
BANG: "!"
OPEN: "["
DIVISION: /\/(?!\/)|%/
NAME: /[^\W\d]\w*/
NUMBER: /(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?/
STRING: /"[^"\n]*"|'[^'\n]*'/
PREDICATE: /\{("[^"\n]*"|'[^'\n]*'|[^{}"'\n]|\{[^{}\n]*\})+\}/
%ignore /\s+|(#|\/\/)[^\n]*/
"""

_OPERATORS: dict[str, Any] = {
    **{"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "%": ast.Mod, "**": ast.Pow},
    **{"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq},
}
_WORDS = {"true": True, "false": False, "True": True, "False": False}
_MATH = frozenset({"floor", "ceil", "exp", "log", "sqrt", "sin", "cos", "tan"})

_Node = TypeVar("_Node", bound=ast.AST)


@cache
def _parser() -> Lark:
    return build_parser("brace", _GRAMMAR, ["start", "expression"])


def parse_program(source: Source) -> list[ast.stmt]:
    body: list[ast.stmt] = _ToPython(source).transform(parse(_parser(), source))
    return [ast.ImportFrom("math", [ast.alias(name) for name in sorted(_MATH)], 0), *body]


def parse_question(source: Source) -> ast.expr:
    """A query about a Boolean program, in Python or in the brace notation."""
    try:
        return parse_expression(source)
    except InputError:
        expression: ast.expr = _ToPython(source).transform(parse(_parser(), source, "expression"))
        return expression


class _ToPython(Transformer_NonRecursive[Token, Any]):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self._lines = source.text.split("\n")

    def _at(self, node: _Node, place: Token | ast.AST) -> _Node:
        if isinstance(place, ast.AST):
            return ast.copy_location(node, place)
        line = place.line or 1
        offset = len(self._lines[line - 1][: (place.column or 1) - 1].encode())
        return ast.copy_location(node, ast.Pass(lineno=line, col_offset=offset))

    def _name(self, name: str, place: Token) -> ast.Name:
        return self._at(ast.Name(name, ast.Load()), place)

    def start(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return statements

    block = start

    def assign(self, parts: list[Any]) -> ast.stmt:
        variable, sign, value = parts
        target = self._at(ast.Name(ast.unparse(variable), ast.Store()), variable)
        if sign == "=":
            return self._at(ast.Assign([target], value), variable)
        return self._at(ast.AugAssign(target, _OPERATORS[sign[0]](), value), variable)

    def branch(self, parts: list[Any]) -> ast.stmt:
        word, test, body, *rest = parts
        return self._at(ast.If(test, body, rest[0] if rest and isinstance(rest[0], list) else rest), word)

    def loop(self, parts: list[Any]) -> ast.stmt:
        return self._at(ast.While(parts[1], parts[2], []), parts[0])

    def effect(self, parts: list[ast.expr]) -> ast.stmt:
        return self._at(ast.Expr(parts[0]), parts[0])

    def conditional(self, parts: list[ast.expr]) -> ast.expr:
        return self._at(ast.IfExp(parts[0], parts[1], parts[2]), parts[0])

    def either(self, parts: list[ast.expr]) -> ast.expr:
        return self._at(ast.BoolOp(ast.Or(), parts), parts[0])

    def both(self, parts: list[ast.expr]) -> ast.expr:
        return self._at(ast.BoolOp(ast.And(), parts), parts[0])

    def prefix(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.UnaryOp(ast.USub() if parts[0] == "-" else ast.Not(), parts[1]), parts[0])

    def comparison(self, parts: list[Any]) -> ast.expr:
        return self._at(
            ast.Compare(parts[0], [_OPERATORS[sign]() for sign in parts[1::2]], parts[2::2]), parts[0]
        )

    def infix(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.BinOp(parts[0], _OPERATORS[parts[1]](), parts[2]), parts[0])

    def literal(self, parts: list[Token]) -> ast.expr:
        text = str(parts[0])
        value = (
            text[1:-1]
            if parts[0].type == "STRING"
            else int(text)
            if text.isdecimal() and len(text) < 4000
            else float(text)
        )
        return self._at(ast.Constant(value), parts[0])

    def star(self, parts: list[Token]) -> ast.expr:
        return self._at(ast.Call(self._name("nondet", parts[0]), [], []), parts[0])

    def variable(self, parts: list[Token]) -> ast.expr:
        name = str(parts[0])
        if name in _WORDS:
            return self._at(ast.Constant(_WORDS[name]), parts[0])
        return self._name(_canonical(name) if parts[0].type == "PREDICATE" else name, parts[0])

    def call(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.Call(self._name(str(parts[0]), parts[0]), parts[1:], []), parts[0])

    def index(self, parts: list[Any]) -> ast.expr:
        name, _, *args = parts
        if name in ("unif", "uniform"):
            return self.call([name, *args])
        index = args[0] if len(args) == 1 else self._at(ast.Tuple(args, ast.Load()), name)
        return self._at(ast.Subscript(self._name(str(name), name), index, ast.Load()), name)

    def sequence(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.List(parts[1:], ast.Load()), parts[0])


def _canonical(predicate: str) -> str:
    """`{x<3}` and `{ x < 3 }` are one variable. Any other text between braces is a name as it stands."""
    try:
        return brace_name(parse_expression(Source("", predicate[1:-1].strip())))
    except InputError:
        return predicate
