"""DuckDB's SQL for those of Sail's functions and casts that give exactly the same value in both.

The resolver has built each of Spark's functions out of these, for the session's mode. So a function
can be followed if all of its parts are here. Sail is always in UTC.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from weaver.engines.spark.conform.typed.expressions import Expr
from weaver.engines.spark.conform.values import types
from weaver.engines.spark.conform.values.types import Type
from weaver.incremental.shapes.front_end import UNFOLLOWED_LETTER
from weaver.incremental.shapes.values import DAY_BOUNDS, YEAR_BOUNDS, Bounds, argument
from weaver.tsql.semantics.fragments import string_sql

_FIRST, _SECOND, _THIRD = argument(0), argument(1), argument(2)
_EPOCH = "DATE '1970-01-01'"
_TYPE_NAMES = {
    "boolean": "BOOLEAN",
    "tinyint": "TINYINT",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "string": "VARCHAR",
    "binary": "BLOB",
    "date": "DATE",
    "timestamp": "TIMESTAMPTZ",
    "timestamp_ntz": "TIMESTAMP",
}
_COMPARISONS = {
    "==": "=",
    "<=>": "IS NOT DISTINCT FROM",
    "<": "<",
    "<=": "<=",
    ">": ">",
    ">=": ">=",
}
_ARITHMETIC = {
    "+": f"add({_FIRST}, {_SECOND})",
    "-": f"subtract({_FIRST}, {_SECOND})",
    "*": f"multiply({_FIRST}, {_SECOND})",
    "%": f"{_FIRST} % {_SECOND}",
    "div": f"{_FIRST} // {_SECOND}",
}
"""DuckDB would turn `n + 1 < 5` into `n < 4`, and see no overflow. It leaves a call as it is."""
_DATE_PARTS = ("year", "quarter", "month", "day", "dayofmonth", "dayofyear", "weekofyear")
_FUNCTIONS: dict[tuple[str, ...], str] = {
    ("and", "boolean", "boolean"): f"{_FIRST} AND {_SECOND}",
    ("or", "boolean", "boolean"): f"{_FIRST} OR {_SECOND}",
    ("not", "boolean"): f"NOT {_FIRST}",
    ("&", "bigint", "bigint"): f"{_FIRST} & {_SECOND}",
    ("^", "bigint", "bigint"): f"xor({_FIRST}, {_SECOND})",
    **{(name, "date"): f"{name}({_FIRST})::INTEGER" for name in _DATE_PARTS},
    ("unix_date", "date"): f"({_FIRST} - {_EPOCH})::INTEGER",
    ("date_from_unix_date", "int"): f"{_EPOCH} + {_FIRST}",
    ("add_months", "date", "int"): f"({_FIRST} + to_months({_SECOND}))::DATE",
    ("last_day", "date"): f"last_day({_FIRST})",
    ("unix_micros", "timestamp"): f"epoch_us({_FIRST})",
    ("timestamp_micros", "bigint"): f"make_timestamptz({_FIRST})",
    **{(name, "string"): f"{name}({_FIRST}, ' ')" for name in ("trim", "ltrim", "rtrim")},
    ("length", "string"): f"length({_FIRST})::INTEGER",
}
_UTC_TIME = f"make_timestamp(epoch_us({_FIRST}))"
_TIME_CASTS = {
    ("timestamp", "date"): f"{_UTC_TIME}::DATE",
    ("timestamp", "timestamp_ntz"): _UTC_TIME,
    ("timestamp_ntz", "date"): f"{_FIRST}::DATE",
    ("timestamp_ntz", "timestamp"): f"make_timestamptz(epoch_us({_FIRST}))",
}
_SIMPLE_LETTERS = (
    r"\x{0}-\x{12f}\x{131}-\x{148}\x{14a}-\x{17f}\x{400}-\x{45f}\x{590}-\x{eff}"
    r"\x{2000}-\x{20cf}\x{3000}-\x{9fff}\x{ac00}-\x{d7a3}\x{1f000}-\x{1faff}"
)
"""DuckDB changes the case of these as Spark does: most Latin and Cyrillic, and some with none."""
REFUSAL = f"error({string_sql(UNFOLLOWED_LETTER.cause)})"


def name_type(kind: Type) -> str | None:
    """Return DuckDB's name for a type whose values can be followed."""
    if kind.is_decimal and kind.precision <= types.MAX_PRECISION:
        return f"DECIMAL({kind.precision},{kind.scale})"
    return _TYPE_NAMES.get(kind.name)


def write_literal(node: Expr) -> str | None:
    value = node.value
    kind = node.type
    if value is None:
        text = "NULL"
    elif kind == types.DATE:
        text = f"{_EPOCH} + ({value})"
    elif kind == types.TIMESTAMP:
        text = f"make_timestamptz({value})"
    elif kind == types.TIMESTAMP_NTZ:
        text = f"make_timestamp({value})"
    elif isinstance(value, Decimal):
        text = f"'{value:f}'"
    elif isinstance(value, str | int | float):
        text = string_sql(str(value))
    else:
        return None
    return f"CAST({text} AS {name_type(kind)})"


