"""A Fabric workspace, behind the interface that the commands use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Self

from weaver.catalogue.repository import Catalogue
from weaver.interfaces.item_runner import ItemRunner
from weaver.interfaces.platform import Platform
from weaver.interfaces.trash import Trash, TrashEntry
from weaver.local_catalogue.catalogue import LocalCatalogue, as_local
from weaver.model.addresses import TargetAddress, TargetKey
from weaver.model.names import WAREHOUSE, Item, ObjectId
from weaver.platforms.fabric import targets as fabric_targets
from weaver.platforms.fabric.barriers.published_tables import PublishedTables
from weaver.platforms.fabric.capabilities import describe_capabilities
from weaver.platforms.fabric.catalogue.services import open_fabric_services
from weaver.platforms.fabric.lakehouse import indexes
from weaver.platforms.fabric.onelake.new_items import refuse_state_lakehouse
from weaver.platforms.fabric.service.client import FabricClient, open_client
from weaver.platforms.fabric.service.environments import require_environment
from weaver.platforms.fabric.warehouse.collations import NativeCollations
from weaver.platforms.fabric.workspace_storage import get_lake, open_storage, refuse_local_settings
from weaver.platforms.local.platform import LocalPlatform
from weaver.project.config.workspace import FABRIC_SPARK, Workspace
from weaver.storage.workspace.locations import Target, WorkspaceStorage
from weaver.storage.workspace.native_warehouses import NativeWarehouses

if TYPE_CHECKING:
    from weaver.interfaces.barriers import Barriers
    from weaver.interfaces.cleaner import Cleaner
    from weaver.interfaces.item_history import ItemHistory
    from weaver.interfaces.item_schema import ItemSchema
    from weaver.interfaces.query_describer import PlannedEstate, QueryDescriber
    from weaver.interfaces.trashed_parts import TrashedParts
    from weaver.platforms.local.runner.lakehouse_code import LakehouseCode
    from weaver.powerbi.bindings import DataSource


class FabricPlatform(LocalPlatform):
    """Lakehouses run on the embedded engines, as local ones do, with OneLake as their storage.

    So this differs from its base only for Warehouses, models, Reports and Fabric's own Spark.
    """

    def __init__(self, workspace: Workspace, storage: WorkspaceStorage, client: FabricClient):
        warehouses = NativeWarehouses(NativeCollations(client), PublishedTables(client))
        super().__init__(workspace, storage.with_command(native_warehouses=warehouses))
        self.capabilities = describe_capabilities(workspace.fabric)
        self.client = client
        self._warehouse_runners: dict[TargetKey, ItemRunner] = {}

    @classmethod
    def from_workspace(cls, workspace: Workspace, sharing: Platform | None = None) -> Self:
        refuse_local_settings(workspace)
        if isinstance(sharing, FabricPlatform):
            client = sharing.client
            lake = get_lake(sharing.storage)
            storage = open_storage(workspace, client, sharing.storage.command.services, lake)
            return cls(workspace, storage, client)
        client = open_client(workspace.fabric, workspace.credential)
        try:
            storage = open_storage(workspace, client, open_fabric_services(workspace, client))
        except BaseException:
            client.close()
            raise
        return cls(workspace, storage, client)

    def find_target(self, item: Item, workspace: str | None = None) -> TargetAddress:
        refuse_state_lakehouse(get_lake(self.storage), item)
        return super().find_target(item, workspace)

    def list_targets(self, workspace: str | None = None) -> list[Item] | None:
        return fabric_targets.list_targets(self.storage, workspace or self.workspace_name)

    def create_targets(self, targets: Sequence[TargetAddress]) -> None:
        fabric_targets.create_targets(self.storage, targets)

    def iter_catalogues(self) -> Iterator[Catalogue]:
        return map(LocalCatalogue, fabric_targets.iter_warehouses(self.storage))

    def require_environment(self, environment: str) -> None:
        require_environment(self.client, self.workspace_name, environment)

    def find_data_source(self, target: TargetAddress) -> DataSource:
        from weaver.platforms.fabric.power_bi.data_sources import find_data_source

        return find_data_source(self.client, target)

    def schema_of(self, target: TargetAddress) -> ItemSchema:
        if target.item.kind == WAREHOUSE:
            from weaver.platforms.fabric.warehouse.access import Warehouse
            from weaver.platforms.fabric.warehouse_schema.item_schema import WarehouseSchema

            warehouse = Warehouse(self.client, self.storage.target_at(target))
            return WarehouseSchema(warehouse, self.schema_of, self.trash)
        if target.item.is_power_bi:
            from weaver.platforms.fabric.power_bi.item_schema import PowerBiItemSchema

            return PowerBiItemSchema(self.client, self.storage.target_at(target))
        return super().schema_of(target)

    def history_of(self, target: TargetAddress) -> ItemHistory:
        if target.item.kind == WAREHOUSE:
            from weaver.platforms.fabric.history.item_history import WarehouseHistory
            from weaver.platforms.fabric.warehouse.access import Warehouse

            warehouse = Warehouse(self.client, self.storage.target_at(target))
            return WarehouseHistory(warehouse, self.schema_of, self.history_of, self.trash)
        if target.item.is_power_bi:
            from weaver.platforms.fabric.power_bi.item_schema import PowerBiItemHistory

            return PowerBiItemHistory(self.client, self.storage.target_at(target))
        return super().history_of(target)

    def parts_of(self, entry: TrashEntry) -> TrashedParts:
        from weaver.platforms.fabric.history.trashed_parts import FabricTrashedParts

        return FabricTrashedParts(entry)

    def open_cleaner(self, *, dry_run: bool) -> Cleaner:
        from weaver.platforms.fabric.history.cleaner import FabricCleaner

        return FabricCleaner(self.storage, self.client, self.trash, dry_run=dry_run)

    def open_describer(self, estate: PlannedEstate) -> QueryDescriber:
        from weaver.platforms.fabric.warehouse_schema.query_describer import FabricQueryDescriber

        arguments = self.storage, estate, self.client, self.capabilities
        if self.storage.spark == FABRIC_SPARK:
            from weaver.platforms.fabric.spark.describing import SparkQueryDescriber

            return SparkQueryDescriber(self._get_lakehouse_code, *arguments)
        return FabricQueryDescriber(*arguments)

    @property
    def trash(self) -> Trash:
        from weaver.platforms.fabric.history.trash import FabricTrash

        return FabricTrash(self.storage, self.client)

    def runner_of(self, target: TargetAddress) -> ItemRunner:
        if target.item.kind == WAREHOUSE:
            return self._get_warehouse_runner(target)
        if target.item.is_power_bi:
            from weaver.platforms.fabric.power_bi.item_runner import PowerBiItemRunner

            model = self.storage.target_at(target)
            return PowerBiItemRunner(self.client, model, self._get_lakehouse_code, self.schema_of)
        if target.item.is_lakehouse:
            from weaver.platforms.fabric.lakehouse.item_runner import LakehouseRunner

            return LakehouseRunner(self.storage.target_at(target), self._get_lakehouse_code)
        return super().runner_of(target)

    @property
    def barriers(self) -> Barriers:
        from weaver.platforms.fabric.barriers.load_barriers import FabricBarriers

        return FabricBarriers(self.client, self.storage, _uses_direct_lake)

    def recover_loads(self, catalogue: Catalogue) -> None:
        from weaver.platforms.fabric.warehouse_runner.load_recovery import recover_warehouse_loads

        super().recover_loads(catalogue)
        recover_warehouse_loads(as_local(catalogue))

    def recover_load(self, catalogue: Catalogue, id: ObjectId) -> None:
        from weaver.platforms.fabric.warehouse_runner.load_recovery import recover_warehouse_load

        if id.item.kind == WAREHOUSE:
            recover_warehouse_load(as_local(catalogue), id)
        else:
            super().recover_load(catalogue, id)

    def lock_for_build(self) -> AbstractContextManager[None]:
        return indexes.index_afterwards(get_lake(self.storage), super().lock_for_build())

    def cancel(self) -> None:
        indexes.forget_loads(get_lake(self.storage))
        self.client.cancel()
        super().cancel()

    def close(self) -> None:
        indexes.index_bookmarks(get_lake(self.storage))
        super().close()
        self.client.close()

    def _open_lakehouse_code(self) -> LakehouseCode:
        if self.storage.spark != FABRIC_SPARK:
            return super()._open_lakehouse_code()
        from weaver.platforms.fabric.spark.code import open_spark_code

        return open_spark_code(self._workspace, self.client)

    def _with_storage(self, storage: WorkspaceStorage) -> Platform:
        return FabricPlatform(self._workspace, storage, self.client)

    def _get_warehouse_runner(self, target: TargetAddress) -> ItemRunner:
        from weaver.platforms.fabric.authored.site import AuthoredSite
        from weaver.platforms.fabric.warehouse_runner.item_runner import WarehouseRunner

        if runner := self._warehouse_runners.get(target.key):
            return runner
        site = AuthoredSite(self.storage.target_at(target), self.client)
        # Of two threads that come here at once, both get the first one's.
        return self._warehouse_runners.setdefault(target.key, WarehouseRunner(site))


def _uses_direct_lake(model: Target) -> bool:
    from weaver.platforms.fabric.power_bi.publications import read_publication

    publication = read_publication(model.path)
    return bool(publication and publication.list_direct_lake_tables())
