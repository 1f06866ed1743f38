"""Row SQL as DuckDB spells it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import duckdb

from weaver.columns.fields import DeltaType, Field, duckdb_type
from weaver.engines.dialect import REFUSAL_PREFIX, Dialect, MessageCase, parse_refusal
from weaver.errors import LoadError
from weaver.util.sqltext import quote_name, quote_text

_SIGNATURE_VERSION = 1


class DuckDBDialect(Dialect):
    hash_version = f"duckdb-{duckdb.__version__}/{_SIGNATURE_VERSION}"
    keeps_tables_in_memory = True

    def string_literal(self, value: str) -> str:
        return quote_text(value)

    def type_sql(self, type_: DeltaType) -> str:
        return duckdb_type(type_)

    def struct_sql(self, members: Mapping[str, str]) -> str:
        return f"struct_pack({', '.join(f'{name} := {sql}' for name, sql in members.items())})"

    def array_sql(self, values: Sequence[str]) -> str:
        return f"[{', '.join(values)}]"

    def element_sql(self, array: str, index: str) -> str:
        return f"{array}[({index}) + 1]"

    def quote_identifier(self, name: str) -> str:
        return quote_name(name)

    def transform_sql(self, array: str, variable: str, value: str) -> str:
        return f"list_transform({array}, lambda {variable}: {value})"

    def repeat_row_sql(self, count: str) -> str:
        return f"unnest(range({count}))"

    def refusal_sql(self, cause: str) -> str:
        return f"error('{REFUSAL_PREFIX}' || {cause})"

    def first_message_sql(self, cases: Sequence[MessageCase], show: Callable[[str], str]) -> str:
        # Planning `show` for every column would take longer than the rest of a small load's query.
        branches = " ".join(
            f"WHEN {case.condition} THEN [{case.lead}, {case.value}]" for case in cases
        )
        message = f"concat(chosen[1], {show('chosen[2]')})"
        return f"list_transform([CASE {branches} END], lambda chosen: {message})[1]"

    def find_refusal(self, error: BaseException) -> LoadError | None:
        return parse_refusal(str(error)) if isinstance(error, duckdb.Error) else None

    def signature_sql(self, columns: Sequence[tuple[str, Field]]) -> str:
        parts = [part for sql, field in columns for part in _list_hash_inputs(sql, field)]
        return f"hash({', '.join(parts) or 0})"

    def encode_signature_sql(self, value: str, field: Field) -> str:
        return f"{value}::BIT::BLOB" if field.type == "binary" else f"hex({value})"

    def decode_signature_sql(self, column: str, field: Field) -> str:
        if field.type == "binary":
            return f"{column}::BIT::UBIGINT"
        return f"('0x' || {column})::UBIGINT"


DUCKDB_DIALECT = DuckDBDialect()


def _list_hash_inputs(sql: str, field: Field) -> list[str]:
    """List what to hash for one value, stepping round the values that DuckDB's hash confuses."""
    type_ = field.type
    if not isinstance(type_, str):
        # It confuses [] with NULL, and forgets where one list ends. Text says both.
        return _list_text_hash_inputs(f"CAST({sql} AS VARCHAR)", "'....'")
    if _is_wide_decimal(type_):
        # It folds the halves of a wide decimal together, so 0 equals -0.0001.
        return _list_text_hash_inputs(f"CAST({sql} AS VARCHAR)", "'....'")
    if type_ == "string":
        return _list_text_hash_inputs(sql, "'....'")
    if type_ == "binary":
        return _list_text_hash_inputs(sql, "'....'::BLOB")
    return [sql]


def _is_wide_decimal(type_: str) -> bool:
    """Tell whether a type is a decimal that DuckDB keeps in 128 bits."""
    if not type_.startswith("decimal("):
        return False
    precision, _, _ = type_.removeprefix("decimal(").partition(",")
    return int(precision) > 18


def _list_text_hash_inputs(sql: str, padding: str) -> list[str]:
    # It takes text eight bytes at a time, and edits to the last byte of two such blocks cancel
    # out once in 256. Hashing it again, moved along by half a block, uncovers them.
    return [sql, f"{padding} || {sql}"]