def write_cast(node: Expr) -> str | None:
    """Return the template of a cast between two types that differ."""
    source = node.args[0].type
    target = node.type
    cast = node.op.upper()
    if source.is_decimal and target.is_integral:  # DuckDB would round it.
        return f"{cast}(trunc({_FIRST}) AS {name_type(target)})"
    if _is_cast_alike(source, target):
        return f"{cast}({_FIRST} AS {name_type(target)})"
    return _TIME_CASTS.get((source.name, target.name))


def _is_cast_alike(source: Type, target: Type) -> bool:
    if is_exact_number(source) and is_exact_number(target):
        return target.scale >= source.scale
    if target == types.DOUBLE:
        return source in (types.TINYINT, types.SMALLINT, types.INT, types.FLOAT)
    if target == types.STRING:
        return source.is_integral
    if source == types.BOOLEAN:
        return target.is_integral
    return source.is_integral and target == types.BOOLEAN


def is_exact_number(kind: Type) -> bool:
    return kind.is_integral or kind.is_decimal


def is_widening(node: Expr) -> bool:
    """Tell whether a node casts an exact number to a type that can hold it unchanged."""
    if node.op not in ("cast", "try_cast"):
        return False
    source = node.args[0].type
    if not (is_exact_number(source) and is_exact_number(node.type)):
        return False
    if node.type.is_integral:
        return source.is_integral and node.type.bits >= source.bits
    return node.type.scale >= source.scale and node.type.whole_digits >= source.whole_digits


def write_call(node: Expr) -> str | None:
    """Return the template of a call, over all of its arguments."""
    name = node.value
    kinds = [operand.type for operand in node.args]
    arguments = [argument(position) for position in range(len(kinds))]
    is_uniform = len(set(kinds)) == 1
    if name in ("isnull", "isnotnull"):
        return f"{_FIRST} IS {'NULL' if name == 'isnull' else 'NOT NULL'}"
    if name in _COMPARISONS and is_uniform:
        return f"{_FIRST} {_COMPARISONS[name]} {_SECOND}"
    if name == "in" and is_uniform:
        return f"{_FIRST} IN ({', '.join(arguments[1:])})"
    if name == "when":
        return _write_case(arguments)
    if name in _ARITHMETIC and is_uniform:
        return _write_arithmetic(node)
    if name == "negative" and node.type.is_decimal:
        return f"-{_FIRST}"
    if node.type == types.STRING and (template := _write_text_call(node, arguments)):
        return template
    return _FUNCTIONS.get((name, *(kind.name for kind in kinds)))


def _write_case(arguments: Sequence[str]) -> str:
    *branches, otherwise = arguments
    pairs = zip(branches[::2], branches[1::2], strict=True)
    written = " ".join(f"WHEN {test} THEN {value}" for test, value in pairs)
    return f"CASE {written} ELSE {otherwise} END"


def _write_arithmetic(node: Expr) -> str | None:
    """Return arithmetic on whole numbers. Where Sail would wrap round, DuckDB fails."""
    first, second = node.args
    if node.type.is_floating and node.value == "+" and second.is_literal and second.value == 0:
        return f"{_FIRST} + 0"  # The resolver makes 0 of -0 in this way.
    is_whole = first.type.is_integral or (first.type.is_decimal and not first.type.scale)
    if not is_whole or (first.type.is_decimal and node.value in ("%", "div")):
        return None
    return f"CAST({_ARITHMETIC[node.value]} AS {name_type(node.type)})"


def _write_text_call(node: Expr, arguments: Sequence[str]) -> str | None:
    name = node.value
    is_all_text = all(operand.type == types.STRING for operand in node.args)
    if name == "concat" and is_all_text:
        return " || ".join(arguments)
    if name == "concat_ws" and is_all_text:
        return f"concat_ws({', '.join(arguments)})"
    if name == "substring" and all(operand.is_literal for operand in node.args[1:]):
        return f"substring({_FIRST}, {_SECOND}, {_THIRD})"  # The resolver left none negative.
    if name in ("upper", "lower"):
        text = f"replace({_FIRST}, 'ß', 'SS')" if name == "upper" else _FIRST
        has_other_letter = f"regexp_matches({_FIRST}, '[^{_SIMPLE_LETTERS}]')"
        return f"CASE WHEN {has_other_letter} THEN {REFUSAL} ELSE {name}({text}) END"
    return None


def find_bounds(node: Expr) -> Bounds | None:
    """Return the bounds of a wider number, or of a day or a year, by which files are skipped."""
    if is_widening(node):
        return Bounds(_FIRST, _FIRST)
    if node.op in ("cast", "try_cast") and node.type == types.DATE:
        return DAY_BOUNDS
    if node.op == "call" and node.value == "year":
        return YEAR_BOUNDS
    return None
