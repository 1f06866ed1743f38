"""The objects and files in a local trash entry. Each is named by its path from the workspace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache

from weaver.catalogue.repository import Catalogue
from weaver.errors import StorageError
from weaver.interfaces.inventory import ContentCount
from weaver.interfaces.item_history import ChangeCounts
from weaver.interfaces.trash import TrashEntry
from weaver.interfaces.trashed_parts import TrashedPart, TrashedParts
from weaver.local_catalogue.catalogue import LocalCatalogue, as_local
from weaver.model.addresses import ObjectAddress, TargetAddress
from weaver.model.installed_modules import LAKEHOUSE_CODE_FOLDER
from weaver.model.names import FILES_AREA, POWER_BI_KINDS, TABLES_AREA, Item
from weaver.platforms.local.trash import as_local_entry
from weaver.storage.delta.log import is_table, read_snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace import folders, object_locks
from weaver.storage.workspace.absences import record_absence
from weaver.storage.workspace.file_changes import clear_other_spellings
from weaver.storage.workspace.locations import ObjectLocation
from weaver.storage.workspace.object_entries import object_name_of_entry
from weaver.storage.workspace.target_folder import PROCEDURES_FOLDER

_OBJECT_DEPTH = 4
"""An object's path is its target, area, schema and name."""


class LocalTrashedParts(TrashedParts):
    """What needs an engine is imported when it is used, since Vacuum only reads."""

    def __init__(self, entry: TrashEntry):
        local_entry = as_local_entry(entry)
        self._storage = local_entry.storage
        self._entry_path = local_entry.folder.path
        self._content_path = local_entry.folder.content_path

    @property
    def is_empty(self) -> bool:
        return not files.list_relative_paths(self._content_path)

    def list_targets(self) -> list[TargetAddress]:
        return [self._find_target(path.name) for path in files.list_folder(self._content_path)]

    def list_parts(self) -> list[TrashedPart]:
        return self.parse_parts(list(_list_part_names(self._content_path)))

    def parse_parts(self, names: Sequence[str]) -> list[TrashedPart]:
        find_target = cache(self._find_target)
        return [_parse_part(name, find_target(name.partition("/")[0])) for name in names]

    def count_contents(self, part: TrashedPart) -> ContentCount | None:
        copy = self._content_path / part.name
        if not (part.address and copy.is_dir()):
            return None
        if part.address.area == FILES_AREA:
            return ContentCount(len(folders.list_current_files(copy)), "file")
        return ContentCount(_count_logged_rows(copy), "row") if is_table(copy) else None

    def list_vacant(self, parts: Sequence[TrashedPart]) -> list[TrashedPart]:
        return [part for part in parts if not self._list_live_paths(part)]

    def open_saved_catalogue(self, catalogue: Catalogue) -> Catalogue:
        return LocalCatalogue(as_local(catalogue).target, self._entry_path)

    def clear_place(self, part: TrashedPart, undo: TrashEntry) -> None:
        for path in self._list_live_paths(part):
            if part.address or not files.list_folder(path):
                as_local_entry(undo).folder.move_in(path)

    def can_restore_in_place(self, part: TrashedPart) -> bool:
        copy = self._content_path / part.name
        if not (part.address and copy.is_dir()):
            return False
        from weaver.platforms.local.history import returning_objects

        location = self._locate(part)
        return (
            location.kind is not None
            and returning_objects.is_written_since_build(location)
            and returning_objects.can_take_contents(location, copy)
            and returning_objects.is_continuation_of(location, copy)
        )

    def restore_in_place(self, part: TrashedPart, undo: TrashEntry) -> ChangeCounts:
        from weaver.platforms.local.history import returning_objects

        location = self._locate(part)
        copy = self._content_path / part.name
        as_local_entry(undo).folder.copy_in(location.path)
        counts = returning_objects.write_contents(location, copy)
        files.remove_atomically(copy)
        return counts

    def move_back(self, part: TrashedPart, undo: TrashEntry, trashed_at: datetime) -> None:
        if part.address:
            self._move_object_back(part, undo, trashed_at)
        elif _is_empty_folder(self._content_path / part.name):
            (self._storage.path / part.name).mkdir(parents=True, exist_ok=True)
        else:
            self._exchange(part, undo)

    def carry_over_history(
        self, returning: Sequence[TrashedPart], leaving: Sequence[TrashedPart]
    ) -> None:
        from weaver.platforms.local.history.returning_histories import carry_over_history

        objects = [part for part in returning if part.address]
        copies = [(self._locate(part), self._content_path / part.name) for part in objects]
        carry_over_history(copies, [self._locate(part) for part in leaving if part.address])

    def update_histories(self, addresses: Sequence[ObjectAddress]) -> None:
        from weaver.platforms.local.history.returning_histories import update_histories

        update_histories([self._storage.location_at(address) for address in addresses])

    def _move_object_back(self, part: TrashedPart, undo: TrashEntry, trashed_at: datetime) -> None:
        from weaver.platforms.local.history import returning_objects

        location = self._locate(part)
        copy = self._content_path / part.name
        replaces_contents = copy.is_dir() and location.kind in ("table", "folder")
        displaced_since = None
        if replaces_contents and returning_objects.is_written_since_build(location):
            displaced_since = trashed_at
        with object_locks.commit_window(location):
            if replaces_contents:
                returning_objects.mark_contents_as_new(location, copy, displaced_since)
            record_absence(copy, trashed_at, self._storage.locks.now())
            self._exchange(part, undo)

    def _exchange(self, part: TrashedPart, undo: TrashEntry) -> None:
        for path in self._list_live_paths(part):
            as_local_entry(undo).folder.move_in(path)
        clear_other_spellings(self._storage.path, [part.name])
        files.move(self._content_path / part.name, self._storage.path / part.name)

    def _list_live_paths(self, part: TrashedPart) -> list[AnyPath]:
        """List what now stands in a part's place, in any letter case and of any kind."""
        paths = self._locate(part).candidate_paths if part.address else []
        same_name = self._storage.path / part.name
        if same_name.exists():  # The disk may have it in another letter case.
            same_name = files.find_child(same_name.parent, same_name.name)
        paths = [*paths, same_name]
        return [path for path in dict.fromkeys(paths) if path.exists() or path.is_symlink()]

    def _locate(self, part: TrashedPart) -> ObjectLocation:
        assert part.address
        return self._storage.location_at(part.address)

    def _find_target(self, folder_name: str) -> TargetAddress:
        name, _, kind = folder_name.rpartition(".")
        return self._storage.target(Item(kind, name)).address


