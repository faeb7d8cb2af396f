"""A report as HTML that needs no other file."""

from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, Any

from fastmlp._util.display import can_draw
from fastmlp.evaluation import _charts
from fastmlp.evaluation._summary import Listing, cell, remarks, tables

if TYPE_CHECKING:
    from fastmlp.evaluation._report import Report

# Every rule is inside the report's own element, so that a notebook's styles stay as they are.
_STYLE = """
.fastmlp-report {
  font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 66rem; margin: 1rem auto; padding: 1rem;
  h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
  section { overflow-x: auto } svg { max-width: 100%; height: auto }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums; color: inherit }
  th, td { padding: .25rem .7rem; text-align: left; vertical-align: top;
           border-bottom: 1px solid #dde2e8 }
  .number { text-align: right }
  .remark { background: #fff4dc; border-left: 4px solid #d98e04; padding: .5rem .8rem }
  .matrix { font-size: 12px }
  .matrix th { font-weight: 400; border: 0; padding: .2rem; text-align: right }
  .matrix td { min-width: 1.2rem; padding: .2rem; text-align: center; border: 1px solid #eef1f4 }
  .matrix thead th { vertical-align: bottom; text-align: center }
  .matrix thead span { writing-mode: vertical-rl; transform: rotate(180deg); white-space: nowrap }
}
"""


def _text(value: Any) -> str:
    return escape(cell(value))


def _section(title: str, body: str) -> str:
    return f"<h2>{_text(title)}</h2>\n<section>{body}</section>"


def _table(table: Listing) -> str:
    first = table.rows[0]
    styles = {name: "" if isinstance(first[name], str) else ' class="number"' for name in first}
    rows = [[f"<th{style}>{_text(name)}</th>" for name, style in styles.items()]]
    for row in table.rows:
        rows.append([f"<td{styles[name]}>{escape(cell(row[name], name))}</td>" for name in row])
    body = "".join(f"<tr>{''.join(row)}</tr>\n" for row in rows)
    return _section(table.title, f"<table>{body}</table>")


def _matrix(matrix: dict[str, Any]) -> str:
    labels = [_text(label[:40]) for label in matrix["labels"]]
    head = "".join(f"<th><span>{label}</span></th>" for label in labels)
    rows = []
    for row, counts in enumerate(matrix["counts"]):
        cells = []
        for column, count in enumerate(counts):
            colour = "47, 125, 200" if row == column else "222, 84, 52"
            shade = 0.65 * (count / max(sum(counts), 1)) ** 0.5
            cells.append(f'<td style="background: rgba({colour}, {shade:.2f})">{count or ""}</td>')
        rows.append(f"<tr><th>{labels[row]}</th>{''.join(cells)}</tr>\n")
    note = "Rows are true labels, and columns predicted ones."
    if matrix["labels_left_out"]:
        note += f" These are the most confused; {matrix['labels_left_out']:,} more are left out."
    body = f'<table class="matrix"><thead><tr><th></th>{head}</tr></thead>{"".join(rows)}</table>'
    return _section("Confusion matrix", f"<p>{note}</p>{body}")


def _chart_sections(report: "Report") -> Iterator[str]:
    if (confidence := report.confidence) and confidence["curve"]:
        note = (
            "<p>Under the diagonal, the model is too sure of itself. A dot's area follows its "
            "number of answers. Coverage falls as the minimum confidence rises.</p>"
        )
        reliability = _charts.reliability(confidence["reliability"])
        coverage = _charts.coverage(confidence["curve"], confidence.get("chosen"))
        yield _section("Confidence", note + reliability + coverage)
    if curves := report.precision_recall:
        note = "<p>For all classes together, and for the weakest.</p>" * (len(curves) > 1)
        yield _section("Precision and recall", note + _charts.precision_recall(curves))
    if losses := report.losses:
        note = "<p>The training loss is measured with dropout, so it can be the higher one.</p>"
        yield _section("Loss", note * (len(losses) > 1) + _charts.losses(losses))


def fragment(report: "Report") -> str:
    """Return the report as one element with its styles, as a notebook shows it."""
    parts = [f"<h1>{_text(report.title)}</h1>"]
    if report.scores:
        scores, *details = tables(report)
        parts += [
            *(f'<p class="remark">{_text(remark)}</p>' for remark in remarks(report)),
            _table(scores),
            *(_chart_sections(report) if can_draw() else ()),
            *([_matrix(report.matrix)] if report.matrix else ()),
            *map(_table, reversed(details)),
        ]
    else:
        parts.append("<p>No rows were held out, so the model is not scored.</p>")
    body = "\n".join(parts)
    return f'<style>{_STYLE}</style>\n<div class="fastmlp-report">\n{body}\n</div>\n'


def page(report: "Report") -> str:
    """Return the report as a whole page."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_text(report.title)}</title>\n{fragment(report)}</html>\n"
    )
