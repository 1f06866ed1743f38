"""One command's locks, clock and catalogues on Fabric."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from weaver.platforms.fabric.locks.clock import WarehouseClock
from weaver.platforms.fabric.locks.lease_locks import LeaseLockService
from weaver.storage.locks.services import Services

if TYPE_CHECKING:
    from weaver.catalogue.backend import CatalogueBackend
    from weaver.catalogue.stored_state import StoredState
    from weaver.model.addresses import TargetKey
    from weaver.platforms.fabric.catalogue.database import CatalogueDatabase
    from weaver.platforms.fabric.service.client import FabricClient
    from weaver.platforms.fabric.warehouse.load_states import LoadStates
    from weaver.project.config.workspace import Workspace
    from weaver.storage.workspace.locations import Target, WorkspaceStorage


def open_fabric_services(workspace: Workspace, client: FabricClient) -> Services:
    """Make one command's services. Nothing connects until it is used."""
    locks = LeaseLockService(client, WarehouseClock(client, workspace.name, workspace.catalogue))
    return Services(locks, None, WarehouseCatalogues(locks))


def as_lease_locks(storage: WorkspaceStorage) -> LeaseLockService:
    """Return the locks of a Fabric workspace, with their own type."""
    assert isinstance(storage.locks, LeaseLockService)
    return storage.locks


def get_load_states(storage: WorkspaceStorage) -> LoadStates:
    """Return what this command has read of the loads in Warehouses."""
    host = storage.command.services.catalogue_host
    assert isinstance(host, WarehouseCatalogues)
    return host.load_states


class WarehouseCatalogues:
    """Opens the catalogues that Warehouses hold. Threads may share it."""

    def __init__(self, locks: LeaseLockService):
        self._locks = locks
        self._databases: dict[TargetKey, CatalogueDatabase] = {}
        self._load_states: LoadStates | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return WarehouseCatalogues, (self._locks,)

    @property
    def load_states(self) -> LoadStates:
        from weaver.platforms.fabric.warehouse.load_states import LoadStates

        with self._lock:
            if self._load_states is None:
                self._load_states = LoadStates(self._locks.client)
            return self._load_states

    def open_backend(self, target: Target) -> CatalogueBackend:
        # These load the SQL driver.
        from weaver.platforms.fabric.catalogue.backend import WarehouseBackend
        from weaver.platforms.fabric.catalogue.database import CatalogueDatabase

        with self._lock:
            if target.key not in self._databases:
                self._databases[target.key] = CatalogueDatabase(target.address, self._locks)
            return WarehouseBackend(target, self._databases[target.key])

    def open_stored_state(self, storage: WorkspaceStorage) -> StoredState:
        from weaver.platforms.fabric.catalogue.stored_state import FabricStoredState

        return FabricStoredState(storage, get_load_states(storage), self._locks)

    def forget(self) -> None:
        with self._lock:
            self._load_states = None
            for database in self._databases.values():
                database.forget()
                database.remembered_rows.forget()
