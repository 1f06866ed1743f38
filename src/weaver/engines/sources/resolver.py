"""What a name in a query stands for, after Shortcuts are followed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from weaver.catalogue.schema import PUBLIC_TABLES
from weaver.columns.fields import Field
from weaver.columns.roles import ColumnRoles
from weaver.engines.sources.read_listener import ReadListener
from weaver.errors import Fault, StorageError
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.model.bookmarks import VersionRead, VersionsRead
from weaver.model.collations import find_spelling
from weaver.model.full_reasons import READS_BOOKMARK, explain_write
from weaver.model.gate_verdicts import describe_ungated_write
from weaver.model.names import (
    CATALOGUE_SCHEMA,
    DATA_ITEM_KINDS,
    HISTORY_SUFFIX,
    INITIAL_BOOKMARK,
    Item,
    split_feed_suffix,
    validate_physical_name,
)
from weaver.model.shortcuts import dangling_shortcut_error
from weaver.project.config.variables import VariableValue
from weaver.storage.delta.log import Snapshot
from weaver.storage.workspace import journal
from weaver.storage.workspace.bookmarks import read_log_version, source_key
from weaver.storage.workspace.companions import (
    describe_history_write,
    find_orphaned_history,
    history_location,
    is_history,
)
from weaver.storage.workspace.definition_changes import ROUTINE, VIEW
from weaver.storage.workspace.isolation import ReadPoint, list_unpublished_definitions
from weaver.storage.workspace.locations import ObjectLocation, Target, WorkspaceStorage

PREVIEW_WRITE_REASON = "a preview writes nothing"


@dataclass(frozen=True)
class Source:
    """Something that a query can read, and its columns."""

    location: ObjectLocation
    fields: tuple[Field, ...]

    @property
    def business_fields(self) -> Sequence[Field]:
        """The columns that Weaver does not fill."""
        return self.fields


@dataclass(frozen=True)
class SchemaOnlySource(Source):
    """Columns with no rows, against which Build resolves queries."""

    managed_fields: tuple[Field, ...] = ()

    @classmethod
    def from_fields(
        cls, location: ObjectLocation, fields: Sequence[Field], business: Sequence[Field]
    ) -> SchemaOnlySource:
        managed = tuple(field for field in fields if field not in business)
        return cls(location, tuple(fields), managed)

    @property
    def business_fields(self) -> Sequence[Field]:
        return [field for field in self.fields if field not in self.managed_fields]


@dataclass(frozen=True)
class LiteralSource(Source):
    """A few rows that a unit test gives to T-SQL."""

    own_fields: tuple[Field, ...]
    query: str
    """A DuckDB query, with the columns as `c0`, `c1`... in their stored types."""

    @property
    def business_fields(self) -> Sequence[Field]:
        return self.own_fields


@dataclass(frozen=True)
class TableSource(Source):
    """One version of a Delta table."""

    table: Snapshot

    @property
    def business_fields(self) -> Sequence[Field]:
        return ColumnRoles.from_snapshot(self.table, self.location.target.item).business


@dataclass(frozen=True)
class CandidateSource(TableSource):
    """A Table as a load would leave it, which only that load's gates see. No log has its files."""


@dataclass(frozen=True)
class FeedSource(Source):
    """One part of a table's change feed, with the table's own columns."""

    table: Snapshot
    part: str
    since: datetime
    held_since: datetime | None
    is_since_bookmark: bool = False
    """Whether `since` is the reader's own bookmark, and not some instant that its code chose."""
    last_read: VersionRead | None = None

    @property
    def business_fields(self) -> Sequence[Field]:
        return ColumnRoles.from_snapshot(self.table, self.location.target.item).business


@dataclass(frozen=True)
class ViewSource(Source):
    """A query in the dialect of the item that holds it."""

    query: str
    program: Mapping[str, Any] | None = None
    is_by_client: bool = False
    """Whether a client of the server created it."""

    @classmethod
    def from_json(cls, location: ObjectLocation, view: Mapping[str, Any]) -> ViewSource:
        fields = tuple(map(Field.from_json, view["columns"]))
        return cls(location, fields, view["query"], view["program"], "by_client" in view)

    def to_json(self) -> dict[str, Any]:
        columns = [field.to_json() for field in self.fields]
        definition = {"query": self.query, "columns": columns, "program": self.program}
        return definition | {"by_client": True} if self.is_by_client else definition


