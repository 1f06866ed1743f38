"""Describe a table's data files, with the statistics that let readers skip them."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from weaver.columns.fields import FIELD_ID_KEY, DeltaType, Field, nested_fields
from weaver.storage.delta.commit import Action, now_ms
from weaver.storage.delta.log import WRITER_TAG
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.util.sqltext import quote_name, quote_text
from weaver.version import __version__

_INDEXED_COLUMNS = 32
_MAX_BOUND_BYTES = 64

ColumnStatistics = Mapping[str, Mapping[str, str]]
"""What a file holds in each column, as DuckDB reports it."""


def make_add_action(
    name: str, size: int, fields: Sequence[Field], row_count: int, statistics: ColumnStatistics
) -> Action:
    """Return the body of the `add` action for a data file that Weaver has written."""
    return {
        "path": name,
        "partitionValues": {},
        "size": size,
        "modificationTime": now_ms(),
        "dataChange": True,
        "stats": json.dumps(_make_file_statistics(fields, row_count, statistics)),
        "tags": {WRITER_TAG: __version__},
    }


def read_add_action(path: AnyPath, fields: Sequence[Field]) -> Action | None:
    """Return the `add` of a file that Spark wrote, from its footer, or None if it has no rows."""
    size = path.stat().st_size
    footer = _read_footer(path, size)
    if not footer.num_rows:
        return None
    scalar_names = {field.physical_name for field in fields if isinstance(field.type, str)}
    statistics = {}
    for index, column in enumerate(footer.schema):
        if column.path != column.name or column.name not in scalar_names:
            continue
        row_groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        parts = [group.column(index).statistics for group in row_groups]
        if all(part and part.has_null_count for part in parts):
            statistics[quote_name(column.name)] = _merge_statistics(parts, column.physical_type)
    return make_add_action(path.name, size, fields, footer.num_rows, statistics)


def _read_footer(path: AnyPath, size: int) -> Any:
    """Read only the footer. A file ends with the footer's length and `PAR1`, 4 bytes each."""
    import pyarrow.parquet as pq

    end = size - 8
    length = int.from_bytes(files.read_range(path, end, 4), "little")
    return pq.read_metadata(io.BytesIO(b"PAR1" + files.read_range(path, end - length, length + 8)))


def _merge_statistics(parts: Sequence[Any], physical_type: str) -> dict[str, str]:
    """Combine the statistics of one column's row groups, in the form that DuckDB reports."""
    merged = {
        "null_count": str(sum(part.null_count for part in parts)),
        "has_nan": str(physical_type == "DOUBLE").lower(),  # A footer does not say.
    }
    if parts and all(part.has_min_max for part in parts):
        with suppress(ValueError, OverflowError):  # such as a year that Python lacks
            low = min(part.min for part in parts)
            high = max(part.max for part in parts)
            merged |= {"min": str(low), "max": str(high)}
    return merged


def field_ids_sql(fields: Sequence[Field]) -> str:
    """Return the columns' field ids, as DuckDB's `FIELD_IDS` option takes them."""
    entries = []
    for field in fields:
        if FIELD_ID_KEY not in field.metadata:
            continue
        ids = f"__duckdb_field_id: {field.metadata[FIELD_ID_KEY]}"
        if nested_fields(field.type):
            ids += f", {_nested_field_ids_sql(field.type)}"
        entries.append(f"{quote_text(field.physical_name)}: {{{ids}}}")
    return ", ".join(entries)


def _nested_field_ids_sql(type_: DeltaType) -> str:
    assert isinstance(type_, dict)
    if type_["type"] == "struct":
        return field_ids_sql([Field.from_json(member) for member in type_["fields"]])
    parts = {part: type_.get(f"{part}Type", "") for part in ("element", "key", "value")}
    return ", ".join(
        f"{part}: {{{_nested_field_ids_sql(inner)}}}"
        for part, inner in parts.items()
        if nested_fields(inner)
    )


def _make_file_statistics(
    fields: Sequence[Field], row_count: int, statistics: ColumnStatistics
) -> dict[str, Any]:
    lows = {}
    highs = {}
    nulls = {}
    for field in fields[:_INDEXED_COLUMNS]:
        name = field.physical_name
        column = statistics.get(quote_name(name))
        if column is None or not isinstance(field.type, str):
            continue
        nulls[name] = int(column["null_count"])
        parse_bound = _choose_bound_parser(field.type)
        if parse_bound and "min" in column and "max" in column and column.get("has_nan") != "true":
            try:
                low = parse_bound(column["min"], False)
                high = parse_bound(column["max"], True)
            except (ValueError, OverflowError):
                continue  # Having no bound is safe. One that JSON cannot hold exactly may be wrong.
            lows[name] = low
            highs[name] = high
    return {"numRecords": row_count, "minValues": lows, "maxValues": highs, "nullCount": nulls}


def _choose_bound_parser(type_: str) -> Callable[[str, bool], Any] | None:
    """Return the function that turns a bound's text into JSON, given whether it is the upper."""
    if type_ in ("byte", "short", "integer", "long"):
        return lambda text, _: int(text)
    if type_ == "date":
        return lambda text, _: date.fromisoformat(text).isoformat()
    return {
        "double": _parse_double_bound,
        "string": _parse_text_bound,
        "timestamp": _parse_timestamp_bound,
    }.get(type_)


def _parse_double_bound(text: str, is_upper: bool) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(text)
    if value == 0:  # DuckDB's bound may hide the other zero, which sorts apart for some readers.
        return 0.0 if is_upper else -0.0
    return value


def _parse_text_bound(text: str, _: bool) -> str:
    if len(text.encode()) > _MAX_BOUND_BYTES:
        raise ValueError(text)
    return text


def _parse_timestamp_bound(text: str, is_upper: bool) -> str:
    """Round a timestamp outward to milliseconds, which is all that Delta keeps."""
    instant = datetime.fromisoformat(text).replace(tzinfo=None)
    if is_upper:
        instant += timedelta(microseconds=999)
    return instant.isoformat(timespec="milliseconds") + "Z"
