"""The plan that Sail gets, and how it is written as Spark Connect's messages."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyspark.sql.connect import proto

from weaver.engines.spark import compat
from weaver.engines.spark.conform.sail import text
from weaver.engines.spark.conform.sail.empty_batches import move_error_to_else
from weaver.engines.spark.conform.typed.expressions import Expr, Trait, rewrite, volatile, walk
from weaver.engines.spark.conform.typed.python import Registration
from weaver.engines.spark.conform.values import types
from weaver.engines.spark.conform.values.types import Type

_INPUT_FIELDS = {
    "join": ("left", "right"),
    "set_op": ("left_input", "right_input"),
}
_LITERAL_FIELDS = {
    **{name: name for name in ("boolean", "float", "double", "string", "binary", "date")},
    "tinyint": "byte",
    "smallint": "short",
    "int": "integer",
    "bigint": "long",
    "timestamp": "timestamp",
    "timestamp_ntz": "timestamp_ntz",
    "daytime": "day_time_interval",
    "yearmonth": "year_month_interval",
}
_ROW_ID = volatile("monotonically_increasing_id", types.BIGINT)
_subquery_ids = itertools.count(1 << 40)
"""These stay clear of the numbers that PySpark gives to its plans."""


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    kind: str
    """A kind of Spark Connect relation, `leaf`, or `extend` for a projection of * and more."""
    inputs: tuple[Plan, ...] = ()
    expressions: tuple[Expr, ...] = ()
    names: tuple[str, ...] = ()
    settings: Any = None
    """A message with the relation's other fields or, for a leaf, the whole relation."""


def walk_plan(root: Plan) -> Iterator[Plan]:
    """Yield each step of a plan, but not those of its subqueries."""
    waiting = [root]
    while waiting:
        plan = waiting.pop()
        yield plan
        waiting += plan.inputs


def find_defined_names(root: Plan) -> set[str]:
    return {name for plan in walk_plan(root) for name in plan.names}


def make_one_row_plan() -> Plan:
    return Plan("leaf", settings=proto.Relation(range=proto.Range(start=0, end=1, step=1)))


