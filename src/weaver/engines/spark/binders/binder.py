"""A Lakehouse as Spark sees it: each stored object becomes a view when a query names it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from weaver.columns.fields import Field
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.engine import Engine
from weaver.engines.sources.read_listener import get_listener, use_listener
from weaver.engines.sources.read_tracking import schema_only
from weaver.engines.sources.resolver import (
    CandidateSource,
    SchemaOnlySource,
    Source,
    SourceResolver,
    TableSource,
    ViewSource,
)
from weaver.engines.sources.variables import read_variable_or_bookmark
from weaver.engines.spark import raw_session
from weaver.engines.spark.binders import rewrites
from weaver.engines.spark.binders.markers import bind_markers
from weaver.engines.spark.binders.rewrites import Edit
from weaver.engines.spark.embedded import sail_files, sail_paths, sail_tables
from weaver.engines.spark.embedded.shared_folders import SharedFolders
from weaver.engines.spark.readers.reader import LakehouseReader
from weaver.errors import IdentityError
from weaver.model.full_reasons import READS_LISTING, explain_unrecorded
from weaver.project.config.variables import Variables, VariableValue
from weaver.project.documents.spark_sql import find_path_reads, find_relation_references
from weaver.storage.delta.log import Snapshot, read_snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.scratch import scratch_path
from weaver.storage.workspace.locations import ObjectLocation, Target
from weaver.util.relation_names import RelationReference, is_path_format
from weaver.util.sqltext import quote_name

ScanWithDuckDB = Callable[[DuckDBEngine, Source, SourceResolver], tuple[Sequence[Field], str]]
"""Returns the columns and a DuckDB query for a source that Spark cannot read by itself."""

_name_counter = itertools.count()


def qualify_name(schema: str, name: str) -> str:
    return f"{quote_name(schema, '`')}.{quote_name(name, '`')}"


class LakehouseBinder:
    """Binds a Lakehouse's names in one Sail session, which may be ours or anybody's."""

    is_embedded = True

    def __init__(self, spark: Any, target: Target, scan_with_duckdb: ScanWithDuckDB):
        self.spark = spark
        self.target = target
        self.sources = SourceResolver(pinned=False)
        self.sources.listener = get_listener()  # A load's Python may reach a second Lakehouse.
        self._scan_with_duckdb = scan_with_duckdb
        self.simulated_objects: dict[tuple[str, ...], Source | None] | None = None
        """While Build resolves a query, this holds what its setup would create or drop."""
        self.replaced_tables: dict[tuple[str, ...], Path] = {}
        """Parquet files that stand in for tables, by location, in a load by affected keys."""
        self.shared_folders = SharedFolders()
        self._bound_sources: dict[str, Source] = {}
        self._created_schemas: set[str] = set()
        if self.is_embedded:
            layer = self.get_layer()  # From now on, every plan follows Apache Spark's rules.
            if simulation := target.storage.command.simulation:
                layer.server.stopped_at = simulation.now

    def get_layer(self) -> Any:
        """Return what makes Sail behave as Apache Spark. Only Spark Connect can import it."""
        from weaver.engines.spark.conform.layer import layer_of

        return layer_of(self.spark)

    def update_variables(self, variables: Variables) -> None:
        """Use newer variables. A notebook's Spark session outlives its first configuration."""
        if variables and variables is not self.target.storage.variables:
            storage = replace(self.target.storage, variables=variables)
            self.target = replace(self.target, storage=storage)

    def open_engine(self, duck: DuckDBEngine) -> Engine:
        """Return the engine that does the row work on this session's frames."""
        return duck

    def make_reader(self) -> LakehouseReader:
        return LakehouseReader(self)

    @contextmanager
    def use_sources(self, sources: SourceResolver) -> Iterator[None]:
        """See stored objects through `sources` for a while, as a load does."""
        previous = self.sources
        self.sources = sources
        try:
            with use_listener(sources.listener):
                yield
        finally:
            self.sources = previous

    def run_raw_sql(self, sql: str, *args: Any, **named: Any) -> DataFrame:
        return raw_session.run_raw_sql(self.spark, sql, *args, **named)

    def run_bound_sql(self, sql: str, *args: Any, **named: Any) -> DataFrame:
        """Run SQL that a user wrote, whose names are bound already, as Apache Spark means it."""
        if not self.is_embedded:
            return self.run_raw_sql(sql, *args, **named)
        frame: DataFrame = self.get_layer().sql(sql, *args, **named)
        _ = frame.schema  # This finds a mistake at once, as Apache Spark does.
        return frame

    def bind_variables(self, sql: str, given: Collection[str] = (), line: int | None = None) -> str:
        """Replace each `:name` with its variable, unless the caller has `given` a value."""

        def read(name: str) -> VariableValue | None:
            if name in given:
                return None
            return read_variable_or_bookmark(
                self.target.storage, self.sources, name, is_in_view=False
            )

        return bind_markers(sql, read, line)

    def bind_view_variables(self, view: ViewSource) -> str:
        storage = view.location.target.storage
        return bind_markers(
            view.query,
            lambda name: read_variable_or_bookmark(storage, self.sources, name, is_in_view=True),
        )

    def locate(self, parts: Sequence[str], home: Target | None = None) -> ObjectLocation | None:
        """Return the location of `[[workspace.]item.]schema.name`, or None if it can have none.

        A name of two parts is in `home`, which by default is this Lakehouse.
        """
        target: Target | None = home or self.target
        storage = self.target.storage
        try:
            if len(parts) == 4:
                storage = storage.open_sibling(parts[0])
            if len(parts) > 2:
                target = self.sources.find_item(storage, parts[-3], lakehouse=True)
            if target and 2 <= len(parts) <= 4:
                return target.locate(*parts[-2:])
        except IdentityError:
            pass
        return None

    def open_source(self, location: ObjectLocation) -> Source | None:
        """Return what is at a location, as this session sees it."""
        if self.simulated_objects and location.key in self.simulated_objects:
            return self.simulated_objects[location.key]
        return self.sources.open(location)

    def bind_names(self, sql: str, home: Target | None = None) -> str:
        """Define every stored object that `sql` names, and return it as Spark should get it."""
        sql = self._bind_paths(sql)
        with self.sources.statement_scope():
            views = self._define_views(sql, home)
        edits = [Edit(reference.start, reference.end, view) for reference, view in views.items()]
        return rewrites.apply_edits(sql, edits)

    def _bind_paths(self, sql: str) -> str:
        """Make a view of each path that Weaver can read. Spark reads any other for itself."""
        sql = rewrites.rewrite_sql(sql, self.make_reader, self.is_embedded)
        for path in find_path_reads(sql) if "`" in sql else ():
            self.sources.listener.note_obstacle(explain_unrecorded(path))
        return sql

    def _define_views(self, sql: str, home: Target | None) -> dict[RelationReference, str]:
        """Return the view for each place at which `sql` names a stored object."""
        views = {}
        for reference in find_relation_references(sql):
            if view := self.define_view(reference.parts, home):
                views[reference] = view
        return views

    def define_view(self, parts: Sequence[str], home: Target | None = None) -> str | None:
        """Make a view of a stored object, and return its name. Return None if there is none.

        Sail minds letter case, so each spelling gets a view of its own.
        """
        location = self.locate(parts, home)
        if location is None:
            self._note_unknown_name(parts)
            return None
        schema = location.schema
        if location.target != self.target:
            item_prefix = re.sub(r"\W", "_", "_".join(location.key[:2]))
            schema = f"{item_prefix}_{schema}"
        name = qualify_name(schema, location.name)

        source = self.open_source(location)
        if source is None:
            self._note_unknown_name(parts)
            if self._bound_sources.pop(name, None):
                self.run_raw_sql(f"DROP VIEW {name}")
            return None
        if self._bound_sources.get(name) is not source:
            self._create_view(schema, name, source)
        if is_path_format(schema):  # With only two parts, Sail would look for a file.
            (catalog,) = self.run_raw_sql("SELECT current_catalog()").collect()[0]
            return f"{quote_name(catalog, '`')}.{name}"
        return name

    def _note_unknown_name(self, parts: Sequence[str]) -> None:
        """Say that a name is left to Spark. On Sail, one part can only name a temporary view."""
        if len(parts) > 1 or not self.is_embedded:
            self.sources.listener.note_obstacle(explain_unrecorded(".".join(parts)))

    def _create_view(self, schema: str, name: str, source: Source) -> None:
        # Sail loses the quotes in a permanent view's text, so that text only names a temporary one.
        temporary_view = f"weaver_{next(_name_counter)}"
        self.read_source(source).createOrReplaceTempView(temporary_view)
        self.ensure_schema(schema)
        self.run_raw_sql(f"CREATE OR REPLACE VIEW {name} AS SELECT * FROM {temporary_view}")
        self._bound_sources[name] = source
        views = self.get_layer().server.views
        if isinstance(source, TableSource):
            views.note_table(name, source.table.fields)
        else:
            views.note_synonym(name, temporary_view)

    def add_alias(self, relation: str, name: str, after: str) -> str:
        """Return the SQL for `relation` in place of the table `name`, which `after` follows."""
        return relation

    def list_tables(self, schema: str) -> list[ObjectLocation]:
        self.sources.listener.note_obstacle(READS_LISTING)
        locations = self.target.locate(schema).resolve().list_objects()
        return [location for location in locations if schema == "_" or location.resolve().kind]

    def run_show(self, words: Sequence[str]) -> DataFrame | None:
        """Answer SHOW and these words, or else prepare Spark to answer, and return None."""
        for schema in self.target.list_schemas():
            self.ensure_schema(schema.schema)
            for location in self.list_tables(schema.schema):
                with schema_only():
                    self.define_view((schema.schema, location.name))
        return None

    def open_catalog(self) -> Any:
        """Return `spark.catalog`, after defining every stored object in it."""
        self.run_show(())
        return raw_session.pyspark_catalog(self.spark)

    def ensure_schema(self, schema: str) -> None:
        if schema not in self._created_schemas:
            self.run_raw_sql(f"CREATE SCHEMA IF NOT EXISTS {quote_name(schema, '`')}")
            self._created_schemas.add(schema)

    def read_source(self, source: Source) -> DataFrame:
        """Return a frame of any stored object."""
        if isinstance(source, TableSource) and source.location.key in self.replaced_tables:
            copy = self.replaced_tables[source.location.key]
            return sail_tables.read_copy(self.spark, source.table, copy)
        if isinstance(source, TableSource) and source.table.is_published:
            return self.read_table(source.table)
        if isinstance(source, CandidateSource) and sail_tables.is_written_by_weaver(source.table):
            return self.read_table(source.table)
        if isinstance(source, ViewSource) and source.location.target.item.is_lakehouse:
            query = self.bind_view_variables(source)
            return self.run_bound_sql(self.bind_names(query, source.location.target))
        if isinstance(source, SchemaOnlySource):
            return self.empty_frame(source.fields)
        with DuckDBEngine(self.target.storage.cancellation) as duck:
            fields, rows = self._scan_with_duckdb(duck, source, self.sources)
            return self.duckdb_query_to_frame(duck, rows, fields)

    def read_table(self, table: Snapshot) -> DataFrame:
        cancellation = self.target.storage.cancellation
        return sail_tables.read_table(self.spark, table, self.shared_folders, cancellation)

    def find_history_address(self, path: Path) -> str | None:
        """Return an address at which Sail can read any version of a table, if there is one."""
        return sail_tables.find_history_address(path, self.shared_folders)

    def relation_to_frame(self, engine: Any, relation: str, names: Sequence[str]) -> DataFrame:
        """Return the first columns of a relation in `engine`, as a frame that outlives it."""
        path = scratch_path().with_suffix(".parquet")
        columns = ", ".join(f"#{index + 1} AS c{index}" for index in range(len(names)))
        sail_files.write_query(engine, f"SELECT {columns} FROM {relation}", path)
        frame: DataFrame = raw_session.pyspark_reader(self.spark).parquet(path.as_uri())
        return frame.toDF(*names)

    def duckdb_query_to_frame(
        self, duck: DuckDBEngine, rows: str, fields: Sequence[Field]
    ) -> DataFrame:
        """Return the rows of a DuckDB query, whose columns are `c0`, `c1`..., as a frame."""
        return self.relation_to_frame(duck, f"({rows})", [field.name for field in fields])

    def parquet_files_to_frame(self, paths: Sequence[Path]) -> DataFrame:
        """Return a frame of this machine's scratch files, which the caller gives up."""
        addresses = [path.as_uri() for path in paths]
        frame: DataFrame = raw_session.pyspark_reader(self.spark).parquet(*addresses)
        return frame

    def new_draft_path(self) -> AnyPath:
        """Return an unused path at which Spark can write a table."""
        if self.simulated_objects is None and files.is_local(self.target.path):
            path = self.target.storage.new_draft_path()
            if sail_paths.is_plain(files.as_local(path)):
                return path
        return sail_paths.new_plain_path()

    def create_table_target(self, path: AnyPath) -> tuple[str, str]:
        """Return the name and the clause with which CREATE TABLE writes a draft at `path`."""
        return f"weaver_table_{next(_name_counter)}", self._location_clause(path)

    def shared_address(self, table: AnyPath) -> str | None:
        """Return where Spark reads a table's files in place, or None if it needs local ones."""
        return None

    def register_draft(self, path: AnyPath, name: str, clause: str) -> str:
        """Return the name by which a statement changes the rows of the draft at `path`.

        `clause` ends the CREATE TABLE that tells Sail of the draft.
        """
        schema = f"weaver_writes_{next(_name_counter)}"
        self.ensure_schema(schema)
        table = qualify_name(schema, name)
        self.run_raw_sql(f"CREATE TABLE {table} USING delta {self._location_clause(path)} {clause}")
        self.get_layer().server.views.note_table(table, read_snapshot(path).fields)
        return table

    def _location_clause(self, path: AnyPath) -> str:
        escaped = self.draft_address(path).replace("'", "\\'")
        return f"LOCATION '{escaped}'"

    def draft_address(self, path: AnyPath) -> str:
        """Return the address to which a frame is saved, to write the draft at `path`."""
        folder = files.as_local(path)
        folder.mkdir(parents=True, exist_ok=True)
        return sail_paths.folder_address(folder)

    def empty_frame(self, fields: Sequence[Field]) -> DataFrame:
        columns = [Field(field.name, field.type).to_json() for field in fields]
        frame: DataFrame = self.spark.createDataFrame([], StructType.fromJson({"fields": columns}))
        return frame


def get_binders(spark: Any) -> dict[Target, LakehouseBinder]:
    """Return a session's binders, which it carries with it."""
    binders: dict[Target, LakehouseBinder] = vars(spark).setdefault("_weaver_binders", {})
    return binders
