"""Compare new rows with the stored ones, by key and signature.

No two of the stored rows may share a key: see `duplicates`.
"""

from __future__ import annotations

from typing import Literal

from weaver.engines.columns import column_list_sql, differs_sql, keys_equal_sql
from weaver.engines.dialect import Dialect
from weaver.rows.names import DELETE_COUNT, DELETES, INSERT_COUNT, STORED, UPDATE_COUNT, UPSERTS
from weaver.rows.plan import Count, CountRows, If, Query, Steps, Sum, placeholder
from weaver.rows.rejects import missing_value_reason_sql
from weaver.rows.rules import RowRules

JOINED_COUNT = placeholder("joined_count")
"""How many new rows the comparison saw, plus the stored rows that it would delete."""
UPSERT_COUNT = placeholder("upsert_count")
INCOMPLETE_COUNT = placeholder("incomplete_count")
"""How many of the upserts lack a key, or a value that they must have."""
_JOINED = placeholder("joined")
_MAJORITY = placeholder("majority")
"""By how many the upserts outnumber the other rows of the join."""

# The `state` of a row of the join. It says what its values would, and is far quicker to read.
_UNCHANGED, _GONE, _CHANGED, _INCOMPLETE = range(4)
_IS_UPSERT = f"state >= {_CHANGED}"
_IS_DELETE = f"state = {_GONE}"

Join = Literal["FULL", "LEFT"]
"""A full join also finds the stored rows that the new ones lack."""


def plan_diff(rules: RowRules, rows: str, join: Join) -> Steps:
    """Plan to find `UPSERTS` and `DELETES`, in one pass over the rows and one over the Table."""
    if isinstance(rules.dialect, Dialect):
        return _plan_packed_diff(rules, rules.dialect, rows, join)
    return _plan_flat_diff(rules, rows, join)


def _plan_flat_diff(rules: RowRules, rows: str, join: Join) -> Steps:
    """Plan to keep only the rows of the join that differ, for a dialect that has no structs."""
    upsert_values = _list_upsert_values(rules)
    values = ", ".join(f"{value} AS {name}" for name, value in upsert_values.items())
    new = f"SELECT *, {rules.signature_sql} AS signature FROM {rows}"
    old = f"SELECT *{rules.preserved_columns_sql} FROM {STORED}"
    joined = (
        f"SELECT {values}, old.pos, new.signature FROM ({new}) new "
        f"{join} JOIN ({old}) old ON {keys_equal_sql(rules.key, 'new', 'old')} "
        f"WHERE CASE WHEN {is_unchanged_sql(rules)} THEN 0 ELSE 1 END = 1"
    )
    upserts = f"SELECT {', '.join(upsert_values)}, pos FROM {_JOINED} WHERE signature IS NOT NULL"
    kinds = "pos IS NULL", "pos IS NOT NULL AND signature IS NOT NULL", "signature IS NULL"
    counts = ", ".join(f"sum(CAST(CASE WHEN {kind} THEN 1 END AS BIGINT))" for kind in kinds)
    return (
        Query(_JOINED, joined),
        Count((INSERT_COUNT, UPDATE_COUNT, DELETE_COUNT), f"SELECT {counts} FROM {_JOINED}"),
        Query(UPSERTS, upserts),
        Query(DELETES, f"SELECT pos FROM {_JOINED} WHERE signature IS NULL"),
    )


def _plan_packed_diff(rules: RowRules, dialect: Dialect, rows: str, join: Join) -> Steps:
    """Plan to keep a narrow row for every key, so that the join also counts the new rows."""
    counts = {
        JOINED_COUNT: "count(*)",
        UPSERT_COUNT: f"count(*) FILTER (WHERE {_IS_UPSERT})",
        UPDATE_COUNT: f"count(pos) FILTER (WHERE {_IS_UPSERT})",
        DELETE_COUNT: f"count(*) FILTER (WHERE {_IS_DELETE})",
        INCOMPLETE_COUNT: f"count(*) FILTER (WHERE state = {_INCOMPLETE})",
    }
    changed_row = dialect.element_sql("changed", "0")
    values = ", ".join(f"{changed_row}.{name} AS {name}" for name in _list_upsert_values(rules))
    upserts = f"SELECT {values}, pos FROM {_JOINED} WHERE {_IS_UPSERT}"
    deletes = f"SELECT pos FROM {_JOINED} WHERE {_IS_DELETE}"
    return (
        Query(_JOINED, _join_sql(rules, dialect, rows, join)),
        Count(tuple(counts), f"SELECT {', '.join(counts.values())} FROM {_JOINED}"),
        Sum(INSERT_COUNT, add=(UPSERT_COUNT,), subtract=(UPDATE_COUNT,)),
        *_plan_upserts(dialect, upserts),
        _plan_unless_empty(DELETES, deletes, DELETE_COUNT),
    )


