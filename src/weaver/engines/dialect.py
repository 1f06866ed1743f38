"""The few things that the engines spell differently. All other row SQL is common to them."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from weaver.columns.fields import DeltaType, Field
from weaver.errors import Fault, LoadError

REFUSAL_PREFIX = "weaver refuses: "
BAD_VALUE_REMEDY = (
    "Correct the value at its source or in the query, or change the column's declaration."
)


def parse_refusal(message: str) -> LoadError | None:
    """Return the error that `Dialect.refusal_sql` put in an engine's message, if it did."""
    _, prefix, cause = message.partition(REFUSAL_PREFIX)
    return LoadError(Fault(cause, BAD_VALUE_REMEDY)) if prefix else None


def describe_forbidden_null(field: Field) -> str:
    return f"column {field.name!r} does not allow NULL"


def rtrim_sql(text: str) -> str:
    """Return SQL that drops trailing spaces. The engines' own `rtrim` disagree on arguments."""
    return f"trim(TRAILING ' ' FROM {text})"


class RowDialect(ABC):
    """What the plans of a load need from DuckDB, Spark and T-SQL alike."""

    @abstractmethod
    def string_literal(self, value: str) -> str: ...

    def semi_join_sql(self, other: str, condition: str) -> str:
        """Return the last clause of a query that keeps the rows which have a match in `other`."""
        return f"SEMI JOIN {other} ON {condition}"

    def anti_join_sql(self, other: str, condition: str) -> str:
        """Return the last clause of a query that keeps the rows which have no match in `other`."""
        return f"ANTI JOIN {other} ON {condition}"

    def nulls_last_sql(self, value: str) -> str:
        """Return an ascending order in which NULL comes after every value."""
        return f"{value} NULLS LAST"

    def shift_left_sql(self, sql: str, bits_sql: str) -> str:
        return f"{sql} << ({bits_sql})"

    def shift_right_sql(self, sql: str, bits: int) -> str:
        return f"{sql} >> {bits}"

    @abstractmethod
    def require_not_null_sql(self, sql: str, field: Field) -> str:
        """Return a value that stops the query if it is NULL and its column allows no NULL."""


class MessageCase(NamedTuple):
    """The SQL of a condition, and of the two texts that make its message."""

    condition: str
    lead: str
    value: str


class Dialect(RowDialect):
    """The SQL that DuckDB or Spark spells in its own way."""

    keeps_tables_in_memory = False
    """Whether a temporary table stays in this process's memory, for as long as it fits there."""

    @abstractmethod
    def type_sql(self, type_: DeltaType) -> str: ...

    @abstractmethod
    def struct_sql(self, members: Mapping[str, str]) -> str: ...

    @abstractmethod
    def array_sql(self, values: Sequence[str]) -> str: ...

    @abstractmethod
    def element_sql(self, array: str, index: str) -> str:
        """Return SQL for an array's element, counted from 0."""

    @abstractmethod
    def quote_identifier(self, name: str) -> str:
        """Quote the name of a column or of a struct's field."""

    @abstractmethod
    def transform_sql(self, array: str, variable: str, value: str) -> str:
        """Return SQL for an array of `value`, in which `variable` is each element in turn."""

    @abstractmethod
    def repeat_row_sql(self, count: str) -> str:
        """Return SQL that, in a select list, gives its row `count` times."""

    def comparable_sql(self, sql: str, type_: str) -> str:
        """Return a form of a value that can be grouped and ordered. `type_` is DuckDB's name."""
        return sql

    @abstractmethod
    def refusal_sql(self, cause: str) -> str:
        """Return SQL that stops the query with `cause`, which is itself SQL."""

    @abstractmethod
    def find_refusal(self, error: BaseException) -> LoadError | None:
        """Return the error of the `refusal_sql` that raised this, if one did."""

    def first_message_sql(self, cases: Sequence[MessageCase], show: Callable[[str], str]) -> str:
        """Return SQL for the message of the first case that holds. `show` formats its value."""
        branches = " ".join(
            f"WHEN {case.condition} THEN concat({case.lead}, {show(case.value)})" for case in cases
        )
        return f"CASE {branches} END"

    def require_not_null_sql(self, sql: str, field: Field) -> str:
        if field.nullable:
            return sql
        cause = self.string_literal(describe_forbidden_null(field))
        return f"coalesce({sql}, {self.refusal_sql(cause)})"

    @abstractmethod
    def signature_sql(self, columns: Sequence[tuple[str, Field]]) -> str:
        """Return SQL for 64 bits that change when one of the values does."""

    @abstractmethod
    def encode_signature_sql(self, value: str, field: Field) -> str:
        """Return SQL for a signature as its column stores it."""

    @abstractmethod
    def decode_signature_sql(self, column: str, field: Field) -> str:
        """Turn a stored signature back into an integer, which halves the cost of a join."""

    hash_version: str
    """Names the hash function, and our way of using it."""

    def signature_version(self, fields: Sequence[Field]) -> str:
        """Return a name for how signatures are made.

        Stored signatures count only in files that are tagged with it. It goes by physical names,
        since a renamed column has the values that it had, and one dropped and added again has not.
        """
        covered = json.dumps(
            [(field.physical_name, field.type) for field in fields], sort_keys=True
        )
        return f"{self.hash_version}/{hashlib.sha256(covered.encode()).hexdigest()[:12]}"
