"""Recognise a query that gives only its groups' keys, counts and exact sums."""

from __future__ import annotations

from weaver.incremental.shapes.front_end import GroupTotals
from weaver.incremental.shapes.nodes import Partition, Shape, is_row_by_row
from weaver.tsql.bound import nodes as b, statements as bound
from weaver.tsql.semantics.types import SqlType

_COUNTS = ("COUNT", "COUNT_BIG")


def find_group_totals(result: bound.ReturnRows, shape: Shape) -> GroupTotals | None:
    """Return what each column is, if every stored row adds to the result by itself."""
    select = result.query.body if isinstance(result.query, b.With) else result.query
    # A join, a subquery, a window or DISTINCT would each be one more part of the shape.
    if not (isinstance(shape, Partition) and is_row_by_row(shape.input)):
        return None
    if not (isinstance(select, b.Select) and select.group_by) or select.having:
        return None
    every_key = set(range(len(select.group_by.keys)))
    if [set(positions) for positions in select.group_by.sets] != [every_key]:
        return None

    keys = {}
    shown_keys = set()
    totals = {}
    row_counts = []
    nullable = []
    for column, value in zip(result.columns, select.outputs, strict=True):
        if type(value) is b.GroupKey and _has_one_spelling(value.type):
            keys[column.name] = value.type.duckdb_type
            shown_keys.add(value.position)
            continue
        call, kinds = _unwrap_casts(value)
        if not isinstance(call, b.AggregateCall):
            return None
        if not (_is_total(call) and all(map(_adds_exactly, kinds))):
            return None
        totals[column.name] = tuple(kind.duckdb_type for kind in kinds)
        if _counts_rows(call):
            row_counts.append(column.name)
        if call.name == "SUM" and call.arguments[0].nullable:
            nullable.append(column.name)
    if shown_keys != every_key or not row_counts:
        return None
    return GroupTotals(keys, totals, row_counts[0], nullable)


def _unwrap_casts(value: b.Expression) -> tuple[b.Expression, list[SqlType]]:
    """Return what is inside any casts, and the types that it passes through."""
    kinds = [value.type]
    while isinstance(value, b.Cast) and not value.is_try:
        value = value.operand
        kinds.insert(0, value.type)
    return value, kinds


def _is_total(call: b.AggregateCall) -> bool:
    return call.name in ("SUM", *_COUNTS) and not call.window and "DISTINCT" not in call.settings


def _counts_rows(call: b.AggregateCall) -> bool:
    """Tell whether a call is `count(*)`, or counts a constant as `count(1)` does."""
    return call.name in _COUNTS and all(value.constant is not None for value in call.arguments)


def _adds_exactly(kind: SqlType) -> bool:
    return kind.is_integer or kind.name == "decimal"


def _has_one_spelling(kind: SqlType) -> bool:
    """Tell whether equal values are the very same. Which text a group shows depends on its rows."""
    return _adds_exactly(kind) or kind.name in ("date", "bit")
