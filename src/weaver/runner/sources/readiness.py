"""Check that what a load reads is ready to be read.

A source is not ready while it is empty because its own load has yet to run. Nor is one that the
same run loads in no order with its reader. One that holds contents from an earlier definition may
be read, but a reader that is starting afresh must read it again afterwards.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

from weaver.catalogue.bookmarks import find_valid_bookmark, read_catalogue_bookmark
from weaver.catalogue.installed import InstalledObject, read_certified
from weaver.errors import CatalogueStateError, Fault, LoadError
from weaver.interfaces.barriers import SourceNotVisible
from weaver.interfaces.load_options import LoadOptions
from weaver.interfaces.node_reports import LoadNodeReport
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.local_catalogue.owners import find_owner
from weaver.model.names import INITIAL_BOOKMARK
from weaver.runner import recording
from weaver.runner.sources.declared_reads import (
    depends_on,
    share_a_gate,
    walk_declared_reads,
    walk_gate_reads,
)
from weaver.runner.sources.source_faults import (
    describe_borrowed_route,
    describe_dependency_remedy,
    describe_unloaded_source,
)
from weaver.storage.delta import versions
from weaver.storage.delta.log import Snapshot
from weaver.storage.workspace import folders, isolation
from weaver.storage.workspace.journal import TRANSACTION_KEY
from weaver.storage.workspace.locations import ObjectLocation, Target


class SourceNotLoaded(LoadError):
    """A source has yet to load, which blocks its reader. Nothing is wrong with the reader."""


@dataclass(frozen=True, slots=True)
class _Producer:
    """An object that a load reads, and the Warehouse of the catalogue that records it."""

    catalogue_target: Target
    installed: InstalledObject


class ReadinessChecker:
    """Judges the sources of one load. Its checks raise for a source that is not ready."""

    def __init__(
        self,
        catalogue: LocalCatalogue,
        reader: InstalledObject,
        options: LoadOptions,
        *,
        is_starting_afresh: bool = False,
    ):
        self.outdated_sources: list[str] = []
        """If it starts afresh, its sources that hold contents from an earlier definition."""
        self._is_starting_afresh = is_starting_afresh
        self._checked_for_outdated: set[tuple[str, ...]] = set()
        self._catalogue = catalogue
        self._reader = reader
        self._order = options.order
        self._is_preview = options.preview
        self._is_reload = options.reload
        self._is_unit_test = catalogue.target.storage.command.simulation is not None
        """A unit test's sources never load, and are empty only where it says so."""
        self._own_key = self._location_of(reader).key
        self._declared_producers: dict[tuple[str, ...], _Producer] = {}

    def report_if_blocked(self) -> LoadNodeReport | None:
        """Check every source that Build knows of, before any code runs or any row goes."""
        if self._is_unit_test:
            return None
        try:
            self._check_declared_sources()
            self._check_gate_sources()
        except (SourceNotLoaded, SourceNotVisible) as error:
            return recording.report_blocked(self._reader, error)
        return None

    def check_table(self, location: ObjectLocation, table: Snapshot) -> None:
        """Check the very version that is to be read, which a Build may have emptied just now."""
        self._check_order(location)
        self._check_table_loaded(location, table)
        self._record_if_outdated(location)

    def check_location(self, location: ObjectLocation) -> None:
        """Check whatever stands at a place now, for a read by its path."""
        self._check_order(location)
        self._check_loaded(location)
        self._record_if_outdated(location)

    def _check_declared_sources(self) -> None:
        for record in self._find_declared_sources():
            location = self._location_of(record)
            if record.is_borrowed or location.target.is_mirror_source:
                self._check_loaded(location.resolve())
                self._record_if_outdated(location.resolve())
                continue
            self._declared_producers[location.key] = _Producer(self._catalogue.target, record)
            is_unloaded = read_catalogue_bookmark(self._catalogue, record.id) == INITIAL_BOOKMARK
            # A reload must not empty its Table, and only then find that it cannot see a source.
            if is_unloaded or (self._is_reload and location.is_published_copy):
                self._check_loaded(location)
            self._record_if_outdated(location)

    def _check_gate_sources(self) -> None:
        """Check what its gates read. An empty source could let any row through."""
        for record in walk_gate_reads(self._reader, partial(read_certified, self._catalogue)):
            if record.kind in ("View", "Shortcut"):
                self._check_gate_route(record)
            if not record.has_load or share_a_gate(self._reader, record):
                continue
            bookmark = read_catalogue_bookmark(self._catalogue, record.id)
            if record.is_borrowed:
                self._check_loaded(self._location_of(record).resolve())
            elif bookmark == INITIAL_BOOKMARK:
                location = self._location_of(record)
                self._declared_producers[location.key] = _Producer(self._catalogue.target, record)
                self._check_loaded(location)

    def _check_gate_route(self, record: InstalledObject) -> None:
        """Refuse a View or Shortcut that would show a mirror's gate production's Table."""
        is_in_source = self._location_of(record).target.is_mirror_source
        if not (record.is_borrowed or is_in_source):
            return
        reads = walk_declared_reads(record, partial(read_certified, self._catalogue))
        if any(source.id == self._reader.id for source in reads):
            fault = describe_borrowed_route(self._reader, record, is_in_source=is_in_source)
            raise SourceNotLoaded(fault)

    def _record_if_outdated(self, location: ObjectLocation) -> None:
        """Note a source that holds contents from an earlier definition, if that matters here."""
        if not self._is_starting_afresh or location.key in self._checked_for_outdated:
            return
        self._checked_for_outdated.add(location.key)
        # An unreadable catalogue nearby is no reason to refuse a source that has rows.
        with suppress(CatalogueStateError):
            producer = self._find_blocker(location)
            if not (producer and producer.installed.pending_definition):
                return
            if not self._is_in_cycle_with(producer):
                self.outdated_sources.append(str(producer.installed.id))

    def _check_loaded(self, location: ObjectLocation) -> None:
        """Raise if the Table or Folder here is empty because it has yet to load."""
        kind = location.kind
        if kind == "table":
            if self._is_preview:
                table = isolation.read_committed(location)
            else:  # a real load waits for rows that are stamped, which may be the source's first
                reader = isolation.ReadPoint(hides_every_commit=False, takes_bookmark=True)
                table = reader.read_newest(location)
            if table:
                self._check_table_loaded(location, table)
        elif kind == "folder":
            self._check_folder_loaded(location)

    def _check_folder_loaded(self, location: ObjectLocation) -> None:
        producer = self._find_blocker(location)
        if producer is None or self._has_loaded(producer):
            return
        if not self._is_preview:
            folders.await_pending_change(location)
        if not folders.list_current_files(location.path):
            self._raise_unless_cycle(producer)

    def _check_table_loaded(self, location: ObjectLocation, table: Snapshot) -> None:
        if table.files:
            return
        producer = self._find_blocker(location)
        if producer is None or self._was_emptied_on_purpose(producer, table):
            return
        if not self._has_loaded(producer) or _was_awaiting_load(table):
            self._raise_unless_cycle(producer)

    def _find_declared_sources(self) -> Iterator[InstalledObject]:
        """Yield the Tables and Folders with loads that it reads, through Views and Shortcuts."""
        for record in walk_declared_reads(self._reader, partial(read_certified, self._catalogue)):
            if record.has_load:
                yield record

    def _check_order(self, location: ObjectLocation) -> None:
        """Refuse a source that this run loads in no order with its reader.

        It is refused even if it has finished, so that the outcome is the same every night.
        """
        if location.key == self._own_key or not self._order.is_unordered(location.key):
            return
        producer = _find_producer(location)
        source = producer.installed.id if producer else None
        cause = f"it reads {source or location}, which this run loads, and does not depend on it"
        raise LoadError(Fault(cause, describe_dependency_remedy(self._reader, source)))

    def _find_blocker(self, location: ObjectLocation) -> _Producer | None:
        """Return the producer of what is stored here, unless its load need not come first."""
        if self._is_unit_test:
            return None
        if location.key == self._own_key or self._order.is_loaded_after(location.key):
            return None
        if self._is_preview and self._order.is_loaded_before(location.key):
            return None
        if producer := self._declared_producers.get(location.key):
            return producer
        producer = _find_producer(location)
        return producer if producer and producer.installed.has_load else None

    def _has_loaded(self, producer: _Producer) -> bool:
        """Tell by its bookmark. Its status may since have become Failed, Blocked or Pending."""
        with self._open_catalogue(producer.catalogue_target) as catalogue:
            return find_valid_bookmark(catalogue, producer.installed).instant > INITIAL_BOOKMARK

    def _was_emptied_on_purpose(self, producer: _Producer, table: Snapshot) -> bool:
        """Say whether a statement emptied it. Build, a reload and Restore lower its bookmark."""
        with self._open_catalogue(producer.catalogue_target) as catalogue:
            if read_catalogue_bookmark(catalogue, producer.installed.id) == INITIAL_BOOKMARK:
                return False
        newest = next(versions.read_commits(table.path, table.version), None)
        if newest is None or newest.operation == "RESTORE":
            return False
        if newest.actions_of_kind("metaData") or not newest.actions_of_kind("remove"):
            return False
        # The commit of a load or a reload would say more than this.
        return newest.weaver_metadata.keys() <= {"stamp", TRANSACTION_KEY}

    def _raise_unless_cycle(self, producer: _Producer) -> None:
        """Raise, unless the source reads this reader too: a cycle has to start somewhere."""
        if self._is_in_cycle_with(producer):
            return
        fault = describe_unloaded_source(self._reader, producer.installed)
        recorded_in = producer.catalogue_target
        if recorded_in.key != self._catalogue.target.key:
            remedy = f"Load that first, in catalogue {recorded_in.storage.name}/{recorded_in}."
            fault = replace(fault, remedy=remedy)
        raise SourceNotLoaded(fault)

    def _is_in_cycle_with(self, producer: _Producer) -> bool:
        with self._open_catalogue(producer.catalogue_target) as catalogue:
            return depends_on(catalogue, producer.installed, self._reader.id)

    def _open_catalogue(self, target: Target) -> LocalCatalogue | nullcontext[LocalCatalogue]:
        if target.key == self._catalogue.target.key:
            return nullcontext(self._catalogue)
        return LocalCatalogue(target)

    def _location_of(self, record: InstalledObject) -> ObjectLocation:
        return self._catalogue.target.storage.target(record.target).location_of(record.id)


class GateReadinessChecker(ReadinessChecker):
    """Judges what a Table's gates read. Of the Tables that share a gate, one has to load first."""

    def _is_in_cycle_with(self, producer: _Producer) -> bool:
        is_peer = share_a_gate(self._reader, producer.installed)
        return is_peer or super()._is_in_cycle_with(producer)


def _find_producer(location: ObjectLocation) -> _Producer | None:
    """Find the object that is installed here, in whichever catalogue records it."""
    owner = find_owner(location)
    return _Producer(*owner) if owner else None


def _was_awaiting_load(table: Snapshot) -> bool:
    """Say whether the source's load finished only after this empty version had been opened."""
    newer = versions.read_commits(table.path, after=table.version)
    if not any("began" in commit.weaver_metadata for commit in newer):
        return False
    opened = next(versions.read_commits(table.path, table.version), None)
    return opened is None or "began" not in opened.weaver_metadata
