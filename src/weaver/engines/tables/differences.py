"""The rows that left a table and came to it between two versions, worked out on DuckDB."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from weaver.columns.fields import Field
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.engine import positional_names
from weaver.engines.tables.unpaired_rows import find_unpaired_rows
from weaver.storage.delta.deletion_vectors import read_deletion_vectors
from weaver.storage.delta.differences import FileDifferences
from weaver.storage.delta.log import DataFile

LEFT = -1
CAME = 1
_MANY_ROWS = 50_000
"""With fewer in the files of either side, to pair them in chunks costs more than it saves."""


@dataclass(frozen=True, slots=True)
class RowDifferences:
    """The rows that only one of two versions has. Repeats count."""

    relation: str
    """A temporary table, with the chosen columns as `c0`, `c1`... and `side`: `LEFT` or `CAME`."""
    left_count: int
    came_count: int


def read_row_differences(
    duck: DuckDBEngine, differences: FileDifferences, fields: Sequence[Field]
) -> RowDifferences:
    """Return the difference between two versions of a table, as if it had only these columns."""
    differences.table.refuse_unless_readable()
    scanned = fields or differences.table.fields[:1]
    columns = positional_names(len(fields))
    scans = [
        *_scan_files(duck, differences, scanned).items(),
        *_scan_marked_rows(duck, differences, scanned).items(),
    ]
    rows = " UNION ALL ".join(
        f"SELECT {', '.join([*columns, f'{side} AS side'])} FROM ({scan})" for side, scan in scans
    )
    if not rows:
        selected = ", ".join([*columns, f"{CAME} AS side"])
        rows = f"SELECT {selected} FROM ({duck.empty_query_sql(scanned)})"
    elif {side for side, _ in scans} == {LEFT, CAME}:
        rows = _cancel_equal_rows_sql(duck, rows, fields)
    relation = duck.materialize(rows)
    left_count, came_count = duck.fetch_one(
        f"SELECT count(*) FILTER (side = {LEFT}), count(*) FILTER (side = {CAME}) FROM {relation}"
    )
    return RowDifferences(relation, left_count, came_count)


def _scan_files(
    duck: DuckDBEngine, differences: FileDifferences, fields: Sequence[Field]
) -> dict[int, str]:
    """Return for each side a query for those rows of its whole files that may differ."""
    table = differences.table
    sides = {LEFT: differences.removed, CAME: differences.added}
    scans = {}
    for side, files in sides.items():
        if files:
            vectors = read_deletion_vectors(table.path, files)
            expected = sum(file.physical_row_count or 0 for file in files)
            scans[side] = duck.scan_data_files(table, files, vectors, fields, expected=expected)
    if not all(map(_may_have_many_rows, sides.values())):
        return scans

    unpaired = find_unpaired_rows(duck, scans, _signature_sql(duck, fields))
    narrower_scans = {}
    for side, found in unpaired.items():
        if found:
            holders = [sides[side][index] for index in found]
            narrower_scans[side] = duck.scan_row_numbers(
                table, holders, list(found.values()), fields
            )
    return narrower_scans


def _may_have_many_rows(files: Sequence[DataFile]) -> bool:
    counts = [file.physical_row_count for file in files]
    return None in counts or sum(filter(None, counts)) >= _MANY_ROWS


def _scan_marked_rows(
    duck: DuckDBEngine, differences: FileDifferences, fields: Sequence[Field]
) -> dict[int, str]:
    """Return queries for the rows that deletion vectors took away, and those they brought back."""
    scans = {}
    for side in (LEFT, CAME):
        files = []
        row_numbers = []
        for change in differences.changed_positions:
            if numbers := (change.deleted if side == LEFT else change.restored):
                files.append(change.file)
                row_numbers.append(numbers)
        if files:
            scans[side] = duck.scan_row_numbers(differences.table, files, row_numbers, fields)
    return scans


def _cancel_equal_rows_sql(duck: DuckDBEngine, rows: str, fields: Sequence[Field]) -> str:
    """Return a query for the rows that are left once each has been paired with an equal one."""
    columns = positional_names(len(fields))
    # The signature keeps apart the values that GROUP BY takes for equal, such as 0 and -0.
    signed = f"SELECT *, {_signature_sql(duck, fields)} AS signature FROM ({rows})"
    grouped = ", ".join([*columns, "signature"])
    surplus = f"SELECT {grouped}, sum(side)::BIGINT AS surplus FROM ({signed}) GROUP BY {grouped}"
    copies = f"SELECT *, {duck.dialect.repeat_row_sql('abs(surplus)')} FROM ({surplus})"
    return f"SELECT {', '.join([*columns, 'sign(surplus)::INTEGER AS side'])} FROM ({copies})"


def _signature_sql(duck: DuckDBEngine, fields: Sequence[Field]) -> str:
    """Return a load's signature of a row, but one that also tells 0 from -0, as a query can."""
    signed = list(zip(positional_names(len(fields)), fields, strict=True))
    signs = [
        (f"signbit({column})", Field("", "boolean"))
        for column, field in signed
        if field.type in ("float", "double")
    ]
    return duck.dialect.signature_sql([*signed, *signs])
