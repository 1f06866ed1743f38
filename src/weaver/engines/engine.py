"""What the row work needs from an engine. Relations have columns `c0`, `c1`... by position."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pyroaring import BitMap64

from weaver.columns.fields import Field
from weaver.engines.dialect import Dialect
from weaver.storage.delta.commit import Action
from weaver.storage.delta.deletion_vectors import read_deletion_vectors
from weaver.storage.delta.log import DataFile, Snapshot
from weaver.storage.fs.files import AnyPath

ROW_NUMBER_BITS = 40
"""A stored row's `pos` is its file's index above this many bits of row number."""


def positional_names(count: int, prefix: str = "c") -> list[str]:
    """Return `c0`, `c1`... Our SQL knows columns by position, so no user's name can shadow ours."""
    return [f"{prefix}{index}" for index in range(count)]


def collect_positions(vectors: Sequence[BitMap64]) -> BitMap64:
    """Return the `pos` of some rows, such as the deleted ones, given their numbers in each file."""
    shifted = (vector.shift(index << ROW_NUMBER_BITS) for index, vector in enumerate(vectors))
    return BitMap64().union(*shifted)


class Engine(ABC):
    """Runs the SQL of the row rules, and reads and writes a table's Parquet files."""

    dialect: Dialect

    @abstractmethod
    def fetch_all(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a query and return its rows."""

    def fetch_one(self, sql: str) -> tuple[Any, ...]:
        return self.fetch_all(sql)[0]

    def count_rows(self, relation: str) -> int:
        return int(self.fetch_one(f"SELECT count(*) FROM {relation}")[0])

    def has_rows(self, query: str) -> bool:
        """Tell whether a query returns any row, without reading them all."""
        return bool(self.count_rows(f"({query} LIMIT 1)"))

    @abstractmethod
    def column_types(self, relation: str) -> list[str]:
        """Return the types of a relation's columns, as DuckDB names them."""

    @abstractmethod
    def materialize(self, sql: str) -> str:
        """Evaluate a query now, and return a name for its rows."""

    @abstractmethod
    def create_view(self, sql: str) -> str:
        """Return a name for a query, which is evaluated at each use."""

    @abstractmethod
    def number_rows(self, relation: str) -> tuple[str, str]:
        """Return the same rows, and SQL over them that counts from 1."""

    @abstractmethod
    def row_numbers_by_file(self, relation: str) -> Mapping[int, BitMap64]:
        """Return the row numbers in a relation's `pos` values, by the index of their file."""

    @abstractmethod
    def write_files(
        self,
        folder: AnyPath,
        fields: Sequence[Field],
        values: Sequence[str],
        source: str,
        signature: Field | None = None,
    ) -> list[Action]:
        """Write `SELECT values FROM source`, one value for each column, and describe each file.

        `signature` is the Table's column of that role, which an engine may make quicker to read.
        """

    def scan(self, table: Snapshot, fields: Sequence[Field], shown: str = "*") -> str:
        """Return a query for a table's live rows: `fields` as `c0`, `c1`..., and then `pos`.

        `shown` selects from those columns at the scan itself, the only place from which DuckDB
        carries a filter on a converted column to the files' statistics.
        """
        if not table.is_directly_readable:
            table.refuse_unless_readable()
        vectors = read_deletion_vectors(table.path, table.files)
        expected = table.physical_row_count or 0
        return self.scan_data_files(table, table.files, vectors, fields, shown, expected)

    def scan_data_files(
        self,
        table: Snapshot,
        files: Sequence[DataFile],
        vectors: Sequence[BitMap64],
        fields: Sequence[Field],
        shown: str = "*",
        expected: int = 0,
    ) -> str:
        """Scan files that a table's log names, whichever tool wrote them."""
        paths = [table.path / file.path for file in files]
        return self.scan_files(paths, vectors, fields, shown, expected)

    def scan_files(
        self,
        paths: Sequence[AnyPath],
        vectors: Sequence[BitMap64],
        fields: Sequence[Field],
        shown: str = "*",
        expected: int = 0,
    ) -> str:
        """Scan files that hold the columns just as `fields` has them, or else lack them.

        `expected` is how many rows the files hold, if that is known. It only guides the plan.
        """
        if not paths:
            no_rows = self.empty_query_sql(fields)
            return f"SELECT {shown}, CAST(NULL AS BIGINT) AS pos FROM ({no_rows})"
        deleted = collect_positions(vectors)
        return self._scan_parquet(paths, deleted, fields, shown, expected)

    def empty_query_sql(self, fields: Sequence[Field]) -> str:
        """Return a query that has these columns and no rows."""
        columns = (
            f"CAST(NULL AS {self.dialect.type_sql(field.type)}) AS c{index}"
            for index, field in enumerate(fields)
        )
        return f"SELECT {', '.join(columns)} WHERE false"

    @abstractmethod
    def _scan_parquet(
        self,
        paths: Sequence[AnyPath],
        dead: BitMap64,
        fields: Sequence[Field],
        shown: str,
        expected: int,
    ) -> str:
        """Return a query for the rows of these files, without those whose `pos` is in `dead`."""
