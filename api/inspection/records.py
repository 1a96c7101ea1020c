"""A run's transitions and episodes, for other programs."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from evogate.api.options import DEFAULT_LEDGER
from evogate.core.errors import InputError
from evogate.db.ledger import Ledger

Record = dict[str, Any]
FORMULA_STARTS = ("=", "+", "-", "@")


def records(run: str, kind: Literal["transitions", "episodes"], *, db: str | Path = DEFAULT_LEDGER) -> list[Record]:
    """One dict for each, in order, with the columns of the ledger's view of that name."""
    if kind not in ("transitions", "episodes"):
        raise InputError(f"There are no records '{kind}'. Choose transitions or episodes.")
    nested = "evidence" if kind == "transitions" else "episode"
    with Ledger(Path(db)) as ledger:
        return [row | {nested: json.loads(row[nested])} for row in ledger.run(run).view(kind)]


def stored_text(hash: str, *, db: str | Path = DEFAULT_LEDGER) -> str:
    """The whole text that a table or view refers to by that hash, such as an episode's context."""
    with Ledger(Path(db)) as ledger:
        if not ledger.database.texts.has(hash):
            raise InputError(f"{db} has no text with the hash {hash!r:.40}. Take one from a table or view of it.")
        return ledger.database.texts.read(hash)


def lines(rows: list[Record], format: Literal["jsonl", "csv", "json"]) -> Iterator[str]:
    if format == "json":
        yield f"{json.dumps(rows, indent=2)}\n"
        return
    if format == "jsonl":
        yield from (f"{json.dumps(row)}\n" for row in rows)
        return
    for number, row in enumerate(rows):
        text = io.StringIO()
        csv.writer(text).writerows([*[list(row)] * (number == 0), map(_cell, row.values())])
        yield text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run a text that looks like a formula."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