def _list_part_names(folder: AnyPath, above: tuple[str, ...] = ()) -> Iterator[str]:
    for path in files.list_folder(folder):
        if path.name.startswith(".") and path.name.endswith(".tmp"):
            continue
        names = (*above, path.name)
        if _comes_back_in_pieces(names) and not path.is_symlink() and files.list_folder(path):
            yield from _list_part_names(path, names)
        else:
            yield "/".join(names)


def _comes_back_in_pieces(names: Sequence[str]) -> bool:
    """Tell whether the folder at this path is put back by its contents, and not as one."""
    target_folder, *inner = names
    if target_folder.rpartition(".")[2] in POWER_BI_KINDS:
        return False  # A definition is only of use whole.
    # An entry may hold only the files of code that a Build changed.
    is_code = "/".join(inner[:3]) == LAKEHOUSE_CODE_FOLDER or inner[:1] == [PROCEDURES_FOLDER]
    return is_code or len(names) < _OBJECT_DEPTH


def _parse_part(name: str, target: TargetAddress) -> TrashedPart:
    names = name.split("/")
    if len(names) == _OBJECT_DEPTH and names[1] in (TABLES_AREA, FILES_AREA):
        _, area, schema, file_name = names
        address = ObjectAddress(target, area, schema, object_name_of_entry(file_name))
        return TrashedPart(name, target, address)
    code_folder = LAKEHOUSE_CODE_FOLDER if target.item.is_lakehouse else PROCEDURES_FOLDER
    code_prefix = f"{target.item.name}.{target.item.kind}/{code_folder}/"
    if name.startswith(code_prefix):
        return TrashedPart(name, target, code_name=name.removeprefix(code_prefix))
    return TrashedPart(name, target)


def _is_empty_folder(path: AnyPath) -> bool:
    return path.is_dir() and not path.is_symlink() and not files.list_folder(path)


def _count_logged_rows(path: AnyPath) -> int | None:
    """Return a table's count of rows, or None if its log does not say."""
    try:
        return read_snapshot(path).live_row_count
    except StorageError:
        return None
