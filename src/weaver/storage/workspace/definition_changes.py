"""Store or drop a Warehouse's schema, View, procedure or function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from weaver.model.names import Item
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace.locations import ObjectLocation, WorkspaceStorage
from weaver.storage.workspace.target_folder import PROCEDURES_FOLDER

SCHEMA = "schema"
VIEW = "view"
ROUTINE = "routine"


@dataclass(frozen=True, slots=True)
class ObjectChange:
    """What a statement or a transaction does to one object, or to a schema if `name` is empty."""

    item: str
    schema: str
    name: str

    def location_in(self, storage: WorkspaceStorage) -> ObjectLocation:
        return storage.target(Item.parse(self.item)).locate(self.schema, self.name)


@dataclass(frozen=True, slots=True)
class DefinitionChange(ObjectChange):
    """A change to something that has no rows."""

    kind: str
    is_dropped: bool
    content: Any = None
    """The JSON of a View, or the text of a routine."""

    def apply(self, location: ObjectLocation) -> None:
        """Make the change. The caller holds its lock. It is safe to do this twice."""
        if self.is_dropped:
            self._drop(location)
        elif self.kind == VIEW:
            location.write_definition("view", self.content)
        elif self.kind == ROUTINE:
            files.write_atomically(locate_routine(location), self.content.encode())
        else:
            location.make_folder()

    def _drop(self, location: ObjectLocation) -> None:
        """Drop it, if it is there. A transaction may have created it too."""
        if self.kind == ROUTINE and locate_routine(location).is_file():
            trash = location.target.storage.new_trash_entry("DROP PROCEDURE")
            trash.move_in(locate_routine(location))
        elif self.kind == VIEW and location.kind == "view":
            location.move_to_trash("DROP")
        elif self.kind == SCHEMA and _is_empty_schema(location):
            location.move_to_trash("DROP SCHEMA")

    @property
    def creates_schema(self) -> bool:
        return self.kind == SCHEMA and not self.is_dropped

    def undo(self, location: ObjectLocation) -> None:
        """Remove the folder that a new schema got when rows were written for its tables."""
        if self.creates_schema and _is_empty_schema(location):
            files.remove_empty_folder(location.path)


def _is_empty_schema(location: ObjectLocation) -> bool:
    return location.kind == "folder" and not location.list_objects()


def locate_routine(location: ObjectLocation) -> AnyPath:
    """Return the file of the procedure or function that has this name."""
    return location.target.path / PROCEDURES_FOLDER / location.schema / f"{location.name}.sql"
