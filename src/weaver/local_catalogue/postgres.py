"""A catalogue in a PostgreSQL schema.

The schema is named after the workspace and the catalogue. Its rows are true of one storage only,
so the two hold the same random id: in the table `format`, and in a marker file in the Warehouse.
"""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from weaver.catalogue.backend import StoredSchema
from weaver.catalogue.migrations import MIGRATIONS
from weaver.catalogue.requests import INSERTION_ORDER, Delete, Row, Select
from weaver.catalogue.schema import ALL_TABLES
from weaver.errors import CatalogueStateError, Fault
from weaver.local_catalogue.backend import (
    MOVE_CATALOGUE_REMEDY,
    POSTGRES_FILE,
    SQLITE_FILE,
    LocalBackend,
)
from weaver.local_catalogue.sql import ColumnTypes, Dialect, Statement, create_tables_sql
from weaver.local_catalogue.sqlite import write_sqlite_copy
from weaver.model.formats import STORAGE_FORMAT
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.locks.advisory_locks import hash_lock_name
from weaver.storage.locks.postgres import PostgresConnection, Refused, Unreachable
from weaver.storage.workspace.locations import Target

# Text is compared by code point, as SQLite does. Times are UTC: with a zone, the delete time of a
# live row would overflow in clients east of Greenwich.
_TYPES = ColumnTypes(
    varchar='text COLLATE "C"', datetime2="timestamp", bit="boolean", bigint="bigint"
)
_DIALECT = Dialect(
    placeholder="%s",
    types=_TYPES,
    json_rows="coalesce(json_agg(json_build_array({columns}) ORDER BY rowid), '[]')::text",
    rowid_type="bigint GENERATED ALWAYS AS IDENTITY",
)
_LONGEST_NAME = 63
_DIGEST_DIGITS = 12

_LIST_COLUMNS_SQL = """
    SELECT relname::text, attname::text
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = to_regnamespace(%s) AND relkind = 'r' AND attnum > 0
"""
# The user needs no right to create anything if the table `format` is there already.
_CHECK_SERVER_SQL = """
    SELECT
        current_setting('server_version'),
        current_user::text,
        to_regclass(CASE WHEN has_schema_privilege(namespace, 'USAGE') THEN %s END) IS NOT NULL
        OR coalesce(
            has_schema_privilege(namespace, 'CREATE'),
            has_database_privilege(current_database(), 'CREATE')
        )
    FROM to_regnamespace(%s) AS namespace
"""


class _Marker(NamedTuple):
    """The file in the catalogue's Warehouse that ties the storage to a schema."""

    schema: str
    id: str
    settled: bool
    """False while the catalogue is being created or removed, when the schema may lack the id."""


def postgres_schema_name(target: Target) -> str:
    """Return the name of a catalogue's schema, which needs no quotes.

    Names of letters and digits stand as they are. Others are cut down, and a hash tells them apart.
    """
    names = target.storage.key, target.item.name.casefold()
    joined = "_".join(("weaver", *names))
    if len(joined) <= _LONGEST_NAME and all(re.fullmatch("[a-z0-9]+", name) for name in names):
        return joined
    digest = hashlib.sha256("/".join(names).encode(errors="surrogatepass")).hexdigest()
    suffix = f"__{digest[:_DIGEST_DIGITS]}"
    stem = re.sub("[^a-z0-9]+", "_", joined)[: _LONGEST_NAME - len(suffix)]
    return stem.rstrip("_") + suffix


def check_server(target: Target) -> str:
    """Describe the server for Doctor, or raise if it cannot hold this catalogue."""
    server = target.storage.command.services.catalogue_server
    assert server is not None
    connection = server.connection
    schema = postgres_schema_name(target)
    rows = connection.fetch_rows(_CHECK_SERVER_SQL, f"{schema}.format", schema)
    full_version, user, may_create = rows[0]
    if not may_create:
        cause = f"the user {user} may not make the tables of the schema {schema}"
        remedy = "Grant it CREATE on the database, or create that schema with it as the owner."
        raise Unreachable(Fault(cause, remedy, connection.address))
    version = full_version.split()[0]
    return f"PostgreSQL {version} at {connection.address} answered {user}; schema {schema}"


