"""The folder of a physical item: who has claimed it, its collation and its installed code."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from weaver.model.addresses import TargetAddress
from weaver.model.collations import Collation
from weaver.model.formats import MARKER_FILE
from weaver.model.installed_modules import LAKEHOUSE_CODE_FOLDER
from weaver.model.names import (
    WAREHOUSE,
    Item,
    refuse_unstorable_name,
)
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace import collations
from weaver.storage.workspace.workspace_folder import WorkspaceFolder
from weaver.util.file_names import explain_unstorable_name

PROCEDURES_FOLDER = "Procedures"


@dataclass(frozen=True)
class TargetFolder:
    """The folder of a physical item, such as a Lakehouse. It appears with the first write."""

    storage: WorkspaceFolder
    item: Item

    @property
    def folder_name(self) -> str:
        return f"{self.item.name}.{self.item.kind}"

    @cached_property
    def path(self) -> AnyPath:
        return self.storage.path / self.folder_name

    @cached_property
    def key(self) -> tuple[str, str]:
        """A value that is equal for two spellings of one target."""
        return self.storage.key, str(self).casefold()

    @property
    def is_mirror_source(self) -> bool:
        return self.storage.is_lent or self.key in self.storage.mirror_source_keys

    @cached_property
    def address(self) -> TargetAddress:
        return TargetAddress(self.storage.name, self.item, self.is_mirror_source)

    def refuse_if_mirror_source(self) -> None:
        self.address.refuse_if_mirror_source()

    def refuse_unstorable_name(self) -> None:
        """Raise if the target is new, and Windows could not store its folder."""
        if explain_unstorable_name(self.folder_name) and not self.path.is_dir():
            refuse_unstorable_name(self.folder_name, "target's folder")

    @property
    def guid(self) -> str | None:
        """An id that changes when a catalogue takes the target over, so an earlier one can tell."""
        marker = files.read_json_if_present(self._marker_path)
        return None if marker is None else str(marker["guid"])

    @property
    def _marker_path(self) -> AnyPath:
        """The file with its `guid`. Power BI takes any file outside `.pbi` for its own."""
        if self.item.is_power_bi:
            return self.path / ".pbi" / MARKER_FILE
        return self.path / MARKER_FILE

    def claim(self, guid: str) -> None:
        """Record that the catalogue with this `guid` for the target has taken it over."""
        self.refuse_unstorable_name()
        self.storage.create()
        self.store_collation(self.collation)
        files.write_json(self._marker_path, {"guid": guid})

    @cached_property
    def collation(self) -> Collation:
        """How T-SQL compares names and text here. It raises if the configuration disagrees."""
        return self.read_collation()

    def read_collation(self) -> Collation:
        """Read `collation` afresh. It differs once the Warehouse has been made again."""
        if self.item.kind != WAREHOUSE:
            return Collation.BINARY
        if native_warehouses := self.storage.command.native_warehouses:
            return native_warehouses.read_collation(self)
        configured = self.storage.configured_collations.get(self.key)
        return collations.choose_collation(self.path, configured)

    def store_collation(self, collation: Collation) -> None:
        """Give a new Warehouse its collation. Call this before putting anything in it."""
        if self.item.kind == WAREHOUSE and collations.read_stored_collation(self.path) != collation:
            self.storage.create()
            collations.write_collation(self.path, collations.choose_collation(self.path, collation))

    @property
    def areas(self) -> tuple[str, ...]:
        return self.address.areas

    @property
    def code_path(self) -> AnyPath:
        """Where a Lakehouse's modules, or a Warehouse's Programmables, are installed."""
        return self.path / (LAKEHOUSE_CODE_FOLDER if self.item.is_lakehouse else PROCEDURES_FOLDER)

    def list_procedures(self) -> dict[tuple[str, str], AnyPath]:
        """Return the file of each installed Programmable, by its schema and name."""
        paths = (self.path / PROCEDURES_FOLDER).glob("*/*.sql")
        return {(path.parent.name, path.stem): path for path in paths}

    def __str__(self) -> str:
        return str(self.item)
