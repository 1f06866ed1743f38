"""Waiting until the SQL endpoints of Lakehouses show their tables as those are now.

A finished refresh may still lack a table. So the reader's own connection is asked what it sees,
and Fabric's word is taken only for what the rows cannot prove.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from weaver.errors import ConfigError, Fault
from weaver.interfaces.barriers import SourceNotVisible
from weaver.platforms.fabric.barriers import refreshes
from weaver.platforms.fabric.barriers.refreshes import RefreshOutcome
from weaver.platforms.fabric.barriers.tallies import Tally, TallyPlan
from weaver.platforms.fabric.barriers.wanted_versions import Match, ShownTable, WantedVersion
from weaver.platforms.fabric.service.client import FabricClient
from weaver.platforms.fabric.service.http import ServiceError
from weaver.platforms.fabric.service.sql_text import bracket, to_literal
from weaver.platforms.fabric.service.tds import SqlDatabase, SqlError
from weaver.platforms.fabric.warehouse.names import SqlName
from weaver.storage.delta.log import Snapshot
from weaver.storage.workspace.isolation import ReadPoint
from weaver.storage.workspace.locations import ObjectLocation, Target
from weaver.storage.workspace.object_entries import object_name_of_entry

WAIT_SECONDS = 600
_TIMES_TO_BELIEVE = 3
"""After so many refreshes in a row with one outcome, that outcome is taken to be true."""


class _Memory:
    """What one command has learnt of one endpoint."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Readers take turns, so that one's refresh serves the next."""
        self.versions: dict[tuple[object, ...], WantedVersion] = {}
        self.needed_matches: dict[WantedVersion, Match] = {}
        """The match that is enough for a version, since refreshes have vouched for it."""
        self.seen: set[tuple[WantedVersion, SqlDatabase]] = set()


class EndpointTable(NamedTuple):
    """How the wait for one table ended."""

    location: ObjectLocation
    home: ObjectLocation
    """Where its Shortcuts lead."""
    table: Snapshot | None
    """The version that it had when the wait began."""
    fault: Fault | None


def await_endpoints(
    client: FabricClient,
    locations: Iterable[ObjectLocation],
    reader: SqlDatabase | None = None,
    point: ReadPoint | None = None,
) -> list[EndpointTable]:
    """Wait for tables to be seen from `reader`, which by default is each one's own endpoint."""
    by_target: dict[Target, list[ObjectLocation]] = {}
    for location in {location.key: location for location in locations}.values():
        by_target.setdefault(location.target, []).append(location)
    point = point or ReadPoint(hides_every_commit=False)
    tables = []
    for target, in_target in by_target.items():
        tables += _EndpointWait(client, target, reader, point).run(in_target)
    return tables


def raise_first_fault(tables: Iterable[EndpointTable]) -> None:
    for table in tables:
        if table.fault:
            raise SourceNotVisible(table.fault)


@dataclass
class _AwaitedTable:
    location: ObjectLocation
    home: ObjectLocation
    name: SqlName
    first_table: Snapshot | None = None
    versions: list[WantedVersion] = field(default_factory=list)
    """Those that it has had during the wait. Any of them is recent enough."""
    outcomes: list[RefreshOutcome] = field(default_factory=list)
    sql_error: str = ""
    fault: Fault | None = None

    def has_repeated(self, status: str) -> bool:
        latest = [outcome.status for outcome in self.outcomes[-_TIMES_TO_BELIEVE:]]
        return latest == [status] * _TIMES_TO_BELIEVE