class Writer:
    """Fills messages from the top down, since Protobuf refuses to merge one that is deep."""

    def __init__(self, register: Callable[[Registration], None]):
        self._register = register
        self._subqueries: list[tuple[int, Plan]] = []
        self._lambdas = itertools.count()

    def write(self, plan: Plan, target: Any) -> None:
        self._write_plan(plan, target)
        if not self._subqueries:
            return
        root = proto.Relation()
        root.CopyFrom(target)
        target.Clear()
        target.with_relations.root.CopyFrom(root)
        while self._subqueries:
            number, subquery = self._subqueries.pop()
            reference = target.with_relations.references.add()
            self._write_plan(Plan("extend", (subquery,)), reference)
            reference.common.plan_id = number

    def _write_plan(self, root: Plan, root_target: Any) -> None:
        waiting = [(root, root_target, "")]
        while waiting:
            plan, target, parent_kind = waiting.pop()
            if plan.kind == "leaf":
                target.CopyFrom(plan.settings)
                continue
            if plan.kind == "filter" and _ROW_ID in walk(plan.expressions[0], Trait.VOLATILE):
                plan = self._number_rows_first(plan)
            if plan.kind in ("limit", "offset") and parent_kind != "limit":
                target = _write_fence(target)
            body = getattr(target, "project" if plan.kind == "extend" else plan.kind)
            if plan.settings is not None:
                body.CopyFrom(plan.settings)
            self._write_body(plan, body)
            fields = _INPUT_FIELDS.get(plan.kind, ("input",))
            for child, field in zip(plan.inputs, fields, strict=True):
                waiting.append((child, getattr(body, field), plan.kind))

    def _number_rows_first(self, plan: Plan) -> Plan:
        """Move the row number in a filter into a column below it.

        Sail numbers rows in a projection, but not in a filter.
        """
        column = Expr("column", types.BIGINT, value=f"row{next(self._lambdas)}")
        numbered = Plan("extend", plan.inputs, (_ROW_ID,), (column.value,))
        return Plan("filter", (numbered,), (rewrite(plan.expressions[0], {_ROW_ID: column}.get),))

    def _write_body(self, plan: Plan, body: Any) -> None:
        match plan.kind:
            case "project" | "extend":
                if plan.kind == "extend":
                    body.expressions.add().unresolved_star.SetInParent()
                for value, name in zip(plan.expressions, plan.names, strict=True):
                    self._write_named(value, name, body.expressions.add())
            case "aggregate":
                body.group_type = body.GROUP_TYPE_GROUPBY
                for value, name in zip(plan.expressions, plan.names, strict=True):
                    if value.op == "column":
                        self._write(value, body.grouping_expressions.add(), {})
                    else:
                        self._write_named(value, name, body.aggregate_expressions.add())
            case "filter":
                self._write(plan.expressions[0], body.condition, {})
            case "join" if plan.expressions:
                self._write(plan.expressions[0], body.join_condition, {})
            case "sort":
                for key, order in zip(plan.expressions, body.order, strict=True):
                    self._write(key, order.child, {})
            case "repartition_by_expression":
                for key in plan.expressions:
                    self._write(key, body.partition_exprs.add(), {})
            case "to_df":
                body.column_names.extend(plan.names)

    def _write_named(self, value: Expr, name: str, target: Any) -> None:
        target.alias.name.append(name)
        if value.op == "metadata":
            target.alias.metadata, value = value.value, value.args[0]
        self._write(value, target.alias.expr, {})

    def _write(self, value: Expr, target: Any, variables: dict[str, str]) -> None:
        match value.op:
            case "column":
                target.unresolved_attribute.unparsed_identifier = value.value
            case "literal":
                _write_literal(value, target)
            case "call" | "volatile" | "python":
                target.unresolved_function.function_name = self.register_function(value.value)
                for argument in _settle_array_types(move_error_to_else(value).args):
                    self._write(argument, target.unresolved_function.arguments.add(), variables)
            case "cast" | "try_cast":
                self._write(value.args[0], target.cast.expr, variables)
                target.cast.type.CopyFrom(_to_type_message(value.type))
                if value.op == "try_cast":
                    target.cast.eval_mode = target.cast.EVAL_MODE_TRY
            case "field":
                self._write(value.args[0], target.unresolved_extract_value.child, variables)
                target.unresolved_extract_value.extraction.literal.string = value.value
            case "keyword":
                target.named_argument_expression.key = value.value
                self._write(value.args[0], target.named_argument_expression.value, variables)
            case "lambda":
                parameters = {
                    variable.value: f"v{next(self._lambdas)}" for variable in value.args[1:]
                }
                for name in parameters.values():
                    target.lambda_function.arguments.add().name_parts.append(name)
                self._write(value.args[0], target.lambda_function.function, variables | parameters)
            case "variable":
                target.unresolved_named_lambda_variable.name_parts.append(variables[value.value])
            case "subquery" | "exists":
                subquery = target.subquery_expression
                subquery.plan_id = next(_subquery_ids)
                subquery.subquery_type = subquery.SUBQUERY_TYPE_SCALAR
                if value.op == "exists":
                    subquery.subquery_type = subquery.SUBQUERY_TYPE_EXISTS
                self._subqueries.append((subquery.plan_id, value.value))
            case _:
                # The messages have no FILTER and no IGNORE NULLS.
                target.expression_string.expression = text.write(value, self.register_function)

    def register_function(self, function: str | Registration) -> str:
        """Return a function's name in Sail, after registering it if it is written in Python."""
        if isinstance(function, str):
            return function
        self._register(function)
        return function.name


def _settle_array_types(arguments: tuple[Expr, ...]) -> Iterable[Expr]:
    """Return a call's arguments, with a cast on each array if one of them is a lambda.

    Sail fails if it finds, after it has planned a lambda, that no element can be NULL.
    """
    if all(argument.op != "lambda" for argument in arguments):
        return arguments
    return [
        each.try_cast(each.type) if each.op != "lambda" and each.type.name == "array" else each
        for each in arguments
    ]


@lru_cache(maxsize=1024)
def _to_type_message(type_: Type) -> Any:
    return compat.type_to_message(types.to_spark(type_))


def _write_fence(target: Any) -> Any:
    """Write a step that changes nothing, and return the place for its input.

    Without it Sail moves a later sort below a LIMIT or an OFFSET, and keeps other rows, or fewer.
    """
    target.repartition.num_partitions = 1
    target.repartition.shuffle = False
    return target.repartition.input


def _write_literal(value: Expr, target: Any) -> None:
    type_ = value.type
    if value.value is None:
        if type_ != types.VOID:
            target.cast.type.CopyFrom(_to_type_message(type_))
            target = target.cast.expr
        target.literal.null.null.SetInParent()
    elif type_.is_decimal:
        number = target.literal.decimal
        number.value = f"{value.value:.{type_.scale}f}"
        number.precision, number.scale = type_.precision, type_.scale
    elif type_ == types.CALENDAR:
        span = target.literal.calendar_interval
        span.months, span.days, span.microseconds = value.value
    else:
        if type_.is_interval:
            target.cast.type.CopyFrom(_to_type_message(type_))
            target = target.cast.expr
        setattr(target.literal, _LITERAL_FIELDS[type_.name], value.value)
