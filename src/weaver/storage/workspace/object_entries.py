"""The entries that hold an object: its folder, or the definition of a View or a Shortcut."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from weaver.interfaces.files import ShortcutNameTaken
from weaver.model.addresses import ObjectAddress
from weaver.model.names import (
    TABLES_AREA,
    refuse_unstorable_name,
)
from weaver.storage.delta.log import is_table
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.spellings import find_spelling
from weaver.storage.workspace.letter_case import change_letter_case, trash_other_spellings
from weaver.storage.workspace.target_folder import TargetFolder
from weaver.storage.workspace.trash import TrashFolder
from weaver.util.disk_paths import DiskPath
from weaver.util.file_names import explain_unstorable_name

# A logical name holds no dot, so these cannot be mistaken for an object's own folder.
_DEFINITION_SUFFIXES: dict[StoredKind, str] = {"view": ".view.json", "shortcut": ".shortcut.json"}
_ENTRY_SUFFIXES = ("", *_DEFINITION_SUFFIXES.values())

StoredKind = Literal["table", "view", "shortcut", "folder"]


@lru_cache(maxsize=256)
def _join_path(*parts: str) -> Path:
    """Make a path once, since a load asks for the same few many times. This reads no disk."""
    return DiskPath(*parts)


def object_name_of_entry(entry: str) -> str:
    """Return the name of the object that a file or a folder with this name holds."""
    for suffix in _DEFINITION_SUFFIXES.values():
        if entry.endswith(suffix):
            return entry.removesuffix(suffix)
    return entry


def list_object_names(folder: AnyPath) -> list[str]:
    """List the objects in a folder, each once. Loose files are not objects."""
    names = []
    for entry in files.list_folder(folder):
        if entry.name.startswith("."):
            continue
        name = object_name_of_entry(entry.name)
        is_definition = name != entry.name
        if is_definition or entry.is_dir():
            names.append(name)
    return list(dict.fromkeys(names))


@dataclass(frozen=True)
class ObjectEntries:
    """The entries of an object, or of a schema if `name` is empty. Letter case is ignored."""

    target: TargetFolder
    area: str
    schema: str
    name: str

    def __str__(self) -> str:
        return str(self.address)

    @cached_property
    def key(self) -> tuple[str, ...]:
        """A value that is equal for two spellings of one location."""
        return self.address.key

    @property
    def address(self) -> ObjectAddress:
        return ObjectAddress(self.target.address, self.area, self.schema, self.name)

    @cached_property
    def parent(self) -> Self:
        """The location of its schema."""
        return type(self)(self.target, self.area, self.schema, "")

    def sibling(self, name: str) -> Self:
        return type(self)(self.target, self.area, self.schema, name)

    @cached_property
    def _given_path(self) -> Path | None:
        """Its local folder, in the letter case that was given."""
        workspace = self.target.storage.path
        if not files.is_local(workspace):
            return None
        folder_name = self.target.folder_name
        return _join_path(str(workspace), folder_name, self.area, self.schema, self.name)

    def _find_exact_folder(self) -> Path | None:
        """Return its local folder if it is stored as given, which is usual and needs no search."""
        folder = self._given_path
        if folder is None or not folder.is_dir():
            return None
        area = _join_path(str(self.target.path), self.area)
        if find_spelling(area, self.schema) != self.schema:
            return None
        schema = _join_path(str(area), self.schema)
        if self.name and find_spelling(schema, self.name) != self.name:
            return None
        return folder

    @property
    def _parent_folder(self) -> AnyPath:
        return self.parent.path if self.name else self.target.path / self.area

    def _entry_name(self, suffix: str) -> str:
        return (self.name or self.schema) + suffix

    def _entry_path(self, suffix: str = "") -> AnyPath:
        """Return its folder, or the definition with this suffix, in the stored letter case."""
        return files.find_child(self._parent_folder, self._entry_name(suffix))

    def _find_entries(self) -> Iterator[AnyPath | None]:
        """Yield its `candidate_paths`, with None for each that is known not to be there."""
        return files.find_children(self._parent_folder, map(self._entry_name, _ENTRY_SUFFIXES))

    @property
    def path(self) -> AnyPath:
        """The folder of a Table, Folder or schema."""
        return self._find_exact_folder() or self._entry_path()

    @property
    def kind(self) -> StoredKind | None:
        """What is stored here. A schema, or a table's folder with no commit, is a `folder`."""
        if self._given_path and self._given_path.is_dir():
            return "table" if self._holds_table(self._given_path) else "folder"
        entries = self._find_entries()
        folder = next(entries)
        if folder and self._holds_table(folder):  # In a store, that takes one request.
            return "table"
        if folder and folder.is_dir():
            return "folder"
        for kind, definition in zip(_DEFINITION_SUFFIXES, entries, strict=True):
            if definition and definition.is_file():
                return kind
        return None

    def _holds_table(self, folder: AnyPath) -> bool:
        return bool(self.name) and self.area == TABLES_AREA and is_table(folder)

    def list_objects(self) -> list[Self]:
        """List the objects in this schema."""
        return [self.sibling(name) for name in list_object_names(self.path)]

    def refuse_unstorable_names(self) -> None:
        """Raise if a write here would create something under a name that Windows cannot store."""
        names = (self.target.item.name, self.schema, self.name)
        if not any(map(explain_unstorable_name, names)):
            return
        if (self.schema, self.name) in self.target.list_procedures():
            return
        self.target.refuse_unstorable_name()
        if not self.parent.kind:
            refuse_unstorable_name(self.schema, "schema name")
        if not self.kind:
            refuse_unstorable_name(self.name, "object name")

    def make_folder(self) -> None:
        self.target.storage.create()
        self.path.mkdir(parents=True, exist_ok=True)

    def read_definition(self, kind: StoredKind) -> Any:
        """Read the stored definition of the View or the Shortcut that is here."""
        return files.read_json(self._entry_path(_DEFINITION_SUFFIXES[kind]))

    @property
    def candidate_paths(self) -> list[AnyPath]:
        """Each path that an object here could have. The first that exists is the one seen."""
        return [self._entry_path(suffix) for suffix in _ENTRY_SUFFIXES]

    def write_definition(
        self, kind: StoredKind, definition: Any, trash: TrashFolder | None = None
    ) -> None:
        """Put a View or Shortcut here, then move what it replaces, so readers see no gap."""
        self.target.storage.create()
        written = self._entry_path(_DEFINITION_SUFFIXES[kind])
        if trash and written.exists():
            trash.copy_in(written)
        reason = trash or f"replaced by a {kind}"
        try:
            files.write_json(written, definition)
        except ShortcutNameTaken:  # Only then must the folder go first.
            self.move_to_trash(reason, but=written)
            files.write_json(written, definition)
        self.move_to_trash(reason, but=written)

    def move_to_trash(self, reason: str | TrashFolder, but: AnyPath | None = None) -> None:
        """Move whatever is here to the trash. A Shortcut's data is not touched."""
        trash = self.target.storage.new_trash_entry(reason) if isinstance(reason, str) else reason
        for entry in list(self._find_entries()):
            if entry is None or entry == but:
                continue
            if entry.exists():
                trash.move_in(entry)
            elif not files.store_of(entry).moves_atomically:
                files.remove(entry)  # A move that was cut short may have left it hidden.

    def apply_letter_case(self) -> None:
        """Rename what is stored here, and its schema, to this location's letter case."""
        if self.name:
            self.parent.apply_letter_case()
        new_trash_entry = self.target.storage.new_trash_entry
        entries = list(self._find_entries())
        for suffix, entry in zip(_ENTRY_SUFFIXES, entries, strict=True):
            if entry is None:
                continue
            name = self._entry_name(suffix)
            if entry.name != name:
                change_letter_case(entry, name, new_trash_entry)
            elif not files.store_of(entry).moves_atomically:
                trash_other_spellings(entry, new_trash_entry)

    @property
    def has_exact_case(self) -> bool:
        """Whether the stored names have this letter case too."""
        if self._given_path:
            if self._find_exact_folder():
                return True
        elif (self.target.path / self.area / self.schema / self.name).is_dir():
            return True
        entries = [*self.candidate_paths, *self.parent.candidate_paths]
        names = (object_name_of_entry(entry.name) for entry in entries)
        return all(name in (self.name, self.schema) for name in names)

    @property
    def is_shortcut(self) -> bool:
        if self._given_path and self._given_path.is_dir():
            return False  # `kind` would go on to list a table's log.
        is_listed_exactly = files.store_of(self.target.path).moves_atomically
        if not self._given_path and is_listed_exactly and next(self._find_entries()):
            return False
        return self.kind == "shortcut"
