"""A workspace folder's tasks, from its own table or from GAIA's metadata."""

import difflib
import re
from pathlib import Path
from typing import Any

from evogate.core.errors import InputError
from evogate.core.values import Frozen
from evogate.envs.protocol import Task
from evogate.envs.taskfiles import sheets
from evogate.envs.workspace.files import fingerprint, read_files

GAIA = ("metadata.jsonl", "metadata.parquet")
GAIA_COLUMNS = {"question": "input", "final_answer": "answer", "file_name": "files", "level": "type"}
TABLE = r"tasks\.(csv|tsv|json|jsonl|ndjson|xlsx|xlsm|parquet)(\.gz)?"
COLUMNS = ("input", "answer", "files", "setup", "check", "type", "group", "split")
HIDDEN = "checks"


class Start(Frozen):
    """A task's ``data``: what it starts from, and how it is judged."""

    files: str = ""
    fingerprint: str = ""
    """Of those files."""
    setup: str = ""
    check: str = ""
    asks: bool = False
    """Whether an answer is judged."""
    gaia: bool = False


def list_tasks(root: Path) -> list[Task]:
    """Return the tasks of the workspace's one table, or of its GAIA metadata."""
    tables = [path for path in sorted(root.iterdir()) if re.fullmatch(TABLE, path.name.lower())]
    if len(tables) == 1:
        table, records = tables[0], _read_records(tables[0], ["input"])
        for key in sorted(set(sheets.list_columns(records)) - set(COLUMNS)):
            if similar := difflib.get_close_matches(key, COLUMNS, n=1, cutoff=0.75):
                advice = f"Name it '{similar[0]}', or unlike that."
                raise InputError(f"{table.name} has a column '{key}', which would be ignored. {advice}")
    elif not tables and (metadata := [root / name for name in GAIA if (root / name).is_file()]):
        table = metadata[0]
        found = _read_records(table, ["question", "final_answer"])
        records = [r._replace(cells={name: r.cells.get(key, "") for key, name in GAIA_COLUMNS.items()}) for r in found]
        if any(record.cells["answer"] == "?" for record in records):
            raise InputError(f"{table} withholds answers, so its tasks cannot be scored. Use the validation folder.")
    else:
        found_too = f"has {' and '.join(path.name for path in tables)}, and " if tables else ""
        raise InputError(f"{root} {found_too}must hold one table, such as tasks.csv, or GAIA's {' or '.join(GAIA)}.")
    if not records:
        raise InputError(f"{table} has no tasks. Add at least 10.")
    has_splits = any(record.cells.get("split") for record in records)
    return [_task(f"t{number}", record, table, has_splits) for number, record in enumerate(records, 1)]


def _read_records(table: Path, needed: list[str]) -> list[sheets.Record]:
    try:
        return sheets.read_records(table, needed, None)
    except sheets.MissingColumns as error:
        raise InputError(f"{error} Rename them.") from error


def _task(id: str, record: sheets.Record, table: Path, has_splits: bool) -> Task:
    root, place = table.parent, record.place
    fields: dict[str, Any] = {key: record.cells.get(key, "") for key in ("input", "answer", "type", "group")}
    files, setup, check = (record.cells.get(key, "") for key in ("files", "setup", "check"))
    if not fields["input"] or not (fields["answer"] or check):
        raise InputError(f"{place} needs an input, and an answer or a check. Fill it in, or delete the row.")
    split = sheets.read_split(record) if has_splits else None
    if files and any((root / files).resolve().is_relative_to(secret) for secret in (root / HIDDEN, table)):
        raise InputError(f"{place} would give the agent {files}, which judges it. Name other files.")
    start = Start(
        files=files,
        fingerprint=files and fingerprint(read_files(root, files)),
        setup=setup,
        check=check,
        asks=bool(fields["answer"]) or "ANSWER" in check,
        gaia=table.name in GAIA,
    )
    return Task(id=id, split=split, data=start.model_dump(), **fields)