@dataclass(frozen=True)
class CatalogueSource(Source):
    """One of the catalogue's public tables, in the schema `_`."""


@dataclass(frozen=True)
class _ReadScope:
    """What one statement, or one transaction, has read."""

    point: ReadPoint
    seen: dict[tuple[str, ...], Source]


class SourceResolver:
    """Opens what is stored. While `pinned`, each object is seen at one version throughout."""

    def __init__(self, *, pinned: bool, since: datetime = INITIAL_BOOKMARK):
        """Start with nothing open. `since` is the bookmark from which SQL reads change feeds."""
        self.is_pinned = pinned
        self.listener = ReadListener()
        self.since = since
        self.held_since: datetime | None = None
        """Since when the reader can have had its rows, if it has some but no bookmark yet."""
        self.last_read: VersionsRead = {}
        """The versions of its sources that the reader had when it took the bookmark `since`."""
        self.loading_object: ObjectLocation | None = None
        """The object that is being loaded, whose code reads `since` as its own bookmark."""
        self.variables_read: dict[str, VariableValue] = {}
        self.uncommitted_sources: dict[tuple[str, ...], Source | None] = {}
        """What the open transaction has defined or, with None, dropped, by its location's key."""
        self.uncommitted_programmables: dict[tuple[str, str], dict[str, str | None]] = {}
        """The same for procedures and functions, by their target's key and then `Schema.Name`."""
        self._opened_sources: dict[tuple[str, ...], Source] = {}
        self._pinned_homes: dict[tuple[ObjectLocation, bool], ObjectLocation] = {}
        """Where each name that has been opened leads, so that it is looked for only once."""
        self._read_point = ReadPoint(hides_every_commit=False, takes_bookmark=pinned)
        self._written_keys: set[tuple[str, ...]] = set()
        self._scope: _ReadScope | None = None
        self._lock = threading.RLock()

    def statement_scope(self) -> AbstractContextManager[None]:
        """Return a block in which each object has one version, and no transaction is half seen."""
        if self.is_pinned or self._scope:
            return nullcontext()
        return self._enter_scope(_ReadScope(ReadPoint(hides_every_commit=False), {}))

    def transaction_scope(self) -> AbstractContextManager[None]:
        """Return a block in which every table is seen as it was when the first was opened."""
        point = ReadPoint(hides_every_commit=True, takes_bookmark=self.is_pinned)
        return self._enter_scope(_ReadScope(point, {}))

    @contextmanager
    def _enter_scope(self, scope: _ReadScope | None) -> Iterator[None]:
        outer = self._scope
        self._scope = scope
        try:
            yield
        finally:
            self._scope = outer

    def open(self, location: ObjectLocation, *, exact: bool = False) -> Source | None:
        """Open the object that has this name, or return None if nothing has.

        A Shortcut that leads nowhere is an error. With `exact`, letter case matters.
        """
        source = self._open_named(location, exact)
        self.listener.note_source(location, exact, source)
        return source

    def _open_named(self, location: ObjectLocation, exact: bool) -> Source | None:
        name, part = split_feed_suffix(location.name)
        if part == HISTORY_SUFFIX:
            return self._open_history(location, location.sibling(name), exact)
        source = self._open_stored(location, exact)
        if source or not part:
            return source
        # A load reads a feed up to one version, which it records, even from inside a transaction.
        with self._enter_scope(None) if self.is_pinned else nullcontext():
            table = self._open_stored(location.sibling(name), exact)
        if table and table.location.key in self.uncommitted_sources:
            cause = f"the open transaction has defined {table.location}, so it has no change feed"
            raise StorageError(Fault(cause, "Read the feed before that, or after COMMIT."))
        if table is None or isinstance(table, SchemaOnlySource):
            return table
        return self.open_feed(table, part, self.since)

    def _open_history(
        self, location: ObjectLocation, owner: ObjectLocation, exact: bool
    ) -> Source | None:
        """Open a Table's history, which lies beside it at the far end of any Shortcuts."""
        if location.kind and not is_history(location):
            return self._open_stored(location, exact)
        # Whatever keeps a load from reading the Table keeps it from reading the history too.
        table = self._open_stored(owner, exact)
        if isinstance(table, TableSource) and not location.kind:
            history = history_location(table.location)
            if not history.kind:
                table_id = table.table.metadata["id"]
                history = find_orphaned_history(table.location, table_id) or history
            return self._open_stored(history, False)
        return self._open_stored(location, exact)

    def open_feed(self, table: Source, part: str, since: datetime) -> FeedSource:
        """Open one `part` of a Table's change feed, from an instant on."""
        self.listener.note_obstacle(READS_BOOKMARK)
        if not isinstance(table, TableSource):
            cause = f"{table.location} is not a Table, so it has no change feed"
            raise StorageError(Fault(cause, "Read the feeds of the Tables behind it."))
        home = table.location.target
        if home.storage.is_lent and not home.item.is_lakehouse:
            cause = f"{table.location} is in a Fabric Warehouse, which publishes no change feed"
            remedy = "Edit and build that Table here too, or make the mirror on Fabric."
            raise StorageError(Fault(cause, remedy))
        if not table.table.is_published:
            cause = f"a committed transaction has yet to reach the change feed of {table.location}"
            raise StorageError(
                Fault(cause, "Load or query it in its own catalogue, and try again.")
            )
        feed = FeedSource(table.location, table.fields, table.table, part, since, self.held_since)
        if since != self.since:
            return feed
        keys = [source_key(table.location)]
        if since > INITIAL_BOOKMARK:  # A Shortcut may have led to another table then.
            keys = [*self._list_shortcut_keys(table), *keys]
        reads = filter(None, map(self.last_read.get, keys))
        last_read = max(reads, key=lambda read: read.bookmark, default=None)
        return replace(feed, is_since_bookmark=True, last_read=last_read)

    def _list_shortcut_keys(self, table: Source) -> list[str]:
        """List the keys under which a table is also recorded, for the Shortcuts that led to it."""
        return [
            f"shortcut:{source_key(location)}"
            for (location, _), home in list(self._pinned_homes.items())
            if home.key == table.location.key != location.key
        ]

    def versions_read(self, bookmark: datetime) -> VersionsRead:
        """Return the version of each source with a change feed, for a load that sets `bookmark`."""
        with self._lock:
            sources = list(self._opened_sources.values())
        tables = [source for source in sources if isinstance(source, TableSource)]
        return {
            key: VersionRead(
                read_log_version(source.table.path, source.table.version),
                bookmark,
                was_empty=not source.table.files,
            )
            for source in tables
            if source.table.has_change_feed and source.table.is_published
            for key in (source_key(source.location), *self._list_shortcut_keys(source))
        }

    def _open_stored(self, location: ObjectLocation, exact: bool) -> Source | None:
        """Open the object that is stored here, or the one that a Shortcut here leads to."""
        home = self._pinned_homes.get((location, exact))
        if home is None:
            if exact and not location.has_exact_case:
                return None
            home = location.resolve()
        if home.key in self.uncommitted_sources:
            return self._open_uncommitted(location, home, exact)
        with self._lock:
            source = self._open_resolved(home)
        if source is None and location.kind == "shortcut":
            raise dangling_shortcut_error(location.address, home.address)
        if source and self.is_pinned:
            self._pinned_homes[location, exact] = home
        return source

    def _open_uncommitted(
        self, location: ObjectLocation, home: ObjectLocation, exact: bool
    ) -> Source | None:
        source = self.uncommitted_sources[home.key]
        if source is None or not exact or home.key != location.key:
            return source
        is_exact = (source.location.schema, source.location.name) == (home.schema, home.name)
        return source if is_exact else None

    def open_committed(self, location: ObjectLocation) -> Source | None:
        """Open an object as if the open transaction had defined nothing."""
        uncommitted, self.uncommitted_sources = self.uncommitted_sources, {}
        try:
            return self.open(location)
        finally:
            self.uncommitted_sources = uncommitted

    def open_pinned(self, home: ObjectLocation) -> Source | None:
        """Open what is stored here for another reader, which is to see the same versions."""
        with self._lock:
            return self._open_resolved(home)

    def _open_resolved(self, home: ObjectLocation) -> Source | None:
        """Open what is stored here, at the version that this reader is to see."""
        read_table: Callable[[ObjectLocation], Snapshot | None]
        if self._scope:
            seen = self._scope.seen
            read_table = self._scope.point.read_table
        elif self.is_pinned:
            seen = self._opened_sources
            is_written = home.key in self._written_keys
            read_table = self._read_point.read_newest if is_written else self._read_point.read_table
        else:
            return _read_source(home, self._read_point.read_newest)
        source = seen.get(home.key) or _read_source(home, read_table)
        if source:
            seen[home.key] = source
        return source

    def find_item(
        self, storage: WorkspaceStorage, name: str, *, lakehouse: bool = False
    ) -> Target | None:
        """Find the item that a three-part name means. The reader's own kind is tried first."""
        kinds = DATA_ITEM_KINDS if lakehouse else reversed(DATA_ITEM_KINDS)
        targets = (storage.target(Item(kind, validate_physical_name(name))) for kind in kinds)
        found = next((target for target in targets if self.has_item(target)), None)
        self.listener.note_item(storage, name, lakehouse, found)
        return found

    def has_item(self, target: Target) -> bool:
        return target.path.is_dir()

    def read_programmable(self, target: Target, schema: str, name: str) -> str | None:
        """Return the text of a Warehouse's procedure or function, or None if there is none."""
        text = self._read_programmable(target, schema, name)
        self.listener.note_routine(target, schema, name, text)
        return text

    def _read_programmable(self, target: Target, schema: str, name: str) -> str | None:
        unwritten: dict[str, str | None] = {
            f"{change.schema}.{change.name}": change.content
            for change in list_unpublished_definitions(target, ROUTINE)
        }
        unwritten |= self.uncommitted_programmables.get(target.key, {})
        spelling = find_spelling(f"{schema}.{name}", unwritten, target.collation)
        if spelling in unwritten:
            return unwritten[spelling]
        paths = {".".join(parts): path for parts, path in target.list_procedures().items()}
        path = paths.get(find_spelling(f"{schema}.{name}", paths, target.collation))
        return path.read_text("utf-8") if path else None

    def invalidate(self, location: ObjectLocation) -> None:
        """See this object's newest version from now on, after writing to it."""
        self.listener.note_obstacle(explain_write(location))
        self._opened_sources.pop(location.key, None)
        self._pinned_homes.clear()
        self._written_keys.add(location.key)


