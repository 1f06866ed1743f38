"""A stored Table as the row work sees it, and the one way to change it: a single commit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from datetime import datetime
from functools import cached_property
from typing import Any

from weaver.columns.fields import Field
from weaver.columns.roles import MANAGED_PROPERTY, SIGNATURE_TAG, ColumnRoles
from weaver.engines.columns import keys_equal_sql, make_sql_columns, timestamp_sql
from weaver.engines.dialect import Dialect
from weaver.engines.engine import ROW_NUMBER_BITS, Engine, positional_names
from weaver.engines.tables.change_data import write_change_feed
from weaver.engines.tables.chosen_files import scan_chosen_files
from weaver.engines.tables.constraints import checked_value_sql
from weaver.engines.tables.deletions import count_newly_deleted, delete_rows, find_deleted_rows
from weaver.engines.tables.history import CommitChanges, HistoryWriter
from weaver.engines.tables.identities import GIVEN_NUMBER, IdentityAllocator
from weaver.engines.tables.inspection import CommitInspector, inspect_commit
from weaver.model.names import LIVE_ROW_DELETE_TIME
from weaver.storage.delta.commit import Action, remove_action, write_commit
from weaver.storage.delta.log import DataFile, Snapshot, read_snapshot, with_unpublished_commit
from weaver.storage.delta.redefinition import Redefinition
from weaver.storage.workspace.companions import commit_window_with_history, find_history
from weaver.storage.workspace.locations import ObjectLocation
from weaver.storage.workspace.tables import prepare_empty_table
from weaver.storage.workspace.transactions import TableTransaction

_PRESERVED_IDENTITY = "k0"
"""Of the preserved columns, the identity comes first."""


class TableWriter:
    """Reads one version of a table, and commits the next. The caller holds the table's lock.

    Rows come and go with the business columns as `c0`, `c1`...
    """

    def __init__(
        self,
        engine: Engine,
        location: ObjectLocation,
        table: Snapshot,
        layout: ColumnRoles,
        transaction: TableTransaction | None = None,
    ):
        """With a `transaction`, the change is written but left for that to commit."""
        table.refuse_unless_writable(location)
        self.engine = engine
        self.location = location
        self.table = table
        self.roles = layout
        self.make_commit_metadata: Callable[[int], Mapping[str, Any]] | None = None
        """What the commit is to say, given how many rows were written."""
        self.redefinition: Redefinition | None = None
        """Set if `table` has columns that the same commit is yet to give it."""
        self.inspector: CommitInspector | None = None
        self._transaction = transaction
        self._dialect = engine.dialect
        self._signature_version = engine.dialect.signature_version(layout.signed_columns)
        self._business_columns = positional_names(len(layout.business))
        self._new_identity_count: int | None = None
        """How many of the rows being written get a new identity. None means all."""
        self._has_given_numbers = False

    @cached_property
    def row_count(self) -> int:
        logged_count = self.table.live_row_count
        if logged_count is None:
            return self.engine.count_rows(self.relation)
        return logged_count

    @cached_property
    def preserved_columns(self) -> dict[str, str]:
        """The columns of `relation` whose values outlast an update, by a name for each."""
        return {
            f"k{index}": self.column_sql(field)
            for index, field in enumerate(self.roles.preserved_columns)
        }

    def signature_sql(self, columns: Sequence[str]) -> str:
        """Return SQL for the signature of a row with these business columns."""
        named = dict(zip((field.name for field in self.roles.business), columns, strict=True))
        return self._dialect.signature_sql(
            [(named[field.name], field) for field in self.roles.signed_columns]
        )

    @cached_property
    def relation(self) -> str:
        """The live rows: business columns, then the managed ones, `pos` and `signature`."""
        rows = self.engine.scan(self.table, self._scan_fields)
        return f"(SELECT *, {self._stored_signature_sql()} AS signature FROM ({rows}))"

    def relation_of_files(self, indexes: Sequence[int]) -> str:
        """Return the rows of `relation` that are in the files at these indexes, on DuckDB."""
        rows = scan_chosen_files(self.engine, self.table, indexes, self._scan_fields)
        return f"(SELECT *, {self._stored_signature_sql()} AS signature FROM ({rows}))"

    @property
    def trusts_all_signatures(self) -> bool:
        """Whether each row's `signature` is the one that its file holds."""
        if self.redefinition or not self.roles.signature:
            return False
        return all(map(self._has_current_signatures, self.table.files))

    def _stored_signature_sql(self) -> str:
        """Use a row's stored signature if it was made as ours are, or else make it afresh."""
        fresh = self.signature_sql(self._business_columns)
        files = self.table.files
        trusted = [index for index, file in enumerate(files) if self._has_current_signatures(file)]
        field = self.roles.signature
        if not (field and trusted):
            return fresh
        stored = self._dialect.decode_signature_sql(self.column_sql(field), field)
        if len(trusted) == len(files):
            return stored
        is_trusted = is_in_files_sql(self._dialect, trusted)
        return f"CASE WHEN {is_trusted} THEN {stored} ELSE {fresh} END"

    def accept_given_numbers(self, rows: str, at_least: int = 0) -> None:
        """Prepare to write these rows, which also have `GIVEN_NUMBER`.

        Any number that is generated, now or later, is above those and above `at_least`.
        """
        self._identities.reserve_given_numbers(rows, at_least)
        self._has_given_numbers = True

    def overwrite(
        self,
        rows: str | None,
        operation: str,
        not_before: datetime | None = None,
        definition: Sequence[Action] = (),
    ) -> int:
        """Make `rows` the whole content, and return how many there are."""
        self.record_identities()
        with self._commit_window(not_before) as now:
            new_rows = None
            adds = []
            if rows:
                new_rows = self._add_managed_columns(_with_null_position_sql(rows), now)
                adds = self._write_new_rows(new_rows)
            removes = [remove_action(file) for file in self.table.files]
            change_data = []
            if removes and self.table.has_change_feed:
                change_data = write_change_feed(self.engine, self.table, new_rows, self.relation)
            self._commit(operation, [*definition, *removes, *adds, *change_data], now, adds)
        return _count_added_rows(adds)

    def initial_load(
        self, rows: str, not_before: datetime, is_sound: Callable[[str], bool]
    ) -> int | None:
        """Write an empty Table's rows as they come, and commit them if they prove to be sound.

        Return how many there are. If one is refused or they are not sound, return None and leave
        no file behind.
        """
        with self._commit_window(not_before) as now:
            try:
                new_rows = self._add_managed_columns(_with_null_position_sql(rows), now)
                adds = self._write_new_rows(new_rows)
            except Exception as error:
                if self._dialect.find_refusal(error):
                    return None
                raise
            paths = [self.table.path / action["add"]["path"] for action in adds if "add" in action]
            with ExitStack() as undo:
                for path in paths:
                    undo.callback(path.unlink)
                if not is_sound(f"({self.engine.scan_files(paths, (), self.roles.business)})"):
                    return None
                undo.pop_all()
            self._commit("MERGE", adds, now, adds, self._describe_commit(None, 0, adds))
        return _count_added_rows(adds)

    def merge(
        self,
        upserts: str | None,
        deletes: str | None,
        operation: str,
        not_before: datetime | None = None,
        given: Mapping[str, str] | None = None,
        *,
        has_preserved_columns: bool = False,
        has_only_inserts: bool = False,
    ) -> None:
        """Write each upsert, over the stored row at its `pos` if it has one, and make the deletes.

        An update keeps the `preserved_columns` of the row that it replaces. They are fetched,
        unless `has_preserved_columns` says that the upserts bring them.

        A restore puts back other values instead, in inserts too. For that, `given` names managed
        columns, and the column of the upserts that has each.
        """
        parts = [f"SELECT pos FROM {rows}" for rows in (upserts, deletes) if rows]
        positions = f"({' UNION ALL '.join(parts)})" if parts else None
        dead = {}
        if positions and not has_only_inserts:
            dead = find_deleted_rows(self.engine, self.table, positions)
        removals = delete_rows(
            self.engine, self.table, dead, self._scan_fields, self._rewrite_live_rows
        )
        if dead:
            rekeyed = None
            if upserts and self.preserved_columns and not (given or has_preserved_columns):
                upserts = self._join_preserved_columns(upserts)
                rekeyed = self._rekeyed_rows_sql(upserts)
            self._record_leaving_identities(deletes, rekeyed)

        with self._commit_window(not_before) as now:
            new_rows = None
            adds = []
            if upserts:
                new_rows = self._add_managed_columns(upserts, now, given, has_updates=bool(dead))
                adds = self._write_new_rows(new_rows)
            if not (adds or dead):
                return
            change_data = []
            if removals and self.table.has_change_feed:
                change_data = write_change_feed(self.engine, self.table, new_rows, deletes)
            change = self._describe_commit(positions, count_newly_deleted(self.table, dead), adds)
            self._commit(operation, [*removals, *adds, *change_data], now, adds, change)

    def commit_columns(self, not_before: datetime | None = None) -> None:
        """Commit a change of columns that no write has carried. This writer has none to commit."""

    @cached_property
    def _scan_fields(self) -> list[Field]:
        business = self.roles.business
        return [*business, *(field for field in self.table.fields if field not in business)]

    def column_sql(self, field: Field) -> str:
        """Return the name that a stored column has in `relation`."""
        return f"c{self._scan_fields.index(field)}"

    def _signature_values(self, columns: Sequence[str]) -> dict[str, str]:
        """Return the signature column's name and value, if the table has one."""
        field = self.roles.signature
        if field is None:
            return {}
        return {field.name: self._dialect.encode_signature_sql(self.signature_sql(columns), field)}

    def _has_current_signatures(self, file: DataFile) -> bool:
        return file.tags.get(SIGNATURE_TAG) == self._signature_version

    @cached_property
    def _history_location(self) -> ObjectLocation | None:
        """The Table's history, if it has one. A copy, such as one in the trash, has none."""
        if MANAGED_PROPERTY in self.table.properties and self.table.path == self.location.path:
            return find_history(self.location)
        return None

    @cached_property
    def _identities(self) -> IdentityAllocator:
        return IdentityAllocator(self.engine, self.location, self.table, self.roles)

    def _rekeyed_rows_sql(self, upserts: str) -> str | None:
        """Return a query for the `pos` of each row whose update gives it another key."""
        if not self.roles.identity:
            return None
        return f"SELECT pos FROM {upserts} WHERE pos IS NOT NULL AND {_PRESERVED_IDENTITY} IS NULL"

    def _record_leaving_identities(self, deletes: str | None, rekeyed: str | None) -> None:
        """Record the identities of the keys that a merge takes out of the table."""
        queries = []
        if deletes:
            queries.append(f"SELECT pos FROM {deletes}")
        if rekeyed:
            queries.append(rekeyed)
        if queries:
            self.record_identities(f"({' UNION ALL '.join(queries)})")

    def record_identities(self, positions: str | None = None) -> None:
        """Record the identities of the rows at these `pos`, or of all, which are about to go."""
        if MANAGED_PROPERTY not in self.table.properties or self._drops_commit:
            return
        if self.redefinition is None:
            if self.roles.identity:
                self._identities.record_numbers(positions)
            return
        # The numbers belong to the key that is stored, in the types that it has there.
        earlier = self.redefinition.previous
        layout = ColumnRoles.from_snapshot(earlier, self.location.target.item)
        if layout.identity:
            IdentityAllocator(self.engine, self.location, earlier, layout).record_numbers()

    def _join_preserved_columns(self, rows: str) -> str:
        """Give each updated row the preserved values of the row that it replaces.

        An update that changes a row's key does not take the row's number to the new key.
        """
        values = {name: f"old.{column}" for name, column in self.preserved_columns.items()}
        key = self.roles.key
        if self.roles.identity and key:
            columns = make_sql_columns(self.engine.dialect, self.roles.business, self.location)
            key_columns = [column for column in columns if column.name in key]
            is_same_key = keys_equal_sql(key_columns, "new", "old")
            values[_PRESERVED_IDENTITY] = (
                f"CASE WHEN {is_same_key} THEN {values[_PRESERVED_IDENTITY]} END"
            )
        selected = [f"new.{column}" for column in (*self._business_columns, "pos")]
        if self._has_given_numbers:
            selected.append(f"new.{GIVEN_NUMBER}")
        selected += [f"{sql} AS {name}" for name, sql in values.items()]
        query = (
            f"SELECT {', '.join(selected)} FROM {rows} new "
            f"LEFT JOIN {self.relation} old ON new.pos = old.pos"
        )
        return self.engine.materialize(query) if self.roles.identity else f"({query})"

    @property
    def _drops_commit(self) -> bool:
        return self.inspector is not None and self.inspector.drops_commit

    def _commit_window(self, not_before: datetime | None) -> AbstractContextManager[datetime]:
        """Return the block that gives rows their time, for whose end readers wait."""
        if self._transaction:
            return nullcontext(self._transaction.stamp)
        if self._drops_commit:
            return nullcontext(self.location.target.storage.locks.now())
        return commit_window_with_history(self.location, self._history_location, not_before)

    def _describe_commit(
        self, positions: str | None, count: int, adds: Sequence[Action]
    ) -> CommitChanges:
        written = [DataFile(action["add"]) for action in adds if "add" in action]
        return CommitChanges(self.table, positions, count, written)

    def _commit(
        self,
        operation: str,
        actions: Sequence[Action],
        stamp: datetime,
        adds: Sequence[Action],
        change: CommitChanges | None = None,
    ) -> None:
        """Commit the actions, together with the Table's history if it has one.

        Without `change`, the history finds what has changed by comparing all rows.
        """
        if not actions:
            return
        table = self.table
        storage = self.location.target.storage
        metadata = None
        if self.make_commit_metadata:
            metadata = self.make_commit_metadata(_count_added_rows(adds))
        if self.inspector:
            stored = self.redefinition.previous if self.redefinition else table
            metadata = inspect_commit(self.inspector, stored, actions, metadata or {})
            if metadata is None:
                return
        if not (self._transaction or self._history_location):
            version = table.version + 1
            write_commit(storage.locks, table.path, version, operation, actions, stamp, metadata)
            return

        transaction = self._transaction or TableTransaction(storage, stamp, metadata)
        transaction.add_commit(self.location, table.version + 1, operation, actions, metadata)
        if self._history_location:
            is_redefined = any("metaData" in action for action in actions)
            before = read_snapshot(table.path) if is_redefined else table
            after = with_unpublished_commit(table.path, before, actions)
            history = HistoryWriter(self.engine, self.location, transaction)
            history.sync_with_table(after, operation, None if is_redefined else change)
        if not self._transaction:
            transaction.commit_and_publish()

    def _write_files(self, values: Sequence[str], source: str) -> list[Action]:
        table = self.table
        written = self.engine.write_files(
            table.path, table.fields, values, source, self.roles.signature
        )
        tag = {SIGNATURE_TAG: self._signature_version}
        return [{"add": file | {"tags": file["tags"] | tag}} for file in written]

    def _add_managed_columns(
        self,
        rows: str,
        now: datetime,
        given: Mapping[str, str] | None = None,
        *,
        has_updates: bool = False,
    ) -> str:
        """Return the rows as they will be stored: the table's columns in order, and `pos`."""
        layout = self.roles
        if given and layout.identity and layout.identity.name in given:
            self._new_identity_count = 0
        elif layout.identity:
            rows = self._assign_identities(rows, has_updates)

        values = self._list_inserted_values(now)
        if given:
            values |= {name: f"new.{column}" for name, column in given.items()}
        elif has_updates:
            for name, field in zip(self.preserved_columns, layout.preserved_columns, strict=True):
                values[field.name] = f"coalesce(new.{name}, {values[field.name]})"
        columns = ", ".join(
            f"{values[field.name]} AS c{index}" for index, field in enumerate(self.table.fields)
        )
        query = f"SELECT {columns}, new.pos FROM {rows} new"
        if self.table.has_change_feed and self.table.files:
            # The feed reads the rows again, and must find the same identities.
            return self.engine.materialize(query)
        return f"({query})"

    def _assign_identities(self, rows: str, has_updates: bool) -> str:
        """Return the rows, each with its identity as `number`."""
        if has_updates:
            columns = [*self._business_columns, *self.preserved_columns, "pos"]
            kept_number = _PRESERVED_IDENTITY
        else:
            columns = [*self._business_columns, "pos"]
            kept_number = None
        if self._has_given_numbers:
            numbers = ", ".join(filter(None, [kept_number, GIVEN_NUMBER]))
            kept_number = "own_number"
            rows = f"(SELECT *, coalesce({numbers}) AS {kept_number} FROM {rows})"
        rows, self._new_identity_count = self._identities.assign_numbers(rows, columns, kept_number)
        return rows

    def _list_inserted_values(self, now: datetime) -> dict[str, str]:
        """Return SQL over `new` for each column of a row that is inserted now, by its name."""
        layout = self.roles
        business_values = [f"new.{column}" for column in self._business_columns]
        values = {
            field.name: checked_value_sql(self._dialect, sql, field)
            for field, sql in zip(layout.business, business_values, strict=True)
        }
        managed = (
            (layout.identity, "new.number"),
            (layout.inserted, timestamp_sql(self._dialect, now)),
            (layout.updated, timestamp_sql(self._dialect, now)),
            (layout.deleted, timestamp_sql(self._dialect, LIVE_ROW_DELETE_TIME)),
        )
        values |= {field.name: sql for field, sql in managed if field}
        return values | self._signature_values(business_values)

    def _write_new_rows(self, new_rows: str) -> list[Action]:
        """Write rows that have every column, and note how many identities they have used."""
        actions = self._write_files(positional_names(len(self.table.fields)), new_rows)
        new_identity_count = self._new_identity_count
        if new_identity_count is None:
            new_identity_count = _count_added_rows(actions)
        if self.roles.identity and (new_identity_count or self._has_given_numbers):
            actions.append(self._identities.advance_counter(new_identity_count))
        return actions

    @property
    def last_identity(self) -> int:
        """The greatest number that the table has given, even to a row that has been deleted."""
        return self._identities.last_number

    def _rewrite_live_rows(self, rows: str) -> list[Action]:
        """Write stored rows again, with their signatures made afresh."""
        values = {field.name: self.column_sql(field) for field in self._scan_fields}
        values |= self._signature_values(self._business_columns)
        return self._write_files([values[field.name] for field in self.table.fields], rows)


def create_table(
    engine: Engine,
    location: ObjectLocation,
    fields: Sequence[Field],
    rows: str | None,
    properties: Mapping[str, str] | None = None,
) -> None:
    """Create a table that Build does not manage, with its rows, in one commit."""
    table, definition = prepare_empty_table(location, fields, properties=properties)
    roles = ColumnRoles.from_fields(table.fields)
    writer = TableWriter(engine, location, table, roles)
    writer.overwrite(rows, "CREATE TABLE", definition=definition)


def is_in_files_sql(dialect: Dialect, file_indexes: Sequence[int]) -> str:
    """Return SQL over `pos` that is true of a row in one of these files of its table."""
    file_index = dialect.shift_right_sql("pos", ROW_NUMBER_BITS)
    return f"{file_index} IN ({', '.join(str(index) for index in file_indexes)})"


def _with_null_position_sql(rows: str) -> str:
    return f"(SELECT *, CAST(NULL AS BIGINT) AS pos FROM {rows})"


def _count_added_rows(actions: Sequence[Action]) -> int:
    return sum(
        DataFile(action["add"]).physical_row_count or 0 for action in actions if "add" in action
    )
