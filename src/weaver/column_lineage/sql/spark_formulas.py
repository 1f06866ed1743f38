"""Read sqlglot's tree of a Spark SQL expression."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlglot import exp

from weaver.column_lineage.graph import Use
from weaver.column_lineage.sql import tree as t
from weaver.util.spark_parser import UNIT_FUNCTIONS
from weaver.util.sqltext import word_set

_AGGREGATES = word_set(
    """ANY ANY_VALUE APPROX_COUNT_DISTINCT APPROX_PERCENTILE ARRAY_AGG AVG BIT_AND BIT_OR BIT_XOR
    BOOL_AND BOOL_OR COLLECT_LIST COLLECT_SET CORR COUNT COUNT_IF COVAR_POP COVAR_SAMP EVERY FIRST
    FIRST_VALUE KURTOSIS LAST LAST_VALUE MAX MAX_BY MEAN MEDIAN MIN MIN_BY MODE PERCENTILE
    PERCENTILE_APPROX PERCENTILE_CONT PERCENTILE_DISC SKEWNESS SOME STD STDDEV STDDEV_POP
    STDDEV_SAMP SUM TRY_AVG TRY_SUM VAR_POP VAR_SAMP VARIANCE"""
)
"""One that is missing here is taken for a key of GROUP BY ALL, which names too much, not little."""
_SESSION_VALUES = ("current_date", "current_timestamp", "current_user")
_CLAUSE_USES = {
    (exp.Window, "partition_by"): Use.GROUP,
    (exp.Window, "order"): Use.ORDER,
    (exp.Filter, "expression"): Use.FILTER,
}
_ORDERED_LISTS = ("listagg", "string_agg")
"""Any other function with WITHIN GROUP, such as a percentile, is computed from what it orders."""
_AROUND_A_CALL = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)


class UnknownSyntax(Exception):
    """A query has a part whose meaning is not known here."""


class _Part(NamedTuple):
    node: Any
    use: Use
    parameters: frozenset[str]
    """The parameters of the lambdas around it, in lower case."""


def read_formula(
    root: Any, read_query: Callable[[Any], t.Query], windows: Mapping[str, Any]
) -> t.Formula:
    """Read an expression, or a list of them as if they were one."""
    words: list[str] = []
    operands: list[tuple[t.Operand, Use]] = []
    has_aggregate = has_window = False
    unused_windows = {id(window) for window in windows.values()}
    waiting = [_Part(root, Use.VALUE, frozenset())]
    while waiting:
        part = waiting.pop()
        node = part.node
        if operand := _read_operand(part, read_query):
            operands.append((operand, part.use))
            words.append(t.OPERAND_WORD)
        elif isinstance(node, list):
            words.append(str(len(node)))
            waiting += [part._replace(node=member) for member in reversed(node)]
        elif isinstance(node, exp.Paren | exp.Alias) and not isinstance(node.parent, exp.Anonymous):
            waiting.append(part._replace(node=node.this))
        elif isinstance(node, exp.Expr):
            has_aggregate = has_aggregate or _is_aggregate(node)
            words.append(f"{node.key} {node.name.lower() if type(node) is exp.Anonymous else ''}")
            waiting += reversed(list(_list_children(part)))
            if isinstance(node, exp.Window):
                has_window = True
                base = windows.get(node.alias.lower())
                if id(base) in unused_windows:
                    unused_windows.remove(id(base))
                    waiting.append(part._replace(node=base))
        else:
            words.append(repr(node))
    return t.Formula(t.join_formula_words(words), tuple(operands), has_aggregate, has_window)


def _read_operand(part: _Part, read_query: Callable[[Any], t.Query]) -> t.Operand | None:
    node = part.node
    if star := read_star(node):
        is_counted = isinstance(node.parent, exp.Anonymous) and node.parent.name.lower() == "count"
        return None if is_counted else star
    if isinstance(node, exp.Column):
        path = tuple(each.name for each in node.parts)
        is_function = len(path) == 1 and path[0].lower() in _SESSION_VALUES
        if is_function or path[0].lower() in part.parameters:
            return None
        return t.ColumnName(path)
    if isinstance(node, exp.Placeholder):
        return t.VariableName(f":{node.name.lower()}")
    if isinstance(node, exp.Exists):
        return t.Subquery(read_query(node.this), gives_values=False)
    if isinstance(node, exp.Query | exp.Values):
        return t.Subquery(read_query(node))
    return None


def read_star(node: Any) -> t.Star | None:
    """Return the `*` that a node is, if it is one."""
    qualifier: t.Path = ()
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
        qualifier = tuple(each.name for each in node.parts[:-1])
        node = node.this
    if not isinstance(node, exp.Star):
        return None
    excluded = node.args.get("except_") or ()
    return t.Star(qualifier, tuple(each.name for each in excluded if not each.args.get("table")))


def _list_children(part: _Part) -> Iterator[_Part]:
    node = part.node
    if isinstance(node, exp.Lambda):
        names = {each.name.lower() for each in node.expressions}
        part = part._replace(parameters=part.parameters | names)
    if type(node) is exp.Anonymous:
        if node.name.lower() == "identifier":
            raise UnknownSyntax  # It names a column by a text.
        arguments = list(node.expressions)
        if node.name.lower() in UNIT_FUNCTIONS and len(arguments) == 3:
            arguments[0] = arguments[0].name.lower()
        yield part._replace(node=arguments)
        return
    for key, child in node.args.items():
        if child is not None and child is not False:
            yield part._replace(node=key)
            yield part._replace(node=child, use=_find_use(node, key) or part.use)


def _find_use(node: Any, key: str) -> Use | None:
    """Return the use of the columns in one clause of a call, unless they give its value."""
    if isinstance(node, exp.WithinGroup) and key == "expression":
        return Use.ORDER if node.this.name.lower() in _ORDERED_LISTS else None
    return _CLAUSE_USES.get((type(node), key))


def _is_aggregate(node: Any) -> bool:
    if not (isinstance(node, exp.Anonymous) and node.name.upper() in _AGGREGATES):
        return False
    while isinstance(node.parent, _AROUND_A_CALL):
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")
