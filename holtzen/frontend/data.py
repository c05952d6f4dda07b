"""Inputs for `data()`: CSV columns, JSON keys, and NAME=VALUE."""

import ast
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from holtzen.frontend.csv_cells import read_cell, read_columns
from holtzen.frontend.syntax import read_source
from holtzen.ir.errors import InputError, Source, Span, nearest

_NUMBER_WITH_COMMAS = re.compile(r"[-+]?(\d+,\d+|\d{1,3}(,\d{3})+(\.\d+)?)")
_FRACTION = re.compile(r"([-+]?\d{1,100}) */ *([1-9]\d{0,100})")
_JSON_OPENING = re.compile(r"\s*(\[\s*)?\{\s*\"")
_JSON_RULES = "JSON is one value, with double quotes, no comments, and no comma before ] or }."


class _Inputs(dict[str, Any]):
    """A column that could not be read holds its error, which stops only a model that asks for it."""

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        if isinstance(value, InputError):
            raise value
        return value

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def missing_data(name: str, inputs: Mapping[str, Any]) -> tuple[str, str]:
    """The cause and the advice for a `data()` call that finds nothing."""
    known = f" The data holds: {', '.join(map(repr, list(inputs)[:20]))}." if inputs else ""
    advice = f"Give it with --data FILE or --data {name}=VALUE.{known}"
    return f"there is no data named {name!r}", nearest(name, inputs, advice)


def read_data(items: Iterable[str]) -> dict[str, Any]:
    """Later items override earlier ones."""
    inputs = _Inputs()
    for item in items:
        inputs.update(_setting(item) if _is_setting(item) else _file(read_source(Path(item))))
    return inputs


def _is_setting(item: str) -> bool:
    name, equals, _ = item.partition("=")
    if not equals or not name.strip():
        return False
    try:
        return not Path(item).is_file()
    except OSError:  # Too long for a path.
        return True


def _setting(item: str) -> dict[str, Any]:
    name, _, text = (part.strip() for part in item.partition("="))
    span = Span(Source("--data", item), 1, item.rindex(text) + 1)
    if _NUMBER_WITH_COMMAS.fullmatch(text):
        advice = "Write a number as 1234.5, and a list as [1, 2]."
        raise InputError(f"{text} could be one number or several", span, advice)
    if fraction := _FRACTION.fullmatch(text):
        return {name: int(fraction[1]) / int(fraction[2])}
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return {name: ast.literal_eval(text)}
    if not text.startswith(("[", "(", "{", '"', "'")):
        return {name: read_cell(text)}
    with suppress(InputError):
        return {name: _json_value(Source("--data", text))}
    raise InputError("the value is not a Python literal", span, "For example: --data 'xs=[1, 2, 3]'")


def _file(source: Source) -> dict[str, Any]:
    # An accent stored apart from its letter would not equal the one typed in a model.
    source = Source(source.name, unicodedata.normalize("NFC", source.text))
    if not source.name.lower().removesuffix(".gz").endswith(".json") and not _JSON_OPENING.match(source.text):
        return read_columns(source)
    value = _json_value(source)
    if isinstance(value, dict):
        return value
    if not isinstance(value, list) or not value or not all(isinstance(record, dict) for record in value):
        advice = 'Give each value a name, as in {"xs": [1, 2, 3]}.'
        raise InputError("expected a JSON object, or a list of them", Span(source, 1, 1), advice)
    keys = dict.fromkeys(key for record in value for key in record)
    return {key: [record.get(key) for record in value] for key in keys}


def _json_value(source: Source) -> Any:
    import json

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                span = source.span_at(_repeated_key_offset(source.text))
                raise InputError(f"the key {key!r} is given twice", span, "Remove or rename one.")
            members[key] = value
        return members

    try:
        return json.loads(source.text, object_pairs_hook=without_repeats, parse_constant=read_cell)
    except (ValueError, RecursionError) as error:
        span = source.span_at(getattr(error, "pos", 0))
        raise InputError(
            f"this is not valid JSON: {getattr(error, 'msg', error)}", span, _JSON_RULES
        ) from None


def _repeated_key_offset(text: str) -> int:
    """Where an object repeats a key: the json module does not say."""
    open_objects: list[set[str]] = []
    for match in re.finditer(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}]', text):
        if match[0] == "{":
            open_objects.append(set())
        elif match[0] == "}" and open_objects:
            open_objects.pop()
        elif match[2] and open_objects:
            if match[1] in open_objects[-1]:
                return match.start()
            open_objects[-1].add(match[1])
    return 0
