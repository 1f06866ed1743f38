"""What a language must supply, for its Tables to be loaded by their affected keys."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from weaver.columns.fields import Field
from weaver.engines.frames import Frame
from weaver.incremental.shapes.nodes import Replacements, Shape, TableKey
from weaver.incremental.shapes.values import Column, Value
from weaver.model.load_methods import FullReason
from weaver.storage.delta.log import Snapshot

UNFOLLOWED_LETTER = FullReason(
    "upper() or lower() met a letter whose case only Spark can change",
    "Store their result in the source Table, and join or group by that column.",
)
"""A value raises this as an error in DuckDB, where it could not be exact."""


class NeedsFullLoad(Exception):
    """The affected keys cannot be found, or are not worth finding."""

    def __init__(self, reason: FullReason):
        super().__init__(str(reason))
        self.reason = reason


class KeyPart(NamedTuple):
    """One column of the Table's key, as the query computes it and as the Table holds it.

    For each row, `computed` equals `stored` of the row once it is staged. Two rows that the Table
    takes for the same key have the same `stored`.
    """

    field: Field
    computed: Value
    """It is over the columns of the query's shape."""
    stored: Value
    """It is over `column`."""
    column: Column


class GroupTotals(NamedTuple):
    """The columns, by name, of a query that has only its groups' keys, counts and exact sums.

    Each stored row adds to the totals by itself, and every group that has a row is in the result.
    """

    keys: Mapping[str, str]
    """DuckDB's type for each key. Equal values of it are the very same."""
    totals: Mapping[str, tuple[str, ...]]
    """DuckDB's type for each count or sum, and then each type that it is cast to."""
    row_count: str
    """The total that counts the group's rows."""
    nullable: Collection[str]
    """The sums that can be NULL, as they are in a group whose values all are."""


@dataclass(frozen=True, slots=True)
class TracedQuery:
    shape: Shape
    """It has a scan for every mention of a table, wherever in the document that is."""
    key: tuple[KeyPart, ...]
    """Those columns of the Table's key that can be followed."""
    tables: Mapping[TableKey, Snapshot]
    """The pinned version of each table that is scanned."""
    totals: GroupTotals | None = None


class FrontEnd(Protocol):
    """One document, in one load."""

    def trace(self, key: Sequence[Field]) -> TracedQuery:
        """Return the document's shape, or raise `NeedsFullLoad`."""

    def run(self, replacements: Replacements) -> Frame:
        """Run the document, unedited, with these rows in place of their tables."""
