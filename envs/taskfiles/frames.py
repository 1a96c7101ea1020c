"""The rows of a data frame or a data set. Each library is known by what its tables can do, and none is imported."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evogate.core.errors import InputError


def list_rows(table: Any) -> list[Any]:
    """Return the rows of a pandas, polars or Arrow table, a Hugging Face data set, or any iterable of dicts.

    A dict holds either columns, or a table for each split.
    """
    kind = type(table)  # a frame would also answer to the names of its columns
    if isinstance(table, Mapping):
        return _join_parts(table)
    if hasattr(kind, "collect_schema") and hasattr(kind, "lazy"):
        return list(table.lazy().collect().to_dicts())
    if hasattr(kind, "to_pylist"):
        return list(table.to_pylist())
    if hasattr(kind, "itertuples"):
        return _list_pandas(table)
    if not isinstance(table, Iterable) or isinstance(table, str | bytes):
        raise InputError(f"The tasks are a file, a data frame or an iterable of dicts, and no {kind.__name__}.")
    return list(_name_classes(table))


def _list_pandas(frame: Any) -> list[Any]:
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if frame.columns.has_duplicates:
        raise InputError(f"The frame has two columns named '{frame.columns[frame.columns.duplicated()][0]}'.")
    return list(frame.to_dict("records"))


def _name_classes(rows: Iterable[Any]) -> Iterator[Any]:
    """Hugging Face gives a label as a number, and the labels' names among its features."""
    features = getattr(rows, "features", None)
    names = {
        column: dict(enumerate(found))
        for column, feature in (features.items() if isinstance(features, Mapping) else ())
        if (found := getattr(getattr(feature, "feature", feature), "names", None))
    }
    for row in rows:
        yield row | {column: _name(row[column], own) for column, own in names.items()} if names else row


def _name(value: Any, names: Mapping[int, str]) -> object:
    return [names.get(item) for item in value] if isinstance(value, list) else names.get(value)


def _join_parts(parts: Mapping[Any, Any]) -> list[Any]:
    tables = {name: list_rows(part) for name, part in parts.items()}
    if all(isinstance(row, Mapping) for rows in tables.values() for row in rows):
        return [{**row, "split": name} for name, rows in tables.items() for row in rows]
    if len({len(rows) for rows in tables.values()}) > 1:
        raise InputError("The tasks' columns differ in length. Give each a value for every task.")
    return [dict(zip(tables, cells, strict=True)) for cells in zip(*tables.values(), strict=True)]
