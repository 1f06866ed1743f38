"""What the system views show of a local workspace: its items, and what their documents declare."""

from __future__ import annotations

import getpass
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from weaver.catalogue.foreign_keys import DeclaredForeignKey
from weaver.catalogue.installed import read_installed
from weaver.catalogue.repository import Catalogue, item_key, parse_optional_time
from weaver.engines.sources.read_tracking import schema_only
from weaver.engines.sources.resolver import Source
from weaver.engines.tsql_host.relations import LocalTsqlRelations, is_tsql_view
from weaver.errors import WeaverError
from weaver.local_catalogue.owners import open_owning_catalogues
from weaver.model.names import DATA_ITEM_KINDS, FILES_AREA, TABLES_AREA, Item
from weaver.storage.workspace.locations import Target
from weaver.tsql.semantics.host import RelationName
from weaver.tsql.semantics.host_metadata import (
    BuildTimes,
    DeclaredKey,
    Description,
    ObjectName,
    StoredDatabase,
)
from weaver.tsql.semantics.types import Column

FIRST_SESSION_ID = 51
"""SQL Server keeps the lower numbers for itself."""
_OBJECT = ("Schema name", "Object name")


@dataclass(frozen=True)
class LocalMetadata:
    """The `HostMetadata` of a local workspace."""

    relations: LocalTsqlRelations
    client_login: str | None = None
    session_id: int = FIRST_SESSION_ID

    @property
    def login(self) -> str:
        return self.client_login or getpass.getuser()

    @property
    def is_client(self) -> bool:
        return self.client_login is not None

    @property
    def is_read_only(self) -> bool:
        return self.relations.target.storage.command.is_read_only

    @property
    def workspace(self) -> str:
        return self.relations.target.storage.name

    def list_databases(self) -> Sequence[StoredDatabase]:
        current = self.relations.target
        items = [item for item in current.storage.list_items() if item.kind in DATA_ITEM_KINDS]
        items.sort(key=lambda item: not item.is_lakehouse)
        # Of two items with one name the later wins, as it does in a three-part name.
        by_name = {item.name.casefold(): item for item in (*items, current.item)}
        return sorted(StoredDatabase(item.name, item.is_lakehouse) for item in by_name.values())

    def describe_columns(self, item: str | None, name: ObjectName) -> tuple[Column, ...]:
        try:
            return self._enter(item).find_columns(RelationName(None, *name)) or ()
        except WeaverError:
            # One broken object must not keep an editor from listing the others.
            source = self._open_source(item, name)
            fields = source.fields if source else ()
            return tuple(Column(f.name, f.tsql_type, f.nullable) for f in fields if f.tsql_type)

    def describe_query(self, item: str | None, query: str) -> tuple[Column, ...]:
        try:
            program = self._enter(item).load_program(query, None)
        except WeaverError:
            return ()
        return program.result_columns[0]

    def read_view_query(self, item: str | None, name: ObjectName) -> str | None:
        target = self._find_target(item)
        if target is None or target.locate(*name).follow_shortcut():
            return None
        source = self._open_source(item, name)
        return source.query if source and is_tsql_view(source) else None

    def read_keys(self, item: str | None) -> Sequence[DeclaredKey]:
        keys: list[DeclaredKey] = []
        for catalogue, owner in self._open_catalogues(item):
            keys += _read_unique_keys(catalogue, owner)
            keys += _read_foreign_keys(catalogue, owner)
        return keys

    def read_descriptions(self, item: str | None) -> Sequence[Description]:
        descriptions: list[Description] = []
        for catalogue, owner in self._open_catalogues(item):
            descriptions += _read_descriptions(catalogue, owner)
        return descriptions

    def read_build_times(self, item: str | None) -> Mapping[ObjectName, BuildTimes]:
        times = {}
        for catalogue, owner in self._open_catalogues(item):
            for id, record in read_installed(catalogue).items():
                if id.item != owner or id.area == FILES_AREA or record.is_validation:
                    continue
                created = parse_optional_time(record.built_at)
                modified = parse_optional_time(record.defined_at)
                times[id.schema, id.name] = BuildTimes(created, modified)
        return times

    def _find_target(self, item: str | None) -> Target | None:
        current = self.relations.target
        return self.relations.sources.find_item(current.storage, item) if item else current

    def _enter(self, item: str | None) -> LocalTsqlRelations:
        """Return what T-SQL sees in a database, where columns have that database's collation."""
        return replace(self.relations, target=self._find_target(item) or self.relations.target)

    def _open_source(self, item: str | None, name: ObjectName) -> Source | None:
        target = self._find_target(item)
        try:
            with schema_only():
                return self.relations.sources.open(target.locate(*name)) if target else None
        except WeaverError:
            return None

    def _open_catalogues(self, item: str | None) -> Iterator[tuple[Catalogue, Item]]:
        if target := self._find_target(item):
            yield from open_owning_catalogues(target)


def _strip_area(schema: str) -> str:
    """Return the name that T-SQL has for a schema, which a Lakehouse records with its area."""
    return schema.removeprefix(f"{TABLES_AREA}/")


def _read_unique_keys(catalogue: Catalogue, item: Item) -> Iterator[DeclaredKey]:
    rows = catalogue.select("KeyDictionary", [*_OBJECT, "Key type", "Column set"], item_key(item))
    for schema, name, key_type, columns in rows:
        kind = "primary key" if key_type == "Primary key" else "unique key"
        yield DeclaredKey(kind, (_strip_area(schema), name), tuple(columns.split(", ")))


def _read_foreign_keys(catalogue: Catalogue, item: Item) -> Iterator[DeclaredKey]:
    for row in catalogue.read_rows("ForeignKeyDictionary", item_key(item)):
        key = DeclaredForeignKey.from_row(row)
        if key.parent.item == item:
            child = key.child.schema, key.child.name
            parent = key.parent.schema, key.parent.name
            yield DeclaredKey("foreign key", child, key.columns, parent, key.parent_columns)


def _read_descriptions(catalogue: Catalogue, item: Item) -> list[Description]:
    key = item_key(item)
    schemas = catalogue.select("SchemaDictionary", ["Schema name", "Description"], key)
    objects = catalogue.select("TableDictionary", [*_OBJECT, "Description"], key)
    columns = catalogue.select("ColumnDictionary", [*_OBJECT, "Column name", "Description"], key)
    rows = [(schema, None, None, text) for schema, text in schemas]
    rows += [(schema, name, None, text) for schema, name, text in objects]
    return [
        Description(_strip_area(schema), name, column, text)
        for schema, name, column, text in (*rows, *columns)
        if text
    ]
