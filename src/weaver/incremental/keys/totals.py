"""Bring stored counts and sums up to date from the rows that left and came, and read no others.

The query is run on those two sets of rows. A group's new total is then the stored one, less that of
the rows that left, plus that of the rows that came.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from weaver.columns.fields import Field, duckdb_type
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.incremental.shapes.front_end import GroupTotals

_EXACT_TYPE = re.compile(r"U?(?:TINYINT|SMALLINT|INTEGER|BIGINT)|DECIMAL\(\d+,(\d+)\)")


def holds_exact_totals(totals: GroupTotals, fields: Sequence[Field], key: Collection[str]) -> bool:
    """Tell whether a Table has one row for each group, its count, and no rounded value."""
    if set(key) != totals.keys.keys() or totals.row_count not in (field.name for field in fields):
        return False
    for field in fields:
        if field.tsql_type and field.tsql_type.is_money:
            return False  # Its range is narrower than that of the type it is stored in.
        types = _list_types(totals, field)
        scales = set(map(_find_scale, types))
        is_unconverted_key = field.name in key and len(set(types)) == 1
        if not is_unconverted_key and (None in scales or len(scales) > 1):
            return False
    return True


def _list_types(totals: GroupTotals, field: Field) -> list[str]:
    """List each type that a column's value has on its way from the group to the file."""
    types = list(totals.totals.get(field.name) or [totals.keys[field.name]])
    if field.tsql_type:
        types.append(field.tsql_type.duckdb_type)
    return [*types, duckdb_type(field.type)]


def _find_scale(type_: str) -> int | None:
    """Return an exact number's count of decimal places, or None for any other type."""
    match = _EXACT_TYPE.fullmatch(type_)
    return int(match[1] or 0) if match else None


def adjust_totals(
    duck: DuckDBEngine,
    totals: GroupTotals,
    fields: Sequence[Field],
    *,
    stored: str,
    left: str,
    came: str,
) -> str | None:
    """Return a relation for the groups as they are now, or None if a sum may have become NULL.

    All the relations have the Table's columns as `c0`, `c1`... A total that overflows is an error.
    """
    names = {field.name: f"c{index}" for index, field in enumerate(fields)}
    columns = ", ".join(names.values())
    rows = " UNION ALL ".join(
        f"SELECT {columns}, '{origin}' AS origin FROM {relation}"
        for origin, relation in (("stored", stored), ("left", left), ("came", came))
    )
    values = [_adjusted_column_sql(totals, field, names[field.name]) for field in fields]
    doubts = [_may_be_null_sql(names[name]) for name in totals.nullable if name in names]
    keys = ", ".join(f"part.{names[name]}" for name in totals.keys)
    groups = duck.materialize(
        f"SELECT {', '.join(values)}, {' OR '.join(doubts) or 'false'} AS is_in_doubt "
        f"FROM ({rows}) part GROUP BY {keys} HAVING {_net_sum_sql(names[totals.row_count])} > 0"
    )
    if doubts and duck.has_rows(f"SELECT 1 FROM {groups} WHERE is_in_doubt"):
        return None
    return f"(SELECT {columns} FROM {groups})"


def _adjusted_column_sql(totals: GroupTotals, field: Field, column: str) -> str:
    """Return an item of the select list. Each cast fails where the query's own would."""
    if field.name in totals.keys:
        return column
    value = _net_sum_sql(column)
    for type_ in _list_types(totals, field):
        value = f"CAST({value} AS {type_})"
    return f"{value} AS {column}"


def _net_sum_sql(column: str) -> str:
    return f"sum(CASE WHEN origin = 'left' THEN -part.{column} ELSE part.{column} END)"


def _may_be_null_sql(column: str) -> str:
    """Return SQL that is true where the values that left may have been a group's last."""
    has_lost = f"count(part.{column}) FILTER (origin = 'left') > 0"
    has_gained = f"count(part.{column}) FILTER (origin = 'came') > 0"
    return f"({has_lost} AND NOT {has_gained} AND {_net_sum_sql(column)} = 0)"
