"""The brace notation of `.ppl` files, which is also how Boolean programs are written."""

import ast
import unicodedata
from functools import cache
from typing import Any

from lark import Lark, Token
from lark.exceptions import VisitError
from lark.visitors import Transformer_NonRecursive

from holtzen.frontend.brace_hints import hint, refuse_floor_division
from holtzen.frontend.grammar import build_parser, parse
from holtzen.frontend.syntax import brace_name, parse_expression, require_short_code
from holtzen.ir.errors import InputError, Source, Span

_GRAMMAR = r"""
start: (_statement | ";")*
_statement: assign | branch | loop | effect
assign: (variable | index) (ASSIGN | UPDATE) expression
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
?signed: power | (PLUS | MINUS | BANG) signed -> prefix
?power: atom | atom POWER signed -> infix
?atom: variable | call | index | NUMBER -> literal | STRING -> literal | STAR -> star
     | "(" expression ")" | OPEN _arguments "]" -> sequence
index: (variable | index) OPEN _arguments "]"
variable: NAME | PREDICATE
call: NAME "(" _arguments ")"
_arguments: (expression ("," expression)* ","?)?

IF: "if"
WHILE: "while"
NOT: "not"
ASSIGN: "="
UPDATE: /[-+*\/%]=/
COMPARISON: /[<>]=?|[=!]=/
PLUS: "+"
MINUS: "-"
STAR: "*"
POWER: "**"
BANG: "!"
OPEN: "["
DIVISION: /\/(?![\/*=])|%(?!=)/
NAME: /(?!elif\b)[^\W\d]\w*/
NUMBER: /(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?/
STRING: /"[^"\n]*"|'[^'\n]*'/
PREDICATE: /\{("[^"\n]*"|'[^'\n]*'|[^{}"'\n]|\{("[^"\n]*"|'[^'\n]*'|[^{}"'\n])*\})+\}/
%ignore /\s+|(#|\/\/)[^\n]*|\/\*(?s:.*?)\*\//
"""