def _read_source(
    location: ObjectLocation, read_table: Callable[[ObjectLocation], Snapshot | None]
) -> Source | None:
    if location.schema == CATALOGUE_SCHEMA and LocalCatalogue(location.target).exists:
        return open_catalogue_source(location)
    kind = location.kind
    if kind != "table":
        for change in list_unpublished_definitions(location.target, VIEW):
            if location.target.locate(change.schema, change.name).key == location.key:
                return None if change.is_dropped else ViewSource.from_json(location, change.content)
        kind = location.kind  # The journal may have been published meanwhile.
    if kind == "view":
        return ViewSource.from_json(location, location.read_definition("view"))
    # A transaction may have created a table that is not in its folder yet.
    if kind == "table" or journal.can_have_entry(location):
        table = read_table(location)
        return TableSource(location, table.fields, table) if table else None
    return None


def open_catalogue_source(location: ObjectLocation) -> Source | None:
    """Open the catalogue table that has this name, if there is one."""
    for table in PUBLIC_TABLES.values():
        if table.name.casefold() == location.name.casefold():
            fields = tuple(Field.from_tsql(column) for column in table.columns)
            return CatalogueSource(location.sibling(table.name), fields)
    return None


def require_writable(location: ObjectLocation) -> ObjectLocation:
    """Refuse a place that Weaver must not write to."""
    location.target.storage.refuse_if_read_only()
    if location.schema == CATALOGUE_SCHEMA:
        cause = f"{location} belongs to the catalogue, which only Weaver writes to"
        raise StorageError(Fault(cause, "Use another schema."))
    if location.follow_shortcut() is not None:
        cause = f"{location} is a Shortcut, or is borrowed, and Weaver never writes through those"
        raise StorageError(Fault(cause, f"Change {location.resolve()} in its own item."))
    if is_history(location):
        raise StorageError(describe_history_write(location))
    if location.target.storage.command.is_preview:
        raise StorageError(preview_write_fault(str(location)))
    if location.key == location.target.storage.command.gated_table_key:
        raise StorageError(describe_ungated_write(str(location)))
    location.target.refuse_if_mirror_source()
    location.refuse_unstorable_names()
    return location


def preview_write_fault(written: str) -> Fault:
    cause = f"the code writes to {written}, and {PREVIEW_WRITE_REASON}"
    return Fault(cause, "Use a temporary table, or load without --preview.")