def _plan_upserts(dialect: Dialect, query: str) -> Steps:
    """Plan to copy the upserts out of the join, unless that would hold most of it twice."""
    copy = _plan_unless_empty(UPSERTS, query, UPSERT_COUNT)
    if not dialect.keeps_tables_in_memory:
        return (copy,)
    return (
        Sum(_MAJORITY, add=(UPSERT_COUNT, UPSERT_COUNT), subtract=(JOINED_COUNT,)),
        If((_MAJORITY,), then=(Query(UPSERTS, f"({query})", "inline"),), otherwise=(copy,)),
    )


def plan_deletes(rules: RowRules, candidates: str, *, unless_in: str) -> Steps:
    """Plan to delete these stored rows, except those whose key is in another relation."""
    has_key = keys_equal_sql(rules.key, "old", "new")
    unless_present = rules.dialect.anti_join_sql(f"{unless_in} new", has_key)
    deletes = f"SELECT old.pos FROM {candidates} old {unless_present}"
    return Query(DELETES, deletes), CountRows(DELETE_COUNT, DELETES)


def is_unchanged_sql(rules: RowRules) -> str:
    """Return SQL that is true where the rows `new` and `old` of one key need no update.

    The signature leaves out the key, whose letter case can change in a case-insensitive Warehouse.
    """
    conditions = ["new.signature = old.signature"]
    for column in rules.key:
        if column.ignores_case:
            conditions.append(f"{column.spelling_sql('new')} = {column.spelling_sql('old')}")
    if rules.compared_columns:
        conditions.append(f"NOT ({differs_sql(rules.compared_columns, 'new', 'old')})")
    return " AND ".join(conditions)


def _join_sql(rules: RowRules, dialect: Dialect, rows: str, join: Join) -> str:
    """Return a query with a row for each key, in which `changed` holds the values to write."""
    new = (
        f"SELECT {column_list_sql(rules.columns)}, {rules.signature_sql} AS signature, "
        f"{missing_value_reason_sql(rules)} IS NULL AS is_complete FROM {rows}"
    )
    # Fetching the preserved values here saves a second pass over the Table.
    old = (
        f"SELECT {column_list_sql(rules.key)}, signature, pos{rules.preserved_columns_sql} "
        f"FROM {rules.compared_rows or STORED}"
    )
    state = (
        f"CASE WHEN new.signature IS NULL THEN {_GONE} WHEN NOT new.is_complete THEN {_INCOMPLETE} "
        f"WHEN {is_unchanged_sql(rules)} THEN {_UNCHANGED} ELSE {_CHANGED} END"
    )
    upsert_values = _list_upsert_values(rules)
    values = ", ".join(f"{value} AS {name}" for name, value in upsert_values.items())
    joined = (
        f"SELECT {values}, old.pos, CAST({state} AS TINYINT) AS state "
        f"FROM ({new}) new {join} JOIN ({old}) old ON {keys_equal_sql(rules.key, 'new', 'old')}"
    )
    # A list costs a few bytes where it is NULL, however wide the row that it would have held.
    row = dialect.array_sql([dialect.struct_sql({name: name for name in upsert_values})])
    return f"SELECT pos, state, CASE WHEN {_IS_UPSERT} THEN {row} END AS changed FROM ({joined})"


def _list_upsert_values(rules: RowRules) -> dict[str, str]:
    """Return each column of an upsert, with the SQL that takes it from its side of the join."""
    new_values = {column.sql: f"new.{column.sql}" for column in rules.columns}
    old_values = {name: f"old.{name}" for name in rules.preserved_columns}
    return new_values | old_values


def _plan_unless_empty(name: str, query: str, count: str) -> If:
    """Skip a query that has no rows, since planning it costs more than comparing a small table."""
    empty = Query(name, f"({query} LIMIT 0)", "inline")
    return If((count,), then=(Query(name, query),), otherwise=(empty,))
