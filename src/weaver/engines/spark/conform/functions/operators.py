"""Arithmetic, and the operators on bits."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial

from weaver.engines.spark.conform.analysis.rules import Call, Family
from weaver.engines.spark.conform.problems import sql_error
from weaver.engines.spark.conform.typed.casts import Mode, evaluate_in_order, narrow
from weaver.engines.spark.conform.typed.coercion import find_wider_type
from weaver.engines.spark.conform.typed.expressions import (
    Expr,
    case,
    fail,
    fn,
    hide_from_optimizer,
    literal,
    null,
    share,
)
from weaver.engines.spark.conform.values import types
from weaver.engines.spark.conform.values.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    MAX_PRECISION,
    STRING,
    VOID,
    Type,
)

family = Family("operators")

_OPERATIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_WIDEST = 76
"""Sail has decimals of this many digits, in which nothing that Spark can hold overflows."""
OPERANDS = "exact numeric|string|void, exact numeric|string|void"


def as_numbers(call: Call, left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """Give two operands one type, unless both are exact and one is a decimal, which keep theirs."""
    given = {left.type, right.type}
    if given <= {STRING, VOID} or (STRING in given and not call.is_ansi):
        if call.is_ansi and STRING in given and given <= {STRING, VOID} and call.name != "/":
            raise sql_error(f"{call.name} needs a number on one side: cast the text")
        left, right = (
            call.cast(side, DOUBLE) if side.type in (STRING, VOID) else side
            for side in (left, right)
        )
    common = find_wider_type(left.type, right.type, call.is_ansi)
    assert common is not None
    if common.is_decimal and VOID not in given:
        return _as_decimal(call, left), _as_decimal(call, right)
    return call.cast(left, common), call.cast(right, common)


def _as_decimal(call: Call, value: Expr) -> Expr:
    """Cast an exact operand to a decimal.

    Beside a decimal, a whole number that is written out has only the digits that it needs.
    """
    if value.is_written_integer and value.type != types.TINYINT:
        return literal(Decimal(value.value))
    return call.cast(value, types.as_decimal(value.type))


def fit_decimal_type(precision: int, scale: int) -> Type:
    """Return the decimal type of a result that needs this precision and scale.

    Past 38 digits, Spark gives up places after the point, down to six.
    """
    if precision <= MAX_PRECISION:
        return types.decimal(precision, scale)
    return types.decimal(MAX_PRECISION, max(MAX_PRECISION - (precision - scale), min(scale, 6)))


def _widen(value: Expr, scale: int | None = None) -> Expr:
    return value.try_cast(types.decimal(_WIDEST, value.type.scale if scale is None else scale))


@family.rule(f"+ - *({OPERANDS})")
def _add_or_multiply(call: Call, left: Expr, right: Expr) -> Expr:
    def build(first: Expr, second: Expr) -> Expr:
        return calculate(call.name, first, second, call.mode)

    return evaluate_in_order(build, *as_numbers(call, left, right), call.mode)


def calculate(symbol: str, left: Expr, right: Expr, mode: Mode) -> Expr:
    """Add, subtract or multiply two operands from `as_numbers`."""
    operation = _OPERATIONS[symbol]
    type_ = left.type
    if type_.is_decimal:
        return _calculate_decimal(symbol, left, right, mode)
    if type_.is_floating or mode is Mode.LEGACY:
        return operation(left, right)
    # Sail wraps round, so work in a type that cannot overflow.
    wider = types.decimal(19, 0) if type_ == BIGINT else BIGINT
    return narrow(operation(left.try_cast(wider), right.try_cast(wider)), type_, mode)


def _calculate_decimal(symbol: str, left: Expr, right: Expr, mode: Mode) -> Expr:
    first = left.type
    second = right.type
    if symbol == "*":
        precision = first.precision + second.precision + 1
        scale = first.scale + second.scale
    else:
        scale = max(first.scale, second.scale)
        precision = max(first.whole_digits, second.whole_digits) + scale + 1
    result = fit_decimal_type(precision, scale)
    if precision <= MAX_PRECISION:
        return _OPERATIONS[symbol](left, right).try_cast(result)
    return narrow(_OPERATIONS[symbol](_widen(left), _widen(right)), result, mode)


def guard_divisor(left: Expr, right: Expr, mode: Mode, build: Callable[[Expr, Expr], Expr]) -> Expr:
    """Give `build` a divisor that is never zero. NULL divided by zero is NULL in either mode."""
    if right.is_literal and right.value:
        return build(left, right)

    zero = literal(Decimal(0) if right.type.is_decimal else 0).try_cast(right.type)

    def without_zero(divisor: Expr, instead: Expr) -> Expr:
        return case((divisor.eq(zero), instead), otherwise=divisor)

    def checked(dividend: Expr, divisor: Expr) -> Expr:
        error = case((dividend.is_not_null(), fail(divisor.type, "division by zero")))
        result = build(dividend, without_zero(divisor, error))
        # Sail adds its own check, which fails for an empty batch. Only that takes this THEN.
        never = hide_from_optimizer(fn("<=>", BOOLEAN, divisor, zero)).is_null()
        return case((never, null(result.type)), otherwise=result)

    if mode is Mode.ANSI:
        return evaluate_in_order(
            lambda by, dividend: share(checked, dividend, by), right, left, mode
        )
    return share(lambda divisor: build(left, without_zero(divisor, null(divisor.type))), right)


@family.rule(f"/({OPERANDS})")
def _divide(call: Call, left: Expr, right: Expr) -> Expr:
    return divide(call, left, right, call.mode)


def divide(call: Call, left: Expr, right: Expr, mode: Mode) -> Expr:
    if not {left.type.name, right.type.name} & {"decimal", "string"}:
        left = call.cast(left, DOUBLE)
        right = call.cast(right, DOUBLE)
    left, right = as_numbers(replace(call, name="/"), left, right)
    if not left.type.is_decimal:
        return guard_divisor(
            call.cast(left, DOUBLE), call.cast(right, DOUBLE), mode, operator.truediv
        )
    first = left.type
    second = right.type
    scale = max(6, first.scale + second.precision + 1)
    result = fit_decimal_type(first.whole_digits + second.scale + scale, scale)
    return guard_divisor(left, right, mode, partial(divide_decimals, result=result, mode=mode))


def divide_decimals(left: Expr, right: Expr, result: Type, mode: Mode) -> Expr:
    """Divide two decimals, and round the quotient to `result`.

    Sail cuts a quotient off four places past the dividend's. One to spare is enough.
    """
    scale = max(left.type.scale, result.scale - 3)
    if left.type.whole_digits + scale + 4 + right.type.scale <= MAX_PRECISION:
        quotient = left.try_cast(types.decimal(left.type.whole_digits + scale, scale)) / right
    else:
        quotient = _widen(left, scale) / _widen(right)
    return narrow(quotient, result, mode)


@family.rule(f"% mod({OPERANDS})")
def _mod(call: Call, left: Expr, right: Expr) -> Expr:
    left, right = as_numbers(call, left, right)
    first = left.type
    second = right.type
    if not first.is_decimal:
        return guard_divisor(left, right, call.mode, operator.mod).try_cast(first)
    scale = max(first.scale, second.scale)
    result = fit_decimal_type(min(first.whole_digits, second.whole_digits) + scale, scale)
    if max(first.whole_digits, second.whole_digits) + scale > MAX_PRECISION:
        left = _widen(left)
        right = _widen(right)
    return guard_divisor(left, right, call.mode, operator.mod).try_cast(result)


@family.rule("div(exact integral|decimal|string|void, exact integral|decimal|string|void)")
def _divide_whole(call: Call, left: Expr, right: Expr) -> Expr:
    if left.type == right.type == VOID:
        return null(BIGINT)
    left, right = as_numbers(call, left, right)
    if left.type.is_floating:
        raise sql_error("div needs whole numbers or decimals: cast the text")
    if left.type.is_integral and (left.type != BIGINT or (right.is_literal and right.value != -1)):
        left = call.cast(left, BIGINT)
        right = call.cast(right, BIGINT)
        return guard_divisor(left, right, call.mode, lambda *both: fn("div", BIGINT, *both))
    quotient = guard_divisor(_widen(left), _widen(right), call.mode, operator.truediv)
    whole = quotient.try_cast(types.decimal(_WIDEST, left.type.scale + 4))
    return call.cast(whole, BIGINT, call.mode if left.type == BIGINT else Mode.LEGACY)


@family.rule("negative(numeric)")
def _negate(call: Call, value: Expr) -> Expr:
    if value.type.is_integral:
        return calculate("-", literal(0, value.type), value, call.mode)
    if value.type.is_floating:
        return value * -1
    return fn("negative", value.type, value)


@family.rule("positive(numeric)")
def _positive(call: Call, value: Expr) -> Expr:
    return value


@family.rule("& | ^(integral, integral)")
def _combine_bits(call: Call, left: Expr, right: Expr) -> Expr:
    left, right = call.unify(left, right)
    if call.name == "^":  # Sail would cancel an operand that occurs twice, even if it is NULL.
        return hide_from_optimizer(fn("^", left.type, left, hide_from_optimizer(right)))
    return fn(call.name, left.type, left, right)


@family.rule("~(integral)")
def _invert_bits(call: Call, value: Expr) -> Expr:
    return fn("^", value.type, value, literal(-1, value.type))


@family.rule("tinyint smallint int bigint float double decimal(any)")
@family.rule("string binary boolean date timestamp(any)")
def _cast_by_name(call: Call, value: Expr) -> Expr:
    return call.cast(value, types.decimal(10, 0) if call.name == "decimal" else Type(call.name))


@family.rule("typeof(any)")
def _typeof(call: Call, value: Expr) -> Expr:
    return literal(str(value.type))
