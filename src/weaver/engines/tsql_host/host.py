"""A Warehouse as T-SQL sees it: stored objects made readable and writable from DuckDB."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from duckdb import DuckDBPyConnection

from weaver.columns.fields import IDENTITY_KEY, Field, duckdb_type, tsql_to_stored_sql
from weaver.columns.roles import ColumnRoles
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.sources.bookmark_override import BookmarkOverrideSource
from weaver.engines.sources.change_feed import read_change_feed
from weaver.engines.sources.resolver import (
    CatalogueSource,
    FeedSource,
    LiteralSource,
    Source,
    SourceResolver,
    TableSource,
    ViewSource,
)
from weaver.engines.tables.keys import TableKeys, read_keys
from weaver.engines.tables.writer import TableWriter
from weaver.engines.tsql_host.edits import (
    TableEdit,
    create_tsql_table,
    scan_as_tsql,
    tsql_values_sql,
)
from weaver.engines.tsql_host.objects import LocalTsqlObjects
from weaver.engines.tsql_host.relations import is_tsql_view
from weaver.engines.tsql_host.transaction import LocalTsqlTransaction
from weaver.engines.tsql_host.views import ResolvedViews, resolve_view
from weaver.errors import EngineError, Fault, IdentityError
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.model.names import MAX_WAREHOUSE_COLUMNS
from weaver.storage.delta.log import Snapshot, read_snapshot
from weaver.storage.locks.clock import machine_time
from weaver.storage.workspace.locations import ObjectLocation
from weaver.storage.workspace.transactions import TableTransaction
from weaver.tsql.runtime.interpreter import run_program
from weaver.tsql.semantics.errors import no_past_error, sql_error
from weaver.tsql.semantics.host import RelationName, ResultSet, ViewSession
from weaver.tsql.semantics.types import Column
from weaver.util.sqltext import quote_text

if TYPE_CHECKING:
    from weaver.engines.tsql_host.metadata import LocalMetadata

ProcedureRunner = Callable[["LocalTsqlHost", str, Mapping[str, Any]], Sequence[ResultSet]]
"""Runs `_.Load` or `_.Test`."""
SparkViewExporter = Callable[
    [DuckDBEngine, ViewSource, SourceResolver], tuple[Sequence[Field], str]
]
"""Runs a Lakehouse's View on Spark, and returns its columns and a DuckDB query for its rows."""


