"""A Parquet file's rows."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from evogate.core.errors import InputError, describe
from evogate.envs.games.game import import_extra

BATCH_ROWS = 256
LABEL = "ClassLabel"


def read_rows(path: Path, data: bytes, max_mb: int, max_cells: int) -> list[dict[str, Any]]:
    """Return the rows of the file's ``data``, with its class labels by their names."""
    arrow, parquet = (import_extra(module, "pyarrow", "parquet") for module in ("pyarrow", "pyarrow.parquet"))
    too_large = InputError(f"{path} is past the limit of {max_mb} MB unpacked or {max_cells:,} cells. Use fewer rows.")
    try:
        file = parquet.ParquetFile(arrow.BufferReader(data))
        facts, limit = file.metadata, max_mb * 2**20
        stored = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
        if stored > limit or facts.num_rows * facts.num_columns > max_cells:
            raise too_large
        batches = []
        for batch in file.iter_batches(BATCH_ROWS):  # A value that repeats is stored once, so count what is read too.
            batches.append(batch)
            if (limit := limit - batch.nbytes) < 0:
                raise too_large
        rows = [row for batch in batches for row in batch.to_pylist()]
    except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({describe(error)}). Copy it again.") from error
    names = _class_names(file.schema_arrow.metadata)
    return [{column: _read_cell(value, names.get(column)) for column, value in row.items()} for row in rows]


def _read_cell(value: object, names: dict[int, str] | None) -> object:
    if names and isinstance(value, int):
        return names.get(value)  # A label that is withheld is -1.
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face stores a label as a number, and the labels' names in the schema."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        labels = (name for name, kind in features.items() if isinstance(kind, dict) and kind.get("_type") == LABEL)
        return {name: dict(enumerate(features[name]["names"])) for name in labels}
    return {}
