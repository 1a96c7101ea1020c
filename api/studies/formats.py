"""A study's table, as text."""

import re
from typing import Literal

from evogate.api.inspection.records import lines
from evogate.api.studies.table import Study, StudyRow
from evogate.core.errors import InputError

HEADER = ("Method", "Score", "Gain (interval)", "Holm p", "Verdict", "Gated", "Calls", "Tokens", "Time")
LEGEND = (
    "Score is as published, with every nominee handed out; Gated is of what the gate handed out. "
    "Figures are means over the seeds, and costs are those of one run."
)


def cells(row: StudyRow) -> list[str]:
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
    if format == "json":
        return study.model_dump_json(indent=2)
    if format == "csv":
        return "".join(lines([_flat(row) for row in study.rows], "csv")).replace("\r\n", "\n").rstrip()
    table = [HEADER, *map(cells, study.rows)]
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


def _flat(row: StudyRow) -> dict[str, object]:
    low, high = row.interval or (None, None)
    return (
        row.model_dump(include={"name", "method", "score", "gain"})
        | {"low": low, "high": high}
        | row.model_dump(include={"p", "p_holm"})
        | row.model_dump(include={"verdict", "gated", "calls", "tokens", "search_tokens", "seconds"})
    )
