"""Results as HTML for notebooks. It sets no text colour, so it suits light and dark themes."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from holtzen.inference import text
from holtzen.inference.results import Answer

_BAR_EMS = 12


def answers_as_html(answers: Sequence[Answer]) -> str:
    blocks: list[str] = []
    for are_distributions, group in groupby(answers, lambda answer: answer.kind == "distribution"):
        alike = list(group)
        blocks += map(_distribution, alike) if are_distributions else [_table(*map(_scalar, alike))]
    return "\n".join(blocks) or f"<p>{text.NO_ANSWERS}</p>"


def _escaped(words: str) -> str:
    """Jupyter typesets what stands between dollar signs, unless an element parts them."""
    return escape(text.printable(words)).replace("$", "<span>$</span>")


def _code(words: str) -> str:
    return f"<code>{_escaped(words)}</code>"


def _table(*rows: str) -> str:
    return f"<table>{''.join(rows)}</table>"


def _row(*cells: str, columns: int = 1) -> str:
    return (
        "<tr>"
        + "".join(f'<td colspan="{columns}" style="text-align:left">{cell}</td>' for cell in cells)
        + "</tr>"
    )


def _scalar(answer: Answer) -> str:
    value = text.value_of(answer)
    if answer.kind == "map":
        value = f"{_code(repr(answer.most_probable))}, with probability {value}"
    return _row(_code(text.subject_of(answer)), value, text.method_of(answer))


def _distribution(answer: Answer) -> str:
    return _table(*_distribution_rows(answer))


def _distribution_rows(answer: Answer) -> Iterator[str]:
    yield _row(f"<b>{_code(answer.query)}</b> ({text.method_of(answer)})", columns=3)
    if answer.summary:
        yield from (_row(line, columns=3) for line in text.statistics(answer, answer.summary))
    for label, probability, share in text.rows_of(answer):
        bar = f'<div style="width:{_BAR_EMS * share:.2f}em;height:1em;background:#4c78a8"></div>'
        yield _row(_code(label), probability, bar)
    if rest := text.rows_left_out(answer):
        yield _row(f"and {rest:,} less likely values, which to_frame() lists", columns=3)
