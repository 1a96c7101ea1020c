"""A run's transitions and episodes, for other programs."""

import csv
import io
import json
from pathlib import Path
from typing import Any, Literal

from evogate.api.options import DEFAULT_LEDGER
from evogate.core.errors import InputError
from evogate.db.ledger import Ledger

Record = dict[str, Any]
FORMULA_STARTS = ("=", "+", "-", "@")


def records(
    run: str, kind: Literal["transitions", "episodes"] = "episodes", *, db: str | Path = DEFAULT_LEDGER
) -> list[Record]:
    """Return a dict for each of the run's transitions or episodes, with the columns of the ledger's view of them.

    >>> pandas.DataFrame(records("r1"))
    """
    if kind not in ("transitions", "episodes"):
        raise InputError(f"There are no records '{kind}'. Choose transitions or episodes.")
    nested = "evidence" if kind == "transitions" else "episode"
    with Ledger(Path(db)) as ledger:
        return [row | {nested: json.loads(row[nested])} for row in ledger.run(run).view(kind)]


def stored_text(hash: str, *, db: str | Path = DEFAULT_LEDGER) -> str:
    """Return the text that a table or view refers to by that hash. Raises `InputError` if there is none."""
    with Ledger(Path(db)) as ledger:
        if not ledger.database.texts.has(hash):
            raise InputError(f"{db} has no text with the hash {hash!r:.40}. Take one from a table or view of it.")
        return ledger.database.texts.read(hash)


def format_records(rows: list[Record], format: Literal["jsonl", "csv", "json"]) -> str:
    """Return the records as the text of a file in that format."""
    if format == "json":
        return f"{json.dumps(rows, indent=2)}\n"
    if format == "jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows)
    text, header = io.StringIO(), [list(row) for row in rows[:1]]
    csv.writer(text).writerows([*header, *(map(_cell, row.values()) for row in rows)])
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run a text that looks like a formula."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
