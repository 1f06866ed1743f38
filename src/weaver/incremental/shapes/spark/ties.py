"""Find out whether ties leave a plan more than one right answer, by running a part of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyspark.errors import PySparkException

from weaver.engines.spark.conform.analysis.windows import WHOLE_PARTITION
from weaver.engines.spark.conform.problems import Refusal
from weaver.engines.spark.conform.sail.decorrelating import find_outer_columns
from weaver.engines.spark.conform.sail.plans import Plan
from weaver.engines.spark.conform.typed.expressions import Aggregate, Expr, literal
from weaver.engines.spark.conform.values.types import BIGINT, VOID
from weaver.incremental.shapes.building import explain_ties
from weaver.incremental.shapes.nodes import Choice, Replacements
from weaver.incremental.shapes.spark.statements import ResolvedQuery
from weaver.model.load_methods import FullReason

_IGNORE_ORDER = (
    *("count", "sum", "min", "max", "product", "bit_and", "bit_or", "bit_xor"),
    *("var_pop", "covar_pop", "rank", "dense_rank", "percent_rank", "cume_dist"),
    "collect_set",  # The resolver sorts it.
)
"""Sail's functions that give one result, however the rows that tie are ordered."""
_UNORDERED_GROUP = FullReason(
    "an aggregate such as first, collect_list or median takes its group's rows in any order, "
    "so two loads could disagree",
    "Keep that GROUP BY in a Table of its own.",
)
_COUNT = Expr("aggregate", BIGINT, (literal(1),), Aggregate("count"))


def split_window(call: Expr) -> tuple[Sequence[Expr], Sequence[Expr]]:
    """Return the keys of a window's PARTITION BY, and those of its ORDER BY."""
    _, layout = call.value
    order_start = len(call.args) - len(layout.directions)
    return call.args[order_start - layout.partitions : order_start], call.args[order_start:]


def name_function(how: Aggregate) -> str:
    """Return a function's name, unless it is one that the resolver has written in Python."""
    return how.name.upper() if isinstance(how.name, str) else "an aggregate"


class TieFinder:
    """Makes the choices of one query. Nothing runs until one of them is asked."""

    def __init__(self, query: ResolvedQuery):
        self._query = query

    def list_window_choices(
        self, rows: Plan, call: Expr, names: Iterable[str]
    ) -> tuple[Choice, ...]:
        """Return a window function's choice, unless rows that tie all get the same result."""
        how, layout = call.value
        counts_rows = layout.frame.startswith("ROWS") and layout.frame != WHOLE_PARTITION
        if how.name in _IGNORE_ORDER and not counts_rows:
            return ()
        keys, order = split_window(call)
        reason = explain_ties(name_function(how))
        return (self._make_choice(reason, rows, [*keys, *order], names),)

    def list_group_choices(self, groups: Plan) -> tuple[Choice, ...]:
        """Return a choice for each aggregate that may depend on the order of its group's rows."""
        keys = [node for node in groups.expressions if node.op == "column"]
        return tuple(
            self._make_choice(_UNORDERED_GROUP, groups.inputs[0], keys, _name(call.args))
            for call in groups.expressions
            if call.op == "aggregate" and call.value.name not in _IGNORE_ORDER
        )

    def list_limit_choices(self, limit: Plan, names: Iterable[str]) -> tuple[Choice, ...]:
        """Return the choice that LIMIT or OFFSET makes among rows that tie."""
        (rows,) = limit.inputs
        order = rows.expressions if rows.kind == "sort" else ()
        return (self._make_choice(explain_ties(limit.kind.upper()), rows, order, names),)

    def _make_choice(
        self, reason: FullReason, rows: Plan, same: Sequence[Expr], differing: Iterable[str]
    ) -> Choice:
        """Return a choice that is open if two rows agree in `same`, and yet differ."""
        read_names = [name for name in differing if name in self._query.read_names]

        def is_open(replacements: Replacements) -> bool:
            if find_outer_columns(rows):
                return True  # It cannot run without a row of the outer query.
            try:
                return self._query.has_rows(_plan_ties(rows, _name(same), read_names), replacements)
            except (PySparkException, Refusal):  # A map, for one, cannot be compared.
                return True

        return Choice(reason, is_open)


def _name(nodes: Iterable[Expr]) -> list[str]:
    """Return the names of the columns among some operands. The others are constants."""
    return [node.value for node in nodes if node.op == "column"]


def _plan_ties(rows: Plan, same: Sequence[str], differing: Sequence[str]) -> Plan:
    versions = _count_groups(rows, [*same, *differing], "copies")
    counted = _count_groups(versions, same, "versions")
    return Plan("filter", (counted,), (Expr("column", BIGINT, value="versions") > 1,))


def _count_groups(rows: Plan, keys: Sequence[str], count_name: str) -> Plan:
    names = tuple(dict.fromkeys(keys))
    columns = [Expr("column", VOID, value=name) for name in names]  # Sail knows their types.
    return Plan("aggregate", (rows,), (*columns, _COUNT), (*names, count_name))
