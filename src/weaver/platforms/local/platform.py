"""A local workspace, behind the interface that the commands use."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Self

from weaver.catalogue.repository import Catalogue
from weaver.engines.sources.read_listener import get_listener
from weaver.interfaces.capabilities import Capabilities
from weaver.interfaces.item_runner import ItemRunner
from weaver.interfaces.locks import LockService
from weaver.interfaces.platform import Platform
from weaver.interfaces.trash import Trash, TrashEntry
from weaver.local_catalogue.catalogue import LocalCatalogue, as_local
from weaver.local_catalogue.mirror_source import with_read_only_source
from weaver.model.addresses import ObjectAddress, TargetAddress, TargetKey
from weaver.model.full_reasons import explain_unrecorded
from weaver.model.names import WAREHOUSE, Item, ObjectId
from weaver.project.config.workspace import FABRIC_PREFIX, MirrorSource, Workspace
from weaver.runner.recovery import recover_all_loads, recover_load
from weaver.storage.fs import files
from weaver.storage.locks.services import open_services
from weaver.storage.workspace import object_locks, transactions
from weaver.storage.workspace.lenders import LenderLink, LenderOpener
from weaver.storage.workspace.locations import WorkspaceStorage

if TYPE_CHECKING:
    from weaver.interfaces.cleaner import Cleaner
    from weaver.interfaces.item_history import ItemHistory
    from weaver.interfaces.item_schema import ItemSchema
    from weaver.interfaces.query_describer import PlannedEstate, QueryDescriber
    from weaver.interfaces.sql_session import SqlSession
    from weaver.interfaces.trashed_parts import TrashedParts
    from weaver.platforms.local.runner.lakehouse_code import LakehouseCode


class LocalPlatform(Platform):
    """Each item's interface is imported when it is asked for, since most commands need only one."""

    capabilities = Capabilities("a local workspace", evaluates_dax=False, binds_data_sources=False)

    def __init__(self, workspace: Workspace, storage: WorkspaceStorage):
        # A load's Python can open a workspace for itself, as `weaver.execute` does.
        get_listener().note_obstacle(explain_unrecorded("a workspace that it opens for itself"))
        self._workspace = workspace
        self.storage = storage
        self._lakehouse_code: LakehouseCode | None = None
        self._lock = threading.Lock()

    @classmethod
    def from_workspace(cls, workspace: Workspace, sharing: Platform | None = None) -> Self:
        services = sharing.storage.command.services if isinstance(sharing, LocalPlatform) else None
        return cls(workspace, WorkspaceStorage.from_workspace(workspace, services))

    def allow_borrowing(self, opener: LenderOpener) -> None:
        """Let a mirror here read a Fabric workspace. `opener` is called only if one does."""
        folder = self.storage.path / ".fabric"
        link = LenderLink(opener, self._workspace.fabric, folder, self._workspace.credential)
        self.storage = self.storage.with_command(lender_link=link)

    @property
    def workspace_name(self) -> str:
        return self.storage.name

    @property
    def exists(self) -> bool:
        return self.storage.exists

    def find_target(self, item: Item, workspace: str | None = None) -> TargetAddress:
        address = TargetAddress(workspace or self.workspace_name, item)
        return self.storage.target_at(address).address

    def list_targets(self, workspace: str | None = None) -> list[Item] | None:
        storage = self.storage.open_sibling(workspace)
        return storage.list_items() if storage.exists else None

    def create_targets(self, targets: Sequence[TargetAddress]) -> None:
        found = [self.storage.target_at(address) for address in targets]
        for target in found:
            target.refuse_unstorable_name()
        self.storage.create()
        for target in found:
            target.path.mkdir(parents=True, exist_ok=True)

    def list_workspaces(self) -> list[str]:
        return sorted(files.list_folder_names(self.storage.path.parent))

    def open_catalogue(self, warehouse: TargetAddress) -> Catalogue:
        return LocalCatalogue(self.storage.target_at(warehouse))

    def open_catalogue_to_mirror(self, warehouse: TargetAddress) -> Catalogue:
        storage = self.storage.open_sibling(warehouse.workspace)
        if storage.is_lent and storage.command.lender:
            return storage.command.lender.open_live_catalogue(warehouse)
        return self.open_catalogue(warehouse)

    def prepare_to_borrow(self, targets: Sequence[TargetAddress]) -> None:
        lender = self.storage.command.lender
        for target in targets:
            if lender and target.workspace.startswith(FABRIC_PREFIX):
                lender.keep_other_objects(target)

    def iter_catalogues(self) -> Iterator[Catalogue]:
        # The workspaces are not opened, so that one of a newer format stops nothing here.
        folders: Iterable[files.AnyPath] = self.storage.path.parent.glob(f"*/*.{WAREHOUSE}")
        for folder in sorted(folders, key=str):
            storage = replace(self.storage, path=folder.parent)
            yield LocalCatalogue(storage.target(Item(WAREHOUSE, folder.stem)))

    def find_mirror_source_keys(
        self, warehouse: TargetAddress, configured: MirrorSource | None = None
    ) -> frozenset[TargetKey]:
        protected = with_read_only_source(self.storage.target_at(warehouse), configured)
        return protected.storage.mirror_source_keys

    def schema_of(self, target: TargetAddress) -> ItemSchema:
        from weaver.platforms.local.schema.item_schema import LocalItemSchema

        return LocalItemSchema(self.storage.target_at(target))

    def open_describer(self, estate: PlannedEstate) -> QueryDescriber:
        from weaver.platforms.local.schema.query_describer import LocalQueryDescriber

        return LocalQueryDescriber(self.storage, estate)

    def runner_of(self, target: TargetAddress) -> ItemRunner:
        from weaver.platforms.local.runner.item_runner import LocalItemRunner

        return LocalItemRunner(self.storage.target_at(target), self._get_lakehouse_code)

    def open_lakehouse(self, target: TargetAddress) -> object:
        from weaver.authoring.lakehouse import lakehouse_of

        return lakehouse_of(self.storage.target_at(target))

    def open_sql_session(self, database: str, login: str, *, allow_writes: bool) -> SqlSession:
        from weaver.platforms.local.sql_sessions.session import LocalSqlSession

        storage = self.storage.with_command(is_read_only=not allow_writes)
        return LocalSqlSession(storage, database, login)

    def history_of(self, target: TargetAddress) -> ItemHistory:
        from weaver.platforms.local.history.item_history import LocalItemHistory

        return LocalItemHistory(self.storage.target_at(target))

    @property
    def locks(self) -> LockService:
        return self.storage.locks

    @property
    def trash(self) -> Trash:
        from weaver.platforms.local.trash import LocalTrash

        return LocalTrash(self.storage)

    def parts_of(self, entry: TrashEntry) -> TrashedParts:
        from weaver.platforms.local.history.trashed_parts import LocalTrashedParts

        return LocalTrashedParts(entry)

    def open_cleaner(self, *, dry_run: bool) -> Cleaner:
        from weaver.platforms.local.history.cleaner import LocalCleaner

        return LocalCleaner(self.storage, dry_run=dry_run)

    def lock_for_build(self) -> AbstractContextManager[None]:
        return object_locks.lock_for_build(self.storage)

    def lock_object(self, address: ObjectAddress) -> AbstractContextManager[None]:
        return object_locks.lock_for_write(self.storage.location_at(address))

    def lock_objects(self, addresses: Sequence[ObjectAddress]) -> AbstractContextManager[None]:
        return object_locks.lock_all_for_write(list(map(self.storage.location_at, addresses)))

    def has_writer(self, address: ObjectAddress) -> bool:
        return object_locks.has_writer(self.storage.location_at(address))

    def register_reader(self, since: datetime | None = None) -> AbstractContextManager[None]:
        return object_locks.register_reader(self.storage, since)

    def protect_mirror_source(self) -> Platform:
        if self._workspace.catalogue is None:
            return self
        warehouse = self.storage.target(self._workspace.catalogue)
        protected = with_read_only_source(warehouse, self._workspace.mirror)
        return self._with_storage(protected.storage)

    def check_collations(self) -> None:
        for warehouse in self._workspace.collations:
            self.storage.target(warehouse).read_collation()

    def recover_transactions(self) -> None:
        transactions.recover_transactions(self.storage)

    def recover_loads(self, catalogue: Catalogue) -> None:
        recover_all_loads(as_local(catalogue))

    def recover_load(self, catalogue: Catalogue, id: ObjectId) -> None:
        recover_load(as_local(catalogue), id)

    def save_report(self, name: str, content: bytes) -> str:
        path = self.storage.reports_path / name
        files.write_atomically(path, content)
        return str(path)

    def cancel(self) -> None:
        self.storage.cancellation.cancel()
        self.locks.cancel_waits()
        if self.storage.command.lender:
            self.storage.command.lender.cancel()
        if self._lakehouse_code:
            self._lakehouse_code.cancel()

    def close(self) -> None:
        lakehouse_code, self._lakehouse_code = self._lakehouse_code, None
        if lakehouse_code:
            lakehouse_code.close()
        self.storage.close()

    def _with_storage(self, storage: WorkspaceStorage) -> Platform:
        return LocalPlatform(self._workspace, storage)

    def _get_lakehouse_code(self) -> LakehouseCode:
        with self._lock:
            if self._lakehouse_code is None:
                self._lakehouse_code = self._open_lakehouse_code()
            return self._lakehouse_code

    def _open_lakehouse_code(self) -> LakehouseCode:
        from weaver.platforms.local.runner.lakehouse_code import LakehouseCode

        return LakehouseCode()


def read_clock(workspace: Workspace) -> datetime:
    with closing(open_services(workspace.catalogue_url).locks) as clock:
        return clock.now()
