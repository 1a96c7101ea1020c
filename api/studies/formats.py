"""A study's table, as text."""

import re
from typing import Literal

from evogate.api.inspection.records import format_records
from evogate.api.studies.table import Study, StudyRow
from evogate.core.errors import InputError

HEADER = ("Method", "Score", "Gain (interval)", "Holm p", "Verdict", "Gated", "Calls", "Tokens", "Time")
CSV_COLUMNS = "name method score gain low high p p_holm verdict gated calls tokens search_tokens seconds"
LEGEND = (
    "Score is before the gate, with every nominee handed out; Gated is of what the gate handed out. "
    "Figures are means over the seeds, and costs are those of one run."
)


def format_cells(row: StudyRow) -> list[str]:
    """Return the row's cells, in the order of `HEADER`."""
    if row.score is None:
        return [row.name, "", "", "", row.verdict, "", "", "", ""]
    low, high = row.interval or (0, 0)
    gain = f"{100 * (row.gain or 0):+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
    return [
        row.name,
        f"{row.score:.1%}",
        gain if row.interval else "",
        "" if row.p_holm is None else f"{row.p_holm:.2g}",
        row.verdict,
        f"{row.gated:.1%}",
        f"{row.calls:,.0f}",
        f"{row.tokens:,.0f}",
        f"{row.seconds:,.0f} s",
    ]


def study_table(study: Study, format: Literal["text", "markdown", "csv", "json"] = "text") -> str:
    """Return the study's table as text in that format. Raises `InputError` for any other format."""
    if format == "json":
        return study.model_dump_json(indent=2)
    if format == "csv":
        return format_records([_flatten(row) for row in study.rows], "csv").replace("\r\n", "\n").rstrip()
    table = [HEADER, *map(format_cells, study.rows)]
    if format == "markdown":
        head, *body = (" | ".join(re.sub(r"([\\|<>*_`\[\]&])", r"\\\1", cell) for cell in row) for row in table)
        return "\n".join([f"| {head} |", "|---" * len(HEADER) + "|", *(f"| {line} |" for line in body)])
    if format != "text":
        raise InputError(f"There is no format '{format}'. Choose text, markdown, csv or json.")
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    sides = "<>>><>>>>"
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)).rstrip()
        for row in table
    )


def _flatten(row: StudyRow) -> dict[str, object]:
    low, high = row.interval or (None, None)
    fields = row.model_dump() | {"low": low, "high": high}
    return {column: fields[column] for column in CSV_COLUMNS.split()}
