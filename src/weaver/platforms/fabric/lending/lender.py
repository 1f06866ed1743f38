"""One command's way from a local workspace into Fabric."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from weaver.catalogue.repository import Catalogue
from weaver.errors import ConfigError, Fault
from weaver.interfaces.locks import LockName
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.model.addresses import TargetAddress
from weaver.model.names import WAREHOUSE
from weaver.platforms.fabric.catalogue.services import open_fabric_services
from weaver.platforms.fabric.lending.path import LentPath, refuse_write
from weaver.platforms.fabric.lending.reaching import require_workspace
from weaver.platforms.fabric.locks.clock import WarehouseClock
from weaver.platforms.fabric.locks.lease_locks import LeaseLockService
from weaver.platforms.fabric.onelake import addresses
from weaver.platforms.fabric.onelake.lake import OneLake
from weaver.platforms.fabric.service.client import open_client
from weaver.platforms.fabric.workspace_storage import open_storage
from weaver.project.config.fabric import FabricSettings
from weaver.project.config.workspace import FABRIC_PREFIX, Workspace
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.locks.clock import machine_time
from weaver.storage.locks.services import Services
from weaver.storage.workspace.locations import ObjectLocation, WorkspaceStorage

if TYPE_CHECKING:
    from weaver.storage.delta.log import Snapshot


class WatchedLocks(LeaseLockService):
    """Sees whether production holds a lock, and never takes one. Its clock is this machine's."""

    def __reduce__(self) -> tuple[Any, ...]:
        return WatchedLocks, (self.client, self.clock)

    def now(self) -> datetime:
        return machine_time()

    def estimate(self) -> datetime:
        return machine_time()

    def hold(self, lock: LockName, subject: str, *, wait: bool = True) -> NoReturn:
        refuse_write(subject)

    def register_reader(self, workspace: str, since: datetime) -> AbstractContextManager[None]:
        return nullcontext()


class FabricLender:
    """The `Lender`. Making one connects to nothing."""

    def __init__(self, lake: OneLake, folder: AnyPath):
        self._lake = lake
        self._client = lake.client
        self._root = LentPath(lake.host, (), lake=lake, kept_folder=folder)
        self._locks = WatchedLocks(lake.client, WarehouseClock(lake.client, "", None))

    def __reduce__(self) -> tuple[Any, ...]:
        return FabricLender, (self._lake, self._root.kept_folder)

    def open_workspace(self, name: str, beside: WorkspaceStorage) -> WorkspaceStorage:
        from weaver.platforms.fabric.lending.catalogues import PublishedCatalogues

        if beside.spark:
            cause = "a local mirror of Fabric needs embedded Spark, since no other reaches OneLake"
            raise ConfigError(Fault(cause, "Write 'spark: embedded', and unset WEAVER_SPARK."))
        services = Services(self._locks, None, PublishedCatalogues())
        return replace(beside, path=self._root / name).with_command(services=services)

    def parse_address(self, address: str) -> AnyPath | None:
        parts = addresses.parse_address(self._lake, address)
        return self._root.with_parts(parts) if parts else None

    def open_live_catalogue(self, warehouse: TargetAddress) -> Catalogue:
        name = warehouse.workspace.removeprefix(FABRIC_PREFIX)
        require_workspace(self._lake, name)
        workspace = Workspace(name, warehouse.item, fabric=self._client.settings)
        services = open_fabric_services(workspace, self._client)
        storage = open_storage(workspace, self._client, services, self._lake)
        return LocalCatalogue(storage.target(warehouse.item))

    def keep_other_objects(self, warehouse: TargetAddress) -> None:
        from weaver.platforms.fabric.lending.other_objects import describe_other_objects
        from weaver.platforms.fabric.warehouse.contents import read_contents

        if warehouse.item.kind != WAREHOUSE:
            return
        name = warehouse.workspace.removeprefix(FABRIC_PREFIX)
        item = self._client.find_item(TargetAddress(name, warehouse.item))
        if item:
            described = describe_other_objects(read_contents(self._client.open_database(item)))
            files.write_json(self._root.kept_folder / f"{item.id}.json", described)

    def inherit_identities(
        self, source: ObjectLocation, heir: ObjectLocation, renames: Mapping[str, str]
    ) -> None:
        from weaver.platforms.fabric.lending import identities

        identities.inherit_identities(source, heir, renames)

    def limit_bookmark(
        self, location: ObjectLocation, table: Snapshot | None, began: datetime
    ) -> datetime:
        from weaver.platforms.fabric.lending import bookmarks

        if location.target.item.kind != WAREHOUSE:
            return began - self._clock_lead
        if table is None:
            return bookmarks.BEFORE_ANY_ROW
        return bookmarks.find_latest_stamp(table)

    def find_copy_bookmark(self, location: ObjectLocation) -> datetime:
        from weaver.platforms.fabric.lending import bookmarks

        return bookmarks.find_copy_bookmark(location)

    def cancel(self) -> None:
        self._client.cancel()
        self._locks.cancel_waits()

    def close(self) -> None:
        self._client.close()

    @cached_property
    def _clock_lead(self) -> timedelta:
        """The most by which this machine's clock can be ahead of Fabric's."""
        response = self._client.api.http.request("GET", "/workspaces")
        return max(timedelta(), machine_time() - parsedate_to_datetime(response.headers["Date"]))


def open_lender(settings: FabricSettings, credential: Any, folder: AnyPath) -> FabricLender:
    return FabricLender(OneLake(open_client(settings, credential)), folder)
