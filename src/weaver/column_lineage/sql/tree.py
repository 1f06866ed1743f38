"""SQL of either dialect, reduced to what decides where its values come from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from weaver.column_lineage.graph import Use

Path = tuple[str, ...]

# Expressions


@dataclass(frozen=True)
class ColumnName:
    path: Path


@dataclass(frozen=True)
class VariableName:
    name: str


@dataclass(frozen=True)
class Star:
    qualifier: Path = ()
    excluded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Subquery:
    query: Query
    gives_values: bool = True
    """EXISTS asks only whether there are rows."""


@dataclass(frozen=True)
class RoutineCall:
    """A call of a user's function or procedure."""

    path: Path
    arguments: tuple[Formula, ...]


Operand: TypeAlias = ColumnName | VariableName | Star | Subquery | RoutineCall


@dataclass(frozen=True)
class Formula:
    """An expression, as the list of what it reads."""

    text: str = ""
    """Its operators, functions and constants. It is empty for a bare name."""
    operands: tuple[tuple[Operand, Use], ...] = ()
    is_aggregate: bool = False
    has_window: bool = False

    @property
    def bare_name(self) -> Path | None:
        """The name of the column, if it is no more than one."""
        if not self.text and isinstance(operand := self.operands[0][0], ColumnName):
            return operand.path
        return None


OPERAND_WORD = "?"
"""It stands for each operand in a formula's text."""


def join_formula_words(words: list[str]) -> str:
    """Return a formula's text, which is empty if it is only an operand."""
    if words == [OPERAND_WORD]:
        return ""
    return " ".join(words)


def make_column_formula(*path: str) -> Formula:
    return Formula(operands=((ColumnName(path), Use.VALUE),))


SortKey: TypeAlias = Formula | int | Star
"""A key of ORDER BY or GROUP BY: a formula, a position counted from 1, or ALL."""

# Queries


class Item(NamedTuple):
    name: str
    value: Formula | Star


@dataclass(frozen=True)
class Select:
    items: tuple[Item, ...]
    source: Source | None = None
    filters: tuple[Formula, ...] = ()
    generators: tuple[Formula, ...] = ()
    """The items that split a row into several."""
    group_keys: tuple[SortKey, ...] = ()
    grouping: str = ""
    """How the keys make grouping sets."""
    late_filters: tuple[Formula, ...] = ()
    """HAVING and QUALIFY, which can name the items."""
    is_distinct: bool = False
    reads_own_items: bool = False
    """In Spark SQL an item can name an earlier one."""


@dataclass(frozen=True)
class SetOperation:
    operands: tuple[Source, ...]
    operators: tuple[str, ...]


class Cte(NamedTuple):
    name: str
    columns: tuple[str, ...]
    query: Source
    can_name_itself: bool = False
    """In it, its own name means the CTE, and not a table."""


@dataclass(frozen=True)
class Query:
    body: Source
    ctes: tuple[Cte, ...] = ()
    order: tuple[SortKey, ...] = ()
    limits: tuple[Formula, ...] = ()
    """TOP, LIMIT, OFFSET and FETCH, or whatever else makes the order count."""
    is_json: bool = False


@dataclass(frozen=True)
class TableName:
    path: Path


@dataclass(frozen=True)
class Files:
    locations: tuple[str, ...]
    columns: tuple[tuple[str, str], ...] = ()
    """The name of each declared column, and how it is read."""
    options: str = ""


@dataclass(frozen=True)
class Rows:
    """VALUES, or the rows that a built-in function makes."""

    names: tuple[str, ...]
    rows: tuple[tuple[Formula, ...], ...]
    generator: Formula | None = None
    """The call that decides how many rows there are."""
    has_other_columns: bool = False
    """The generator's columns are the fields of a struct, which only its type would name."""


@dataclass(frozen=True)
class Aliased:
    source: Source
    alias: str
    columns: tuple[str, ...] = ()


class Join(NamedTuple):
    kind: str
    source: Source
    on: Formula | None = None
    using: tuple[str, ...] = ()
    is_natural: bool = False
    is_lateral: bool = False


@dataclass(frozen=True)
class Joins:
    first: Source
    joins: tuple[Join, ...]


@dataclass(frozen=True)
class Pivot:
    source: Source
    subject: Formula
    columns: tuple[tuple[str, Formula], ...]
    """The name and the aggregate of each new column."""


@dataclass(frozen=True)
class Unpivot:
    source: Source
    label: str
    values: tuple[tuple[str, tuple[str, ...]], ...]
    """The name of each new column of values, and the columns that it takes them from."""
    keeps_nulls: bool = False
    has_label_first: bool = False


Source: TypeAlias = (
    "Query | Select | SetOperation | TableName | Files | Rows | RoutineCall | Aliased | Joins"
    " | Pivot | Unpivot"
)

# Statements


@dataclass(frozen=True)
class Result:
    query: Query


@dataclass(frozen=True)
class Assign:
    """Gives each variable one of a query's columns."""

    variables: tuple[str, ...]
    query: Query
    may_keep_value: bool = False
    """A SELECT that finds no row assigns nothing."""


@dataclass(frozen=True)
class CreateTable:
    table: Path
    columns: tuple[str, ...]
    query: Source | None = None
    types: tuple[str, ...] = ()
    identity: str = ""
    is_view: bool = False


@dataclass(frozen=True)
class AlterTable:
    table: Path
    added: tuple[str, ...]
    dropped: tuple[str, ...]


@dataclass(frozen=True)
class Insert:
    table: Path
    columns: tuple[str, ...]
    source: Source | Execute


class ChangeClause(NamedTuple):
    """What an UPDATE, a DELETE or one clause of a MERGE does."""

    action: str
    """`UPDATE`, `INSERT` or `DELETE`."""
    condition: Formula | None = None
    columns: tuple[str, ...] = ()
    values: tuple[Formula, ...] | Star = ()
    sees_target: bool = True
    sees_source: bool = True


@dataclass(frozen=True)
class Change:
    """An UPDATE, a DELETE or a MERGE."""

    table: Source
    """A table's name, or a CTE or a derived table through which a table is changed."""
    target: Source | None
    """The same with its alias, or None if it is one of the tables in `source`."""
    source: Source | None
    on: Formula | None
    clauses: tuple[ChangeClause, ...]
    ctes: tuple[Cte, ...] = ()


@dataclass(frozen=True)
class Branch:
    """Statements that may not run. Those of a loop may run many times."""

    conditions: tuple[Formula, ...]
    body: tuple[Statement, ...]
    is_loop: bool = False


@dataclass(frozen=True)
class Leave:
    """A RETURN, a BREAK or a CONTINUE."""

    is_return: bool
    value: Formula | None = None


class Argument(NamedTuple):
    name: str | None
    value: Formula
    output_variable: str | None


@dataclass(frozen=True)
class Execute:
    procedure: Path | None
    """None for dynamic SQL."""
    arguments: tuple[Argument, ...]
    status_variable: str | None
    line: int


@dataclass(frozen=True)
class Unreadable:
    """A statement whose effect is not known."""

    cause: str
    is_result: bool = False


Statement: TypeAlias = (
    Result
    | Assign
    | CreateTable
    | AlterTable
    | Insert
    | Change
    | Branch
    | Leave
    | Execute
    | Unreadable
)


@dataclass(frozen=True)
class Routine:
    """A user's function or procedure."""

    parameters: tuple[str, ...]
    body: tuple[Statement, ...]
    signature: str
    """Its types and defaults."""
    returns_null_on_null: bool = False