@dataclass(frozen=True, kw_only=True)
class LocalTsqlHost(LocalTsqlObjects):
    """The `Host` of a T-SQL program. Open one with `engines.warehouse.open_tsql_host`."""

    duck: DuckDBEngine
    export_spark_view: SparkViewExporter
    run_procedure: ProcedureRunner | None = None
    printed_messages: list[str] = field(default_factory=list)
    _relation_cache: dict[int, tuple[Source, str]] = field(default_factory=dict)
    _keys_cache: list[tuple[object, TableKeys]] = field(default_factory=list)
    _settings: Mapping[str, Any] = field(default_factory=dict)
    _uncommitted: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    _replaced_rows: Mapping[tuple[str, ...], str] = field(default_factory=dict)

    @property
    def connection(self) -> DuckDBPyConnection:
        return self.duck.connection

    def new_scratch_path(self) -> Path:
        return self.duck.new_scratch_path()

    @property
    def database(self) -> str:
        return self.target.item.name

    def read_clock(self) -> datetime:
        simulation = self.target.storage.command.simulation
        return simulation.now if simulation else machine_time()

    def open_database(self, name: str) -> Self:
        if name.casefold() == self.database.casefold():
            return self
        with suppress(IdentityError):
            if target := self._find_item(name):
                return dataclasses.replace(self, target=target)
        cause = f"Database '{name}' does not exist"
        raise sql_error(911, cause, "Name a Warehouse or a Lakehouse that has been built.")

    def find_source(self, name: RelationName) -> Source | None:
        """Open what a name stands for in this database."""
        return self._open_source(name)

    def open_home_of(self, view: ViewSource) -> Self:
        """Return the host of the database whose names a View's query uses."""
        return dataclasses.replace(self, target=view.location.target, is_confined=view.is_by_client)

    def with_replaced_rows(self, rows: Mapping[tuple[str, ...], str]) -> Self:
        """Return a host that reads these relations, of stored columns, in place of some tables."""
        return dataclasses.replace(self, _replaced_rows=rows, _relation_cache={})

    def set_lock_timeout(self, seconds: float | None) -> None:
        self.target.storage.locks.limit_waits(seconds)

    def forget_reads(self) -> None:
        """Free what earlier statements have read, for a host that lives on."""
        self._relation_cache.clear()
        self._keys_cache.clear()
        self._collations.clear()
        self.duck.drop_temporaries()

    def relation_sql(self, name: RelationName, reader: ViewSession | None = None) -> str:
        if reader:
            return self._with_reader(reader).relation_sql(name)
        source = self._open_source(name)
        if source is None:
            raise EngineError(Fault(f"Invalid object name '{name}'", "Build or create it first."))
        if source.location.key in self._uncommitted and not isinstance(source, FeedSource):
            return self._uncommitted[source.location.key]
        if is_tsql_view(source) and self.views:
            return self.views.cte_name(source)
        if id(source) not in self._relation_cache:
            self._relation_cache[id(source)] = source, f"({self._scan_as_tsql(source)})"
        return self._relation_cache[id(source)][1]

    def _with_reader(self, reader: ViewSession) -> Self:
        """Return a host that shows a View the settings and uncommitted rows of its reader."""
        uncommitted = dict(self._uncommitted)
        for name, rows in reader.uncommitted.items():
            if source := self._open_source(name):
                uncommitted[source.location.key] = rows
        return dataclasses.replace(
            self,
            as_of=reader.as_of or self.as_of,
            _relation_cache={},
            _settings=reader.settings,
            _uncommitted=uncommitted,
        )

    def scan_source(self, source: Source) -> tuple[Sequence[Field], str]:
        """Return a source's columns, and a query for them as `c0`, `c1`... in stored types."""
        if isinstance(source, TableSource):
            return source.fields, self.duck.scan(source.table, source.fields)
        if isinstance(source, LiteralSource):
            return source.fields, source.query
        if isinstance(source, FeedSource):
            return source.fields, read_change_feed(self.duck, source)
        if isinstance(source, BookmarkOverrideSource):
            return source.fields, source.override_bookmark_sql(self._scan_catalogue_table(source))
        if isinstance(source, CatalogueSource):
            return source.fields, self._scan_catalogue_table(source)
        if not isinstance(source, ViewSource):
            return source.fields, self.duck.empty_query_sql(source.fields)
        if source.location.target.item.is_lakehouse:
            return self.export_spark_view(self.duck, source, self.sources)
        result = resolve_view(source, self._run_view)
        fields = [Field.from_tsql(column) for column in result.columns]
        values = ", ".join(
            f"{tsql_to_stored_sql(f'c{index}', column)} AS c{index}"
            for index, column in enumerate(fields)
        )
        return fields, f"SELECT {values} FROM ({result.sql})"

    def _scan_as_tsql(self, source: Source) -> str:
        if is_tsql_view(source):
            return resolve_view(source, self._run_view).sql
        if self.as_of:
            return self._scan_past_as_tsql(source, self.as_of)
        if isinstance(source, TableSource):
            if rows := self._replaced_rows.get(source.location.key):
                return f"SELECT {tsql_values_sql(source.fields)} FROM {rows}"
            return scan_as_tsql(self.duck, source.table)
        fields, rows = self.scan_source(source)
        return f"SELECT {tsql_values_sql(fields)} FROM ({rows})"

    def _scan_past_as_tsql(self, source: Source, instant: datetime) -> str:
        from weaver.engines.tsql_host.past_rows import scan_past_as_tsql

        if not isinstance(source, TableSource):
            raise no_past_error(f"{source.location}, which is not a stored table,")
        return scan_past_as_tsql(self.duck, source, instant)

    def _run_view(self, view: ViewSource, views: ResolvedViews) -> ResultSet:
        inside = self._enter_view(view, views)
        return run_program(inside.load_program(view.query, view.program), inside, self._settings)[0]

    def _scan_catalogue_table(self, source: CatalogueSource) -> str:
        with LocalCatalogue(source.location.target) as catalogue:
            rows = quote_text(catalogue.export_json(source.location.name))
        values = ", ".join(
            f"r[{index + 1}]::{duckdb_type(column.type)} AS c{index}"
            for index, column in enumerate(source.fields)
        )
        return f"""SELECT {values} FROM unnest(from_json({rows}, '[["VARCHAR"]]')) _(r)"""

    def open_metadata(self) -> LocalMetadata:
        from weaver.engines.tsql_host.metadata import LocalMetadata  # Few loads need it.

        return LocalMetadata(self)

    def write_error_files(self, location: str, source: str, contents: Mapping[str, bytes]) -> str:
        from weaver.engines.tsql_host.error_files import write_error_files

        return write_error_files(self.target.storage, location, source, contents)

    def statement_scope(self) -> AbstractContextManager[object]:
        return self.sources.statement_scope()

    def begin_transaction(self) -> LocalTsqlTransaction:
        return LocalTsqlTransaction(self)

    def make_fields(self, name: RelationName, columns: Sequence[Column]) -> list[Field]:
        """Return the stored columns of a table that a statement defines."""
        if len(columns) > MAX_WAREHOUSE_COLUMNS:
            cause = f"'{name}' would have over {MAX_WAREHOUSE_COLUMNS} columns"
            raise EngineError(Fault(cause, "Split the table."))
        return [_make_field(column) for column in columns]

    def create_table(self, name: RelationName, columns: Sequence[Column], rows: str | None) -> None:
        fields = self.make_fields(name, columns)
        with self._lock_for_create(name) as location:
            create_tsql_table(self.duck, location, fields, rows)

    def clone_table(self, name: RelationName, source: RelationName, at: datetime | None) -> bool:
        from weaver.engines.tsql_host.clones import clone_table

        with self._lock_for_create(name) as location:
            original = self._open_source(source)
            if not isinstance(original, TableSource):
                return False
            if original.location.target.collation is not location.target.collation:
                return False  # A copy can say which collation its columns have kept.
            return clone_table(self.duck, location, original, at)

    def alter_table(
        self, name: RelationName, columns: Sequence[Column], renames: Mapping[str, str]
    ) -> None:
        from weaver.engines.tsql_host.alterations import plan_alteration, write_alteration

        fields = self.make_fields(name, columns)
        with self.edit_table(name) as edit:
            for warning in write_alteration(edit, plan_alteration(edit, fields, renames)):
                self.print(warning)

    @contextmanager
    def edit_table(self, name: RelationName) -> Iterator[TableEdit]:
        with self._lock_for_change(name) as location:
            table = read_snapshot(location.path) if location.kind == "table" else None
            yield self.open_table_edit(name, location, table)

    def open_table_edit(
        self,
        name: RelationName,
        location: ObjectLocation,
        table: Snapshot | None,
        transaction: TableTransaction | None = None,
    ) -> TableEdit:
        """Open this version of a table for a statement to change. The caller holds its lock."""
        if table is None:
            cause = f"'{name}' is not a table"
            raise EngineError(Fault(cause, "Change the tables that it reads instead."))
        roles = ColumnRoles.from_snapshot(table, location.target.item)
        writer = TableWriter(self.duck, location, table, roles, transaction)
        return TableEdit(writer, self.duck, lambda: self._read_cached_keys(writer))

    def _read_cached_keys(self, writer: TableWriter) -> TableKeys:
        """Return a table's keys. The catalogue is asked once, however many statements write."""
        definition = writer.location.key, writer.table.fields
        for known, keys in self._keys_cache:
            if known == definition:
                return keys
        keys = read_keys(writer.location, writer.table)
        self._keys_cache.append((definition, keys))
        return keys

    def invalidate(self, location: ObjectLocation) -> None:
        super().invalidate(location)
        self._relation_cache.clear()  # a View may read it

    def call_builtin_procedure(
        self, procedure: str, arguments: Mapping[str, Any]
    ) -> Sequence[ResultSet]:
        if self.run_procedure is None:
            cause = f"{procedure} cannot be called from inside a load or a test"
            raise EngineError(Fault(cause, "Declare a dependency, and let Weaver order the work."))
        return self.run_procedure(self, procedure, arguments)

    def print(self, message: str) -> None:
        self.printed_messages.append(message)


def _make_field(column: Column) -> Field:
    stored = Field.from_tsql(column)
    if not column.is_identity:
        return stored
    return dataclasses.replace(stored, metadata={**stored.metadata, IDENTITY_KEY: True})
