"""Reading a Warehouse's table from OneLake, once its last commit has been published there.

https://learn.microsoft.com/fabric/data-warehouse/query-delta-lake-logs
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime

from weaver.errors import Fault
from weaver.interfaces.barriers import SourceNotVisible
from weaver.platforms.fabric.barriers.tallies import Tally, TallyPlan, plan_tally, tally_files
from weaver.platforms.fabric.service.client import FabricClient
from weaver.platforms.fabric.warehouse.access import Warehouse
from weaver.platforms.fabric.warehouse.contents import TABLE, SqlObject
from weaver.platforms.fabric.warehouse.load_guard import ATTEMPT_TOPICS
from weaver.platforms.fabric.warehouse.load_states import LoadStates, parse_server_time
from weaver.storage.delta.log import DataFile, Snapshot, read_snapshot
from weaver.storage.delta.versions import read_commits, referenced_files
from weaver.storage.fs import files
from weaver.storage.fs.remote import map_concurrently
from weaver.storage.workspace.locations import ObjectLocation
from weaver.storage.workspace.native_warehouses import PublishedTable

WAIT_SECONDS = 180
_PUBLISHED_NAME = re.compile(r"[A-Za-z0-9_]+")
PUBLISHING_QUERY = "SELECT data_lake_log_publishing_desc FROM sys.databases WHERE name = DB_NAME()"


class _Memory:
    """The tally of each published version whose files this command has opened."""

    def __init__(self) -> None:
        self.tallies: dict[tuple[str, int, TallyPlan], Tally] = {}


def await_publication(client: FabricClient, location: ObjectLocation) -> PublishedTable:
    """Return a version that has all which the Warehouse had committed when this was called."""
    warehouse = Warehouse(client, location.target)
    # This comes first. A load that has ended by now is in the rows that are tallied afterwards.
    open_since = _find_open_load(client, location)
    wait = _PublicationWait(warehouse, location)
    if not client.waiter.poll(wait.look, WAIT_SECONDS):
        raise SourceNotVisible(_describe_delay(location))
    return PublishedTable(wait.table, open_since)


def _find_open_load(client: FabricClient, location: ObjectLocation) -> datetime | None:
    """Return when the earliest load began that may have stamped rows, and not committed them."""
    state = LoadStates(client).refresh(location.target.address, location)
    attempts = filter(None, map(state.find_open_attempt, ATTEMPT_TOPICS))
    return min((parse_server_time(attempt["began"]) for attempt in attempts), default=None)


@dataclass
class _PublicationWait:
    warehouse: Warehouse
    location: ObjectLocation
    table: Snapshot | None = None
    _committed: set[tuple[TallyPlan, Tally]] = field(default_factory=set)
    """What the Warehouse has held during the wait. Any of them is recent enough."""

    def look(self) -> bool:
        stored = self.warehouse.read([self.location]).find(self.location)
        if stored is None or stored.kind != TABLE:
            self.table = None  # OneLake may still have one that has been dropped.
            return True
        try:
            is_published = self._is_published(stored)
        except FileNotFoundError:
            is_published = False
        if not is_published:
            self._refuse_if_paused()
        return is_published

    def _is_published(self, stored: SqlObject) -> bool:
        table = self.table = read_snapshot(self.location.path)
        if {field.name for field in table.fields} != {column.name for column in stored.columns}:
            return False
        plan = plan_tally(table, stored.fields)
        (committed,) = self.warehouse.database.read(plan.render_query(str(stored.name)))
        self._committed.add((plan, Tally(*committed.rows[0])))
        return (plan, self._tally(table, plan)) in self._committed

    def _tally(self, table: Snapshot, plan: TallyPlan) -> Tally:
        """Raise `FileNotFoundError` while the log is ahead of its files."""
        tallies = self.warehouse.client.share(_Memory, self.location.key).tallies
        key = table.metadata["id"], table.version, plan
        if key not in tallies:
            _open_files(table)
            tallies[key] = tally_files(table, plan, self.location.target.storage.cancellation)
        return tallies[key]

    def _refuse_if_paused(self) -> None:
        (found,) = self.warehouse.database.read(PUBLISHING_QUERY)
        if found.rows == [("PAUSED",)]:
            cause = (
                f"the last change to {self.location} is not in OneLake, "
                f"because {self.location.target} has paused the publishing of its Delta logs"
            )
            remedy = "Run there: ALTER DATABASE CURRENT SET DATA_LAKE_LOG_PUBLISHING = AUTO"
            raise SourceNotVisible(Fault(cause, remedy))


def _open_files(table: Snapshot) -> None:
    """Find every file of a version, and read the start of those that its own commit added."""
    own_files = [file for file in table.files if file.is_in_table_folder]
    listed = set(files.find_files(table.path).values())
    unlisted = referenced_files(table.path, own_files) - listed
    added: list[DataFile] = []
    if commit := next(read_commits(table.path, table.version), None):
        added = [file for file in commit.files("add") if file.is_in_table_folder]
    unproved = unlisted | referenced_files(table.path, added)
    map_concurrently(lambda path: files.read_range(path, 0, 1), unproved)


def _describe_delay(location: ObjectLocation) -> Fault:
    cause = (
        f"Fabric has not published the last change to {location} in OneLake "
        f"after {WAIT_SECONDS} seconds"
    )
    if not _PUBLISHED_NAME.fullmatch(location.name):
        return Fault(cause, "Give it a name of only letters, digits and underscores.")
    return Fault(cause, "Run the command again later.")