class PostgresBackend(LocalBackend):
    """A catalogue in a schema, on the connection that the command's locks use too."""

    def __init__(self, target: Target, connection: PostgresConnection):
        self._schema = postgres_schema_name(target)
        super().__init__(target, _DIALECT._replace(schema=self._schema))
        self._connection = connection
        self.location = connection.address
        self._marker_path = target.path / POSTGRES_FILE
        self._format_table = f"{self._schema}.format"
        self._format: int | None = None
        """The format when the schema was last inspected, or None if it had no tables."""
        self._columns: frozenset[Row] = frozenset()
        self._is_found = False
        self._is_checked = False

    def exists(self) -> bool:
        if not (self._is_found or self.target.item.is_lakehouse):
            try:
                self._is_found = self._inspect_schema()
            except CatalogueStateError:
                # It may have been created or wiped between reading the schema and the marker.
                self._is_found = self._inspect_schema()
        return self._is_found

    def create(self) -> None:
        """Write the marker, give the schema its tables and the same id, and settle the marker."""
        storage_id = uuid.uuid4().hex
        with self._write_transaction():
            # A Build in another storage does not take this one's Build lock, so look again.
            if self._inspect_schema():
                return
            self._write_marker(storage_id, settled=False)
            if self._format is None:
                self._create_tables()
            else:
                self._reuse_wiped_tables()
            self._set_storage_id(storage_id)
        self._write_marker(storage_id, settled=True)

    def remove(self) -> None:
        """Free the schema. Its empty tables stay, since people put grants and views on them."""
        self._write_marker(files.read_json(self._marker_path)["id"], settled=False)
        self._set_storage_id(None)
        self.close()
        files.remove(self._marker_path)

    def close(self) -> None:
        """Forget what is known of the schema. The connection is the command's, and stays open."""
        self._is_found = False
        self._is_checked = False

    def verify(self) -> None:
        self.close()
        self.read([Select(name, table.key, limit=1) for name, table in ALL_TABLES.items()])

    def copy_to(self, folder: AnyPath) -> None:
        def read_rows(table: str) -> list[Row]:
            columns = ALL_TABLES[table].column_names
            return self.read([Select(table, columns, order_by=(INSERTION_ORDER,))])[0]

        with self.read_transaction():
            write_sqlite_copy(folder, read_rows)

    def read_stored_schema(self) -> StoredSchema:
        with self._connection.mutex:
            if self._is_checked and self._last_seen_schema.format < STORAGE_FORMAT:
                self.close()
            self._ensure_checked()
            return self._last_seen_schema

    def set_format(self, format: int) -> None:
        self._execute([(f"UPDATE {self._format_table} SET version = %s", [format])])

    def migrate(self) -> None:
        try:
            super().migrate()
        except Refused as error:
            cause = f"could not be migrated to format {STORAGE_FORMAT}: {error.faults[0].cause}"
            remedy = f"Run this command once as the user who owns the tables of {self._schema}."
            raise self.state_error(cause, remedy) from None

    @contextmanager
    def transaction(self, durable: bool) -> Iterator[None]:
        self._ensure_checked()
        with self._write_transaction():
            if not durable:
                self._execute([("SET LOCAL synchronous_commit = off", ())])
            yield

    def read_transaction(self) -> AbstractContextManager[None]:
        self._ensure_checked()
        return self._connection.transaction("REPEATABLE READ, READ ONLY")

    def _fetch(self, statements: Sequence[Statement]) -> list[list[Row]]:
        return self._connection.fetch(statements)

    def _execute(self, statements: Iterable[Statement]) -> None:
        self._connection.execute(statements)

    @property
    def _last_seen_schema(self) -> StoredSchema:
        return StoredSchema.of(self._format or 0, self._columns)

    @contextmanager
    def _write_transaction(self) -> Iterator[None]:
        """Open a transaction that waits for the schema's other writers."""
        with self._connection.transaction("READ COMMITTED"):
            key = hash_lock_name(self._schema)
            self._execute([("SELECT pg_advisory_xact_lock(%s::bigint)", [key])])
            yield

    def _create_tables(self) -> None:
        # A user who was given the schema may have no right to create one, even IF NOT EXISTS.
        if not self._connection.fetch_value("to_regnamespace(%s) IS NOT NULL", self._schema):
            self._execute([(f"CREATE SCHEMA {self._schema}", ())])
        definitions = [
            *create_tables_sql(self._dialect),
            f"CREATE TABLE {self._format_table} (version integer NOT NULL, storage text)",
        ]
        self._execute((sql, ()) for sql in definitions)
        self._execute([(f"INSERT INTO {self._format_table} VALUES (%s)", [STORAGE_FORMAT])])

    def _reuse_wiped_tables(self) -> None:
        """Migrate and empty the tables that a Wipe left, in the format that they had then."""
        self.check_schema(self._last_seen_schema)
        for format in MIGRATIONS:
            self.apply_migration(format, self._last_seen_schema)
        self.apply([Delete(table) for table in ALL_TABLES])

    def _set_storage_id(self, storage_id: str | None) -> None:
        self._execute([(f"UPDATE {self._format_table} SET storage = %s", [storage_id])])

    def _ensure_checked(self) -> None:
        """Raise if the catalogue is missing, damaged or newer. It is checked once, until closed."""
        if self._is_checked:
            return
        if not self.exists():
            raise self.state_error("does not exist", "Run weaver build.")
        schema = self._last_seen_schema
        if schema.find_missing_columns(schema.format):
            # It may have been migrated between reading its columns and reading its format.
            self._inspect_schema()
        self.check_schema(self._last_seen_schema)
        self._is_checked = True

    def _write_marker(self, storage_id: str, *, settled: bool) -> None:
        files.write_json(self._marker_path, _Marker(self._schema, storage_id, settled)._asdict())

    def _read_marker(self) -> _Marker | None:
        if not self._marker_path.is_file():
            return None
        stored = files.read_json(self._marker_path)
        return _Marker(stored["schema"], stored["id"], stored["settled"]) if stored else None

    def _inspect_schema(self) -> bool:
        """Read the schema's columns and format, and say whether it is this storage's catalogue."""
        columns = frozenset(self._connection.fetch_rows(_LIST_COLUMNS_SQL, self._schema))
        format = storage_id = None
        if ("format", "version") in columns:
            format, storage_id = self._read_format_row()
        self._columns = columns
        self._format = format
        self._refuse_mismatch(self._read_marker(), storage_id)
        return storage_id is not None

    def _read_format_row(self) -> Row:
        """Return the schema's format and the id of its storage. Either may be None."""
        try:
            rows = self._connection.fetch_rows(f"SELECT version, storage FROM {self._format_table}")
        except Refused as error:
            # The schema may be another team's. A Wipe only glances at those, and goes on.
            raise CatalogueStateError(error.faults) from None
        return rows[0] if rows else (None, None)

    def _refuse_mismatch(self, marker: _Marker | None, id_in_schema: str | None) -> None:
        """Raise if the storage and the schema disagree about whether they belong together."""
        schema = self._schema
        storage = self.target.storage.path.parent
        if not marker and files.is_local(storage) and (self.target.path / SQLITE_FILE).is_file():
            cause = f"is in SQLite, in {storage}, but 'catalogue_url' is set"
            raise self.state_error(cause, f"Remove the setting. {MOVE_CATALOGUE_REMEDY}")
        if marker and marker.schema != schema and marker.id != id_in_schema:
            cause = f"was made under another name, with the schema {marker.schema}"
            remedy = (
                f"If it was renamed, run ALTER SCHEMA {marker.schema} RENAME TO {schema}. "
                f"If it is a copy, delete {self._marker_path}."
            )
            raise self.state_error(cause, remedy)
        if id_in_schema and not (marker and marker.id == id_in_schema):
            cause = f"is the schema {schema}, which describes another storage than {storage}"
            remedy = (
                "Set 'storage' to that one, or use another workspace name or database. "
                f"If that storage is gone for good, run DROP SCHEMA {schema} CASCADE."
            )
            raise self.state_error(cause, remedy)
        if marker and marker.settled and not id_in_schema:
            cause = f"was in the schema {schema}, and this database does not have it"
            remedy = (
                "Correct 'catalogue_url', or restore the schema from a backup. "
                f"To start with an empty catalogue, delete {self._marker_path}."
            )
            raise self.state_error(cause, remedy)
