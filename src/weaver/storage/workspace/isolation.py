"""Which version of a table a reader sees: every committed transaction whole, and at one instant."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from weaver.interfaces.locks import Clock
from weaver.storage.delta import versions
from weaver.storage.delta.log import Snapshot, read_snapshot, with_unpublished_commit
from weaver.storage.delta.versions import Commit
from weaver.storage.workspace import journal, object_locks
from weaver.storage.workspace.definition_changes import DefinitionChange
from weaver.storage.workspace.journal import TRANSACTION_KEY, Change, JournalEntry, TableChange
from weaver.storage.workspace.locations import ObjectLocation, Target, WorkspaceStorage


@dataclass(slots=True)
class ReadPoint:
    """The instant of a reader's first read, at which it goes on seeing the tables that it opens.

    A writer's stamp is the same in all of its tables, and a reader waits for whatever has been
    stamped. So every table agrees on which commits came before the instant.
    """

    hides_every_commit: bool
    """If False, only later transactions of several tables are hidden, and what follows them."""
    takes_bookmark: bool = False
    instant: datetime | None = None
    skipped_transactions: set[str] = field(default_factory=set)
    """The transactions that were not committed when this reader met them."""
    bookmark_limit: datetime | None = None
    """A native Warehouse's load is not waited for. The reader's bookmark stays before its start."""

    def read_newest(self, location: ObjectLocation) -> Snapshot | None:
        """Wait for whatever has been stamped, and read the table. None if there is no table."""
        if location.is_published_copy:
            return self._read_published(location)
        object_locks.await_commit_window(location)
        entries = object_locks.list_journal_entries(location)
        # A writer that has lost its PostgreSQL locks may live on, and commit with its old stamp.
        if entries and location.target.storage.locks.can_lose_locks:
            if self.takes_bookmark:
                object_locks.await_or_recover_write(
                    location,
                    lambda: any(map(_is_undecided, object_locks.list_journal_entries(location))),
                )
            else:
                for entry in filter(_is_undecided, entries):
                    self.skipped_transactions.add(entry.transaction_id)
        return _read_with_journal(location, entries)

    def read_table(self, location: ObjectLocation) -> Snapshot | None:
        """Read the table as it was at the instant. None if there was no table."""
        clock = location.target.storage.locks
        self.instant = self.instant or clock.now()
        table = self.read_newest(location)
        if table is None or not (self.hides_every_commit or journal.can_have_entry(location)):
            return table

        if location.is_published_copy:  # Its commits have the times of their publication.
            return table

        version = self._find_visible_version(table, self.instant, clock)
        if version == table.version:
            return table
        return read_snapshot(location.path, version) if version >= 0 else None

    def _read_published(self, location: ObjectLocation) -> Snapshot | None:
        native_warehouses = location.target.storage.command.native_warehouses
        assert native_warehouses
        table, open_since = native_warehouses.read_published_table(location)
        if open_since:
            self.bookmark_limit = min(open_since, self.bookmark_limit or open_since)
        return table

    def _find_visible_version(self, table: Snapshot, instant: datetime, clock: Clock) -> int:
        """Return the version before the earliest commit that this reader must not see."""
        version = table.version
        now = None
        for commit in read_commits_of(table):
            if commit.weaver_metadata.get(TRANSACTION_KEY) in self.skipped_transactions:
                version = commit.version - 1
            if commit.stamped_at <= instant:
                break
            now = now or clock.now()
            # A stamp in the future is an old one, from before the clock was put back.
            is_later = commit.stamped_at <= now
            if is_later and (self.hides_every_commit or TRANSACTION_KEY in commit.weaver_metadata):
                version = commit.version - 1
        return version


def read_commits_of(table: Snapshot) -> Iterator[Commit]:
    """Yield a table's commits newest first. Usually only the first is needed, and is at hand."""
    if table.commit_info:
        yield Commit(table.path, table.version, [{"commitInfo": table.commit_info}])
        yield from versions.read_commits(table.path, table.version - 1)
    else:
        yield from versions.read_commits(table.path, table.version)


def read_committed(location: ObjectLocation) -> Snapshot | None:
    """Read the table without waiting or writing. None if there is no table."""
    return _read_with_journal(location, object_locks.list_journal_entries(location))


def _is_undecided(entry: JournalEntry) -> bool:
    return journal.read_outcome(entry.storage, entry.transaction_id) is None


def _read_committed_change(entry: JournalEntry) -> Change | None:
    """Return an entry's change, or None unless its transaction is committed."""
    return entry.read() if journal.read_outcome(entry.storage, entry.transaction_id) else None


def _read_with_journal(location: ObjectLocation, entries: list[JournalEntry]) -> Snapshot | None:
    """Read a table, with any change that is committed but so far only in the journal."""
    # The journal is read before the log, so that an entry which has gone is already in the log.
    changes = {entry: _read_committed_change(entry) for entry in entries}
    table: Snapshot | None
    try:
        table = read_snapshot(location.path)
    except (FileNotFoundError, NotADirectoryError):
        # The table may have been made just now.
        table = read_snapshot(location.path) if location.kind == "table" else None
    for entry, change in changes.items():
        if not isinstance(change, TableChange):
            continue
        next_version = table.version + 1 if table else 0
        if change.version is None or change.commit is None:
            table = None
        elif change.version == next_version:
            actions = [json.loads(line) for line in change.commit.splitlines()]
            table = with_unpublished_commit(location.path, table, actions)
        elif change.version < next_version:
            journal.refuse_if_overtaken(entry, change, location)
    return table


def list_unpublished_tables(storage: WorkspaceStorage) -> Iterator[tuple[ObjectLocation, bool]]:
    """List the tables that only the journal is right about, each with whether it exists."""
    for entry in journal.list_entries(storage):
        change = _read_committed_change(entry)
        if isinstance(change, TableChange):
            yield change.location_in(storage), change.commit is not None


def list_unpublished_definitions(target: Target, *kinds: str) -> list[DefinitionChange]:
    """List the schemas, Views or routines of an item that only the journal is right about.

    Call it before reading the item's files, so that an entry which has gone is already there.
    """
    changes = []
    for entry in journal.list_entries(target.storage):
        is_committed = journal.read_outcome(entry.storage, entry.transaction_id)
        change = entry.read()
        if not isinstance(change, DefinitionChange) or change.kind not in kinds:
            continue
        if change.location_in(target.storage).target.key != target.key:
            continue
        if is_committed:
            changes.append(change)
        elif change.creates_schema:  # Its folder may be there already.
            changes.append(replace(change, is_dropped=True))
    return changes
