"""GROUP BY: the aggregates and keys inside expressions become the columns of a new plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from weaver.engines.spark.conform.analysis import relations
from weaver.engines.spark.conform.analysis.context import Context
from weaver.engines.spark.conform.analysis.relations import Relation
from weaver.engines.spark.conform.problems import sql_error
from weaver.engines.spark.conform.sail.plans import Plan
from weaver.engines.spark.conform.typed.expressions import (
    Aggregate,
    Expr,
    Trait,
    array,
    case,
    fn,
    literal,
    rewrite,
    walk,
)
from weaver.engines.spark.conform.typed.ordering import normalize
from weaver.engines.spark.conform.values.types import BIGINT, BOOLEAN

_COMMUTATIVE = ("+", "*", "==", "and", "or", "&", "|", "^")
_MIRRORED = {">": "<", ">=": "<="}


@dataclass(frozen=True, slots=True)
class Groups:
    keys: tuple[Expr, ...] = ()
    sets: tuple[tuple[Expr, ...], ...] | None = None
    """The grouping sets of ROLLUP, CUBE or GROUPING SETS."""


def aggregate(
    context: Context, relation: Relation, groups: Groups, values: Sequence[Expr]
) -> tuple[Plan, list[Expr]]:
    """Group the relation, and return the values in terms of the grouped rows."""
    keys = list(dict.fromkeys(groups.keys))
    if any(key.has(Trait.AGGREGATE | Trait.WINDOW | Trait.GENERATOR) for key in keys):
        raise sql_error("GROUP BY cannot hold an aggregate, a window or a generator")
    nodes = (node for value in values for node in walk(value, Trait.AGGREGATE))
    calls = list(dict.fromkeys(node for node in nodes if node.op == "aggregate"))
    plan, prepared = compute_arguments(context, relations.apply_order(relation), calls)
    plan, key_columns = relations.compute(
        context, plan, [normalize(key, "GROUP BY") for key in keys]
    )
    set_columns: list[Expr] = []
    if groups.sets is not None:
        plan, key_columns, set_columns = _repeat_for_sets(context, plan, groups, key_columns)

    results = [context.new_column(call.type) for call in calls]
    grouped_by = list(dict.fromkeys([*key_columns, *set_columns]))
    outputs = [*grouped_by, *prepared]
    names = [column.value for column in grouped_by + results]
    if not outputs:
        outputs = [Expr("aggregate", BIGINT, (literal(1),), Aggregate("count"))]
        names = ["rows"]
    plan = Plan("aggregate", (plan,), tuple(outputs), tuple(names))

    replacements = dict(zip([*keys, *calls], [*key_columns, *results], strict=True))
    return plan, _replace_grouped(relation, groups, values, replacements, set_columns)


def _replace_grouped(
    relation: Relation,
    groups: Groups,
    values: Sequence[Expr],
    replacements: dict[Expr, Expr],
    set_columns: Sequence[Expr],
) -> list[Expr]:
    """Return the values with the grouped rows' columns in place of keys and aggregates."""
    keys = list(dict.fromkeys(groups.keys))
    nameable = relation.columns + relation.hidden + relation.files
    ungrouped = {column.value: column.name for column in nameable}

    computed_keys = {_order_operands(key): replacements[key] for key in keys if key.args}
    key_sizes = {key.size for key in computed_keys}

    def substitute(node: Expr) -> Expr | None:
        if node.op == "grouping":
            return _read_grouping_bits(node, keys, set_columns)
        if node in replacements and not node.is_literal:
            return replacements[node]
        if node.size in key_sizes and (key := computed_keys.get(_order_operands(node))):
            return key
        if node in ungrouped:
            raise sql_error(f"the column {ungrouped[node]!r} is neither grouped nor aggregated")
        return None

    def substitute_whole(value: Expr) -> Expr:
        is_nulled_constant = groups.sets is not None and value in keys
        return replacements[value] if is_nulled_constant else rewrite(value, substitute)

    return [substitute_whole(value) for value in values]


def _order_operands(value: Expr) -> Expr:
    """Return a form that `a + b` shares with `b + a`, and `a > b` with `b < a`."""
    operands = [_order_operands(operand) for operand in value.args]
    name = value.value
    if value.op == "call" and name in _MIRRORED:
        operands = operands[::-1]
        name = _MIRRORED[name]
    elif value.op == "call" and name in _COMMUTATIVE:
        operands.sort(key=hash)
    return replace(value, args=tuple(operands), value=name)


def compute_arguments(
    context: Context, plan: Plan, calls: Sequence[Expr]
) -> tuple[Plan, list[Expr]]:
    """Make columns of the calls' arguments. Sail confuses two calls that differ only in a cast."""
    needed = [value for call in calls for value in call.args if not _stays_inline(value)]
    plan, columns = relations.compute(context, plan, needed)
    remaining = iter(columns)
    return plan, [
        replace(
            call,
            args=tuple(value if _stays_inline(value) else next(remaining) for value in call.args),
        )
        for call in calls
    ]


def _stays_inline(argument: Expr) -> bool:
    """Return whether an argument must stay in its call, and not become a column.

    Sail wants some arguments as constants, such as lag()'s offset or a list of fractions.
    """
    if argument.op == "call" and argument.value == "array":
        return all(element.is_literal for element in argument.args)
    return argument.is_literal


def _repeat_for_sets(
    context: Context, plan: Plan, groups: Groups, key_columns: Sequence[Expr]
) -> tuple[Plan, list[Expr], list[Expr]]:
    """Repeat each row for each set, with NULL in the keys that the set leaves out.

    A set's number has a bit for each such key and, above those, its position among the sets.
    """
    keys = list(dict.fromkeys(groups.keys))
    numbers = []
    for position, members in enumerate(groups.sets or ()):
        number = position
        for key in keys:
            number *= 2
            if key not in members:
                number += 1
        numbers.append(literal(number, BIGINT))
    plan, set_number = relations.explode(context, plan, array(*numbers), is_outer=False)
    nulled = []
    for at, (key, column) in enumerate(zip(keys, key_columns, strict=True)):
        if all(key in members for members in groups.sets or ()):
            nulled.append(column)  # As a plain column, it can lead a load to its affected keys.
        else:
            bit = _get_bit(set_number, len(keys) - 1 - at)
            nulled.append(case((fn("==", BOOLEAN, bit, literal(0, BIGINT)), column)))
    plan, columns = relations.compute(context, plan, nulled)
    return plan, columns, [set_number]


def _get_bit(number: Expr, position: int) -> Expr:
    return fn("div", BIGINT, number, literal(1 << position, BIGINT)) % 2


def _read_grouping_bits(node: Expr, keys: Sequence[Expr], set_columns: Sequence[Expr]) -> Expr:
    """Return the value of `grouping()` or `grouping_id()`, from the number of the row's set."""
    if not set_columns:
        raise sql_error(f"{node.value}() needs ROLLUP, CUBE or GROUPING SETS")
    if node.value == "grouping_id" and (not node.args or list(node.args) == list(keys)):
        return set_columns[0] % (1 << len(keys))
    if node.value == "grouping" and len(node.args) == 1 and node.args[0] in keys:
        return _get_bit(set_columns[0], len(keys) - 1 - keys.index(node.args[0])).cast(node.type)
    raise sql_error(f"the arguments of {node.value}() are not those of GROUP BY")