class _EndpointWait:
    def __init__(
        self, client: FabricClient, target: Target, reader: SqlDatabase | None, point: ReadPoint
    ):
        self._client = client
        self._target = target
        self._lakehouse = client.require_item(target.address)
        self._reader = reader or client.open_database(self._lakehouse)
        self._qualifier = [self._lakehouse.name] if reader else []
        self._point = point
        self._memory = client.share(_Memory, target.key)
        self._behind: list[_AwaitedTable] = []

    def run(self, locations: Sequence[ObjectLocation]) -> list[EndpointTable]:
        tables = list(map(_start_waiting, locations))
        self._behind = list(tables)
        self._client.waiter.poll(self._catch_up, WAIT_SECONDS)
        for table in self._behind:
            table.fault = _describe_delay(table)
        return [EndpointTable(t.location, t.home, t.first_table, t.fault) for t in tables]

    def _catch_up(self) -> bool:
        for table in self._behind:
            try:
                self._note_version(table)
            except SourceNotVisible as error:  # It is a Shortcut to a Warehouse's table.
                table.fault = error.faults[0]
        with self._memory.lock:
            self._drop_settled_tables()
            if self._behind:
                self._refresh()
                self._drop_settled_tables()
        return not self._behind

    def _note_version(self, table: _AwaitedTable) -> None:
        """Wait for whatever has been stamped, and add the version that the table has then."""
        try:
            snapshot = self._point.read_newest(table.home)
        except ConfigError:  # Weaver cannot find the tables of a Lakehouse without schemas.
            snapshot = None
        if snapshot is None:
            version = WantedVersion()
        else:
            key = table.name, snapshot.metadata["id"], snapshot.version
            if key not in self._memory.versions:
                found = WantedVersion.from_snapshot(snapshot, self._target.storage.cancellation)
                self._memory.versions.setdefault(key, found)
            version = self._memory.versions[key]
        if not table.versions:
            table.first_table = snapshot
        if version not in table.versions:
            table.versions.append(version)

    def _drop_settled_tables(self) -> None:
        self._behind = [table for table in self._behind if not self._is_settled(table)]

    def _is_settled(self, table: _AwaitedTable) -> bool:
        if table.fault or self._is_shown(table):
            return True
        if table.has_repeated(refreshes.FAILURE):
            table.fault = _describe_failure(table)
        return table.fault is not None

    def _is_shown(self, table: _AwaitedTable) -> bool:
        memory = self._memory
        shown: dict[TallyPlan, ShownTable | None] = {}
        for version in table.versions:
            if (version, self._reader) in memory.seen:
                return True
            if version.plan not in shown:
                shown[version.plan] = self._read_shown(table, version.plan)
            needed = memory.needed_matches.get(version, Match.PROVED)
            if version.compare(shown[version.plan]) >= needed:
                memory.seen.add((version, self._reader))
                return True
        return False

    def _read_shown(self, table: _AwaitedTable, plan: TallyPlan) -> ShownTable | None:
        relation = bracket(*self._qualifier, *table.name)
        queries = f"SELECT TOP 0 * FROM {relation}; {plan.render_query(relation)}"
        is_table = f"OBJECT_ID({to_literal(relation)}, 'U') IS NOT NULL"
        try:
            results = self._reader.read(f"IF {is_table} EXEC ({to_literal(queries)});")
        except SqlError as error:  # It may lack a column, or name files that have gone.
            table.sql_error = error.faults[0].cause.rstrip(".")
            return None
        if not results:
            return None
        heading, counts = results
        return ShownTable(frozenset(heading.columns), Tally(*counts.rows[0]))

    def _refresh(self) -> None:
        names = [table.name for table in self._behind]
        # If Fabric says nothing of a table, it has not said that the table is up to date.
        other_outcome = RefreshOutcome(refreshes.SUCCESS)
        try:
            outcomes = refreshes.refresh_tables(self._client, self._lakehouse, names)
        except ServiceError as error:
            outcomes = {}
            other_outcome = RefreshOutcome(refreshes.FAILURE, error.faults[0].cause.rstrip("."))
        for table in self._behind:
            table.outcomes.append(outcomes.get(table.name, other_outcome))
            for version in table.versions:
                if table.outcomes[-1].status == refreshes.NOT_RUN:
                    self._memory.needed_matches[version] = Match.OTHER_DIGEST
                elif table.has_repeated(refreshes.SUCCESS):
                    self._memory.needed_matches.setdefault(version, Match.POSSIBLE)


def _start_waiting(location: ObjectLocation) -> _AwaitedTable:
    try:
        return _AwaitedTable(location, location.resolve(), _find_stored_name(location))
    except ConfigError:
        return _AwaitedTable(location, location, SqlName.of(location))


def _find_stored_name(location: ObjectLocation) -> SqlName:
    """Return a table's name in the letter case that its endpoint has."""
    if location.has_exact_case:
        return SqlName.of(location)
    return SqlName(_respell(location.parent, location.schema), _respell(location, location.name))


def _respell(location: ObjectLocation, given: str) -> str:
    stored = (object_name_of_entry(path.name) for path in location.candidate_paths)
    return next((name for name in stored if name != given), given)


def _describe_failure(table: _AwaitedTable) -> Fault:
    reason = table.outcomes[-1].error or "no reason given"
    cause = f"Fabric could not refresh {table.location} in its SQL endpoint: {reason}"
    return Fault(cause, "See the table's sync error in the endpoint, and run the command again.")


def _describe_delay(table: _AwaitedTable) -> Fault:
    cause = (
        f"the SQL endpoint of {table.location.target} does not show the last change to "
        f"{table.location}, after {WAIT_SECONDS} seconds of refreshing it"
    )
    if table.sql_error:
        cause += f" ({table.sql_error})"
    return Fault(cause, "Run the command again later.")
