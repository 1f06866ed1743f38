"""The histories and identities of a local target's Tables, and copies of borrowed objects."""

from __future__ import annotations

from datetime import datetime

from weaver.engines.tables import companions
from weaver.interfaces.item_companions import ColumnRenames, ItemCompanions
from weaver.interfaces.trash import TrashEntry
from weaver.model.addresses import ObjectAddress
from weaver.platforms.local.trash import as_local_entry
from weaver.storage.delta.log import is_table, read_snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.workspace import copies, folders, object_locks
from weaver.storage.workspace.absences import record_absence
from weaver.storage.workspace.companions import find_history
from weaver.storage.workspace.locations import ObjectLocation, Target

_MAX_COPY_ATTEMPTS = 5


class LocalItemCompanions(ItemCompanions):
    def __init__(self, target: Target):
        self._target = target

    def sync_history(
        self, address: ObjectAddress, *, is_wanted: bool, renames: ColumnRenames
    ) -> None:
        location = self._locate(address)
        companions.update_history(location, is_wanted=is_wanted, renames=renames)
        if history := find_history(location):
            with object_locks.lock_for_write(history):
                history.apply_letter_case()

    def move_history(self, former: ObjectAddress, address: ObjectAddress) -> None:
        companions.move_history(self._locate(former), self._locate(address))

    def copy_history(self, source: ObjectAddress, address: ObjectAddress) -> None:
        companions.inherit_history(self._locate(address), self._locate(source))

    def copy_identities(
        self, source: ObjectAddress, address: ObjectAddress, renames: ColumnRenames
    ) -> None:
        lender = self._locate(source)
        storage = lender.target.storage
        if storage.is_lent and storage.command.lender and not lender.target.item.is_lakehouse:
            storage.command.lender.inherit_identities(lender, self._locate(address), renames)
            return
        object_locks.await_published(lender)
        _carry_over_identities(lender.path, self._locate(address), renames)

    def recover_identities(
        self, entry: TrashEntry, address: ObjectAddress, renames: ColumnRenames
    ) -> None:
        location = self._locate(address)
        _carry_over_identities(as_local_entry(entry).locate_copy(location), location, renames)

    def stage_copy(self, source: ObjectAddress, address: ObjectAddress) -> bool:
        lender = self._locate(source)
        draft = _locate_draft(self._locate(address))
        for _ in range(_MAX_COPY_ATTEMPTS):
            files.remove(draft)
            object_locks.await_published(lender)
            change_count = folders.count_published_changes(lender)
            if change_count is None:
                continue
            copies.copy_object(lender.path, draft)
            if change_count == folders.count_published_changes(lender):
                return True
        return False

    def find_copy_bookmark(self, source: ObjectAddress) -> datetime | None:
        location = self._locate(source)
        storage = location.target.storage
        if storage.is_lent and storage.command.lender:
            return storage.command.lender.find_copy_bookmark(location)
        return None

    def publish_copy(self, address: ObjectAddress) -> None:
        location = self._locate(address)
        if location.kind not in ("table", "folder"):
            draft = _locate_draft(location)
            record_absence(draft, None, location.target.storage.locks.now())
            if location.target.storage.command.services.catalogue_host:
                # OneLake's shortcut has the very path that the copy needs, so it must go first.
                files.remove(location.candidate_paths[-1])
            files.move(draft, location.path)
        for definition_file in location.candidate_paths[1:]:
            files.remove(definition_file)

    def _locate(self, address: ObjectAddress) -> ObjectLocation:
        if address.target.key == self._target.key:
            return ObjectLocation(self._target, address.area, address.schema, address.name)
        return self._target.storage.location_at(address)


def _locate_draft(location: ObjectLocation) -> AnyPath:
    return location.sibling(f".{location.name}").path


def _carry_over_identities(source: AnyPath, heir: ObjectLocation, renames: ColumnRenames) -> None:
    if not (is_table(source) and is_table(heir.path)):
        return
    # A table that continues another's log has its record of identities already.
    if read_snapshot(source).metadata["id"] != read_snapshot(heir.path).metadata["id"]:
        companions.inherit_identities(heir, source=source, heir=heir.path, renames=renames)
