"""The way from a workspace to its targets and objects, and through Shortcuts to others.

Each class here leads to the other two. Its base reads and writes what is stored at its own level.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from weaver.errors import Fault, StorageError
from weaver.model.addresses import ObjectAddress, TargetAddress
from weaver.model.names import (
    TABLES_AREA,
    WAREHOUSE,
    Item,
    ObjectId,
    validate_logical_name,
    validate_physical_name,
)
from weaver.model.shortcuts import trace_shortcuts
from weaver.project.config.workspace import FABRIC_PREFIX, Workspace, name_sibling
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.locks.file_locks import needs_postgres_error
from weaver.storage.locks.services import Services, open_services
from weaver.storage.workspace.object_entries import ObjectEntries, list_object_names
from weaver.storage.workspace.target_folder import TargetFolder
from weaver.storage.workspace.workspace_folder import WorkspaceFolder
from weaver.util.disk_paths import as_disk_path


class WorkspaceStorage(WorkspaceFolder):
    """One workspace. Other workspaces lie beside it."""

    @classmethod
    def from_workspace(
        cls, workspace: Workspace, services: Services | None = None
    ) -> WorkspaceStorage:
        """Open a configured workspace. Give `services` if the command has some already."""
        services = services or open_services(workspace.catalogue_url)
        if isinstance(workspace.storage, str) and services.catalogue_server is None:
            raise needs_postgres_error(workspace.storage)
        storage = cls.open(files.parse_path(workspace.storage), workspace.name)
        return storage.configure(workspace, services)

    def configure(self, workspace: Workspace, services: Services) -> WorkspaceStorage:
        """Return this storage with a configuration's settings, and one command's services."""
        return replace(
            self,
            spark=workspace.spark,
            spark_ansi=workspace.spark_ansi,
            command=replace(self.command, services=services),
            variables=workspace.variables,
            configured_collations={
                Target(self, item).key: collation
                for item, collation in workspace.collations.items()
            },
        )

    @classmethod
    def open(cls, storage_root: AnyPath, workspace: str) -> WorkspaceStorage:
        """Open a workspace by its name in any letter case. It need not exist yet."""
        if any("\\" in part for part in storage_root.parts[1:]):
            cause = "DuckDB takes a backslash in a folder's name for a separator"
            raise StorageError(Fault(cause, "Rename it, or set 'storage'.", str(storage_root)))
        name = validate_physical_name(workspace, "workspace name")
        if files.is_local(storage_root):
            storage_root = as_disk_path(storage_root)
        storage = cls(files.find_child(storage_root, name))
        storage.read_format()  # This refuses a newer format.
        return storage

    def open_sibling(self, workspace: str | None) -> WorkspaceStorage:
        """Open a workspace beside this one, or this one if none is named, for the same command."""
        name = name_sibling(workspace, self.name)
        lender_link = self.command.lender_link
        if lender_link and name.startswith(FABRIC_PREFIX):
            own_name = validate_physical_name(name.removeprefix(FABRIC_PREFIX), "workspace name")
            other: WorkspaceStorage = lender_link.open().open_workspace(own_name, self)
        else:
            path = WorkspaceStorage.open(self.path.parent, name.removeprefix(FABRIC_PREFIX)).path
            other = replace(self, path=path)
        source_workspaces = {workspace_key for workspace_key, _ in self.mirror_source_keys}
        is_own_project = other.key == self.key or other.key in source_workspaces
        # Another project's Views must not take this one's values for names that happen to match.
        variables = self.variables if is_own_project else {}
        return replace(other, variables=variables)

    def open_folder(self, folder: AnyPath) -> WorkspaceStorage:
        """Open the workspace that has this folder, without reading its format."""
        if self.command.lender and folder.name.startswith(FABRIC_PREFIX):
            return self.open_sibling(folder.name)
        return replace(self, path=folder)

    def parse_address(self, address: str) -> AnyPath | None:
        """Return the path at a URL, if it is in this storage or in one that lends to it."""
        path = files.parse_address(self.path, address)
        if path is None and self.command.lender:
            return self.command.lender.parse_address(address)
        return path

    def sibling_name(self, other: WorkspaceStorage) -> str | None:
        """Return the name for `open_sibling`. It is None for this one, which may be renamed."""
        return None if other == self else other.name

    def target(self, item: Item) -> Target:
        """Return a physical item's target, in its stored letter case if it exists."""
        path = files.find_child(self.path, f"{item.name}.{item.kind}")
        return Target(self, Item(item.kind, path.stem))

    def target_at(self, address: TargetAddress) -> Target:
        """Return the target at an address, which may be in another workspace."""
        if address.workspace == self.name:
            return self.target(address.item)
        return self.open_sibling(address.workspace).target(address.item)

    def location_at(self, address: ObjectAddress) -> ObjectLocation:
        """Return the location at an address, which may be in another workspace."""
        target = self.target_at(address.target)
        return ObjectLocation(target, address.area, address.schema, address.name)


@dataclass(frozen=True)
class Target(TargetFolder):
    """A physical item, such as a Lakehouse."""

    storage: WorkspaceStorage

    def survey(self, *, for_bookmarks: bool = False) -> Target | None:
        """Return this target as read in bulk, if its store can do that. It must not be written."""
        path = files.store_of(self.path).survey(self.path, for_bookmarks=for_bookmarks)
        return Target(replace(self.storage, path=path.parent), self.item) if path else None

    def locate(self, schema: str, name: str = "", area: str = TABLES_AREA) -> ObjectLocation:
        """Return the location of an object or, without `name`, of a schema."""
        validate_logical_name(schema, "schema name")
        if name:
            name = validate_logical_name(name, "object name")
        return ObjectLocation(self, area, schema, name)

    def location_of(self, id: ObjectId) -> ObjectLocation:
        address = self.address.address_of(id)
        return ObjectLocation(self, address.area, address.schema, address.name)

    def list_schemas(self, area: str = TABLES_AREA) -> list[ObjectLocation]:
        names = list_object_names(self.path / area)
        return [ObjectLocation(self, area, name, "") for name in names]


@dataclass(frozen=True)
class ObjectLocation(ObjectEntries):
    """Where an object is stored, or a schema if `name` is empty. Letter case is ignored."""

    target: Target

    @property
    def is_published_copy(self) -> bool:
        """Whether its files are only a copy, which a native Warehouse makes after each commit."""
        is_native = self.target.storage.command.native_warehouses is not None
        return is_native and self.target.item.kind == WAREHOUSE

    def shortcut_definition(self, source: ObjectLocation) -> dict[str, Any]:
        """Describe a Shortcut from here to `source`. It has no path, so a workspace can move."""
        return {
            "workspace": self.target.storage.sibling_name(source.target.storage),
            "item": str(source.target),
            "area": source.area,
            "schema": source.schema,
            "name": source.name,
        }

    def follow_shortcut(self) -> ObjectLocation | None:
        """Return where this leads, if it or its schema is a Shortcut."""
        if self.name and self.parent.is_shortcut:
            schema = self.parent.follow_shortcut()
            return schema.sibling(self.name) if schema else None
        if not self.is_shortcut:
            return None
        shortcut = self.read_definition("shortcut")
        storage = self.target.storage
        if shortcut["workspace"]:
            storage = storage.open_sibling(shortcut["workspace"])
        target = storage.target(Item.parse(shortcut["item"]))
        return ObjectLocation(target, shortcut["area"], shortcut["schema"], shortcut["name"])

    def resolve(self) -> ObjectLocation:
        """Follow Shortcuts to the location that holds the data."""
        return trace_shortcuts(self, ObjectLocation.follow_shortcut)[-1]