_OPERATORS: dict[str, Any] = {
    **{"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "%": ast.Mod, "**": ast.Pow},
    **{"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq},
}
_PREFIXES = {"-": ast.USub, "+": ast.UAdd, "!": ast.Not, "not": ast.Not}
_WORDS = {"true": True, "false": False, "True": True, "False": False, "None": None}
_MOST_DIGITS = 4000
_MATH = frozenset({"floor", "ceil", "exp", "log", "sqrt", "sin", "cos", "tan"})


@cache
def _parser() -> Lark:
    return build_parser("brace", _GRAMMAR, ["start", "expression"])


def _translate(source: Source, start: str) -> Any:
    require_short_code(source)
    try:
        return _ToPython(source).transform(parse(_parser(), source, start, hint))
    except VisitError as error:
        raise error.orig_exc from None


def parse_program(source: Source) -> list[ast.stmt]:
    body: list[ast.stmt] = _translate(source, "start")
    if "//" in source.text:
        names = {node.id for node in ast.walk(ast.Module(body, [])) if isinstance(node, ast.Name)}
        refuse_floor_division(source, names)
    return [ast.ImportFrom("math", [ast.alias(name) for name in sorted(_MATH)], 0), *body]


def parse_question(source: Source) -> ast.expr:
    """A query about a Boolean program, in Python or in the brace notation."""
    try:
        return parse_expression(source)
    except InputError:
        expression: ast.expr = _translate(source, "expression")
        return expression


class _ToPython(Transformer_NonRecursive[Token, Any]):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self._lines = source.text.split("\n")

    def _at[N: ast.AST](self, node: N, place: Token | ast.AST) -> N:
        if isinstance(place, ast.AST):
            return ast.copy_location(node, place)
        line = place.line or 1
        text, offset = self._lines[line - 1], (place.column or 1) - 1
        offset = offset if text.isascii() else len(text[:offset].encode())
        return ast.copy_location(node, ast.Pass(lineno=line, col_offset=offset))

    def _before(self, node: ast.expr) -> str:
        """The text to the left of `node` on its line."""
        return self._lines[node.lineno - 1].encode()[: node.col_offset].decode()

    def _fault(self, cause: str, node: ast.expr, advice: str) -> InputError:
        return InputError(cause, Span(self._source, node.lineno, len(self._before(node)) + 1), advice)

    def _name(self, name: str, place: Token) -> ast.Name:
        return self._at(ast.Name(name, ast.Load()), place)

    def start(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return statements

    block = start

    def assign(self, parts: list[Any]) -> ast.stmt:
        target, sign, value = parts
        if not isinstance(target, ast.Name | ast.Subscript):
            raise self._fault(
                "only a variable or a list's item can be assigned", target, "Choose another name."
            )
        target.ctx = ast.Store()
        if sign == "=":
            return self._at(ast.Assign([target], value), target)
        return self._at(ast.AugAssign(target, _OPERATORS[sign[0]](), value), target)

    def branch(self, parts: list[Any]) -> ast.stmt:
        word, test, body, *rest = parts
        otherwise = rest[0] if rest and isinstance(rest[0], list) else rest
        return self._at(ast.If(test, body, otherwise), word)

    def loop(self, parts: list[Any]) -> ast.stmt:
        return self._at(ast.While(parts[1], parts[2], []), parts[0])

    def effect(self, parts: list[ast.Call]) -> ast.stmt:
        call = parts[0]
        name = ast.unparse(call.func)
        if name == "assert" and len(call.args) in (1, 2):
            return self._at(ast.Assert(*call.args), call)
        if name not in ("observe", "reward") and self._before(call).strip()[-1:] not in ";{}":
            # Line breaks mean nothing, so `x = 2 flip(p)` would otherwise pass for two statements.
            raise self._fault("expected an operator or `;` before this call", call, "Write * to multiply.")
        return self._at(ast.Expr(call), call)

    def conditional(self, parts: list[ast.expr]) -> ast.expr:
        return self._at(ast.IfExp(parts[0], parts[1], parts[2]), parts[0])

    def either(self, parts: list[ast.expr]) -> ast.expr:
        return self._at(ast.BoolOp(ast.Or(), parts), parts[0])

    def both(self, parts: list[ast.expr]) -> ast.expr:
        return self._at(ast.BoolOp(ast.And(), parts), parts[0])

    def prefix(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.UnaryOp(_PREFIXES[parts[0]](), parts[1]), parts[0])

    def comparison(self, parts: list[Any]) -> ast.expr:
        operators = [_OPERATORS[sign]() for sign in parts[1::2]]
        return self._at(ast.Compare(parts[0], operators, parts[2::2]), parts[0])

    def infix(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.BinOp(parts[0], _OPERATORS[parts[1]](), parts[2]), parts[0])

    def literal(self, parts: list[Token]) -> ast.expr:
        text = str(parts[0])
        return self._at(ast.Constant(text[1:-1] if parts[0].type == "STRING" else _number(text)), parts[0])

    def star(self, parts: list[Token]) -> ast.expr:
        return self._at(ast.Call(self._name("nondet", parts[0]), [], []), parts[0])

    def variable(self, parts: list[Token]) -> ast.expr:
        name = str(parts[0])
        if name in _WORDS:
            return self._at(ast.Constant(_WORDS[name]), parts[0])
        if parts[0].type == "PREDICATE":
            return self._name(_canonical(name), parts[0])
        return self._name(unicodedata.normalize("NFKC", name), parts[0])  # As Python reads it in a query.

    def call(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.Call(self._name(str(parts[0]), parts[0]), parts[1:], []), parts[0])

    def index(self, parts: list[Any]) -> ast.expr:
        base, _, *args = parts
        if isinstance(base, ast.Name) and base.id in ("unif", "uniform"):
            return self._at(ast.Call(base, args, []), base)
        if len(args) != 1:
            raise self._fault("expected one index", base, "Only unif[a, b] and uniform[a, b] draw with [ ].")
        return self._at(ast.Subscript(base, args[0], ast.Load()), base)

    def sequence(self, parts: list[Any]) -> ast.expr:
        return self._at(ast.List(parts[1:], ast.Load()), parts[0])


def _number(text: str) -> int | float:
    return int(text) if text.isdecimal() and len(text) < _MOST_DIGITS else float(text)


def _canonical(predicate: str) -> str:
    """`{x<3}` and `{ x < 3 }` are one variable. Any other text between braces is a name as it stands."""
    try:
        return brace_name(parse_question(Source("", predicate[1:-1].strip())))
    except InputError:
        return predicate
