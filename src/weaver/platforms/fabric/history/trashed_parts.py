"""The parts of a Fabric trash entry. A Warehouse's are named as a local one's would be."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from weaver.interfaces.inventory import ContentCount
from weaver.interfaces.item_history import ChangeCounts
from weaver.interfaces.trash import TrashEntry
from weaver.interfaces.trashed_parts import TrashedPart
from weaver.model.addresses import ObjectAddress, TargetAddress, TargetKey
from weaver.model.formats import MARKER_FILE
from weaver.model.names import TABLES_AREA, WAREHOUSE
from weaver.platforms.fabric.catalogue.services import get_load_states
from weaver.platforms.fabric.history import returning_companions
from weaver.platforms.fabric.history.binding_order import sort_by_binding
from weaver.platforms.fabric.history.emptying import render_claim_removal
from weaver.platforms.fabric.history.returning_objects import ReturningObject
from weaver.platforms.fabric.history.trash import as_fabric_entry, is_in_warehouse, is_signpost
from weaver.platforms.fabric.power_bi.trash import PowerBiTrashedParts
from weaver.platforms.fabric.warehouse.contents import WarehouseContents
from weaver.platforms.fabric.warehouse.kept_objects import CLAIM, SCHEMA, KeptObject, read_kept
from weaver.platforms.fabric.warehouse.names import SqlName
from weaver.platforms.fabric.warehouse.notes import WHOLE_TARGET, render_notes
from weaver.platforms.fabric.warehouse_schema.programmables import format_code_path, parse_code_path
from weaver.platforms.fabric.warehouse_schema.stored_rows import count_rows
from weaver.storage.fs import files
from weaver.storage.workspace.target_folder import PROCEDURES_FOLDER


class FabricTrashedParts(PowerBiTrashedParts):
    def __init__(self, entry: TrashEntry):
        self._entry = as_fabric_entry(entry)
        super().__init__(entry, self._entry.client)
        self._row_counts: dict[TargetKey, dict[SqlName, int]] = {}

    @property
    def is_empty(self) -> bool:
        names = files.list_relative_paths(self._content_path)
        return all(map(is_signpost, names)) and not self._kept

    def list_parts(self) -> list[TrashedPart]:
        """List a Warehouse's views and routines after all that they may name."""
        others = [part for part in super().list_parts() if not _is_native(part)]
        parts = self.parse_parts(list(self._kept))
        modules = {
            (part.target.item.name, self._kept[part.name].sql_name): part
            for part in parts
            if self._kept[part.name].text
        }
        texts = {name: self._kept[part.name].text or "" for name, part in modules.items()}
        return [
            *(part for part in parts if not self._kept[part.name].text),
            *(part for part in others if not part.target.item.is_power_bi),
            *(modules[name] for name in sort_by_binding(texts)),
            *(part for part in others if part.target.item.is_power_bi),
        ]

    def count_contents(self, part: TrashedPart) -> ContentCount | None:
        if not _is_native(part):
            return super().count_contents(part)
        kept = self._kept.get(part.name)
        if not (kept and kept.clone):
            return None
        if part.target.key not in self._row_counts:
            warehouse = self._entry.open_warehouse(part.target)
            clones = [
                each.clone_name for each in read_kept(warehouse, self._entry.id) if each.clone
            ]
            counts = count_rows(warehouse.database, clones)
            self._row_counts[part.target.key] = dict(zip(clones, counts, strict=True))
        return ContentCount(self._row_counts[part.target.key][kept.clone_name], "row")

    def list_vacant(self, parts: Sequence[TrashedPart]) -> list[TrashedPart]:
        vacant = super().list_vacant([part for part in parts if not _is_native(part)])
        native = [part for part in parts if _is_native(part)]
        targets = {part.target for part in native}
        contents = {target: self._entry.open_warehouse(target).read() for target in targets}
        return vacant + [part for part in native if _is_vacant(contents[part.target], part)]

    def clear_place(self, part: TrashedPart, undo: TrashEntry) -> None:
        if not _is_native(part):
            super().clear_place(part, undo)
            return
        warehouse = self._entry.open_warehouse(part.target)
        entry = as_fabric_entry(undo)
        name = _find_sql_name(part)
        if name == WHOLE_TARGET:
            warehouse.commit(render_claim_removal(warehouse, warehouse.read([]), entry))
        elif name.name:
            contents = warehouse.read([name])
            warehouse.commit(
                entry.render_moving_in(warehouse, contents, contents.list_spellings(name))
            )
        else:
            contents = warehouse.read()
            schema = contents.find_schema(name.schema)
            if schema and not any(found.name.schema == schema for found in contents.objects):
                warehouse.commit(entry.render_schema_removals(warehouse, [schema]))
                warehouse.forget_layout()

    def can_restore_in_place(self, part: TrashedPart) -> bool:
        if not _is_native(part):
            return super().can_restore_in_place(part)
        return self._open_returning(part).can_rewind_live_table()

    def restore_in_place(self, part: TrashedPart, undo: TrashEntry) -> ChangeCounts:
        if not _is_native(part):
            return super().restore_in_place(part, undo)
        return self._open_returning(part).rewind_live_table(as_fabric_entry(undo))

    def move_back(self, part: TrashedPart, undo: TrashEntry, trashed_at: datetime) -> None:
        if not _is_native(part):
            super().move_back(part, undo, trashed_at)
            return
        returning = self._open_returning(part)
        warehouse = returning.warehouse
        kept = returning.kept
        if kept.kind == SCHEMA:
            warehouse.ensure_schemas([kept.schema])
            warehouse.commit(kept.render_release())
        elif kept.kind == CLAIM:
            clearing = render_claim_removal(warehouse, warehouse.read([]), as_fabric_entry(undo))
            warehouse.commit(
                [*clearing, render_notes(WHOLE_TARGET, kept.notes), *kept.render_release()]
            )
        else:
            returning.move_back(as_fabric_entry(undo))

    def carry_over_history(
        self, returning: Sequence[TrashedPart], leaving: Sequence[TrashedPart]
    ) -> None:
        super().carry_over_history(
            [part for part in returning if not _is_native(part)],
            [part for part in leaving if not _is_native(part)],
        )

    def update_histories(self, addresses: Sequence[ObjectAddress]) -> None:
        for target in {address.target for address in addresses if is_in_warehouse(address)}:
            own = [address for address in addresses if address.target == target]
            returning_companions.update_histories(self._entry.open_warehouse(target), own)
        get_load_states(self._storage).forget()
        super().update_histories([address for address in addresses if not is_in_warehouse(address)])

    @cached_property
    def _kept(self) -> dict[str, KeptObject]:
        """What the Warehouses hold for this entry, by the name of its part. The newest counts."""
        return {
            _name_part(warehouse.address, kept): kept
            for warehouse in self._entry.list_warehouses()
            for kept in read_kept(warehouse, self._entry.id)
        }

    def _open_returning(self, part: TrashedPart) -> ReturningObject:
        return ReturningObject(self._entry.open_warehouse(part.target), self._kept[part.name])


def _is_native(part: TrashedPart) -> bool:
    return part.target.item.kind == WAREHOUSE


def _name_part(target: TargetAddress, kept: KeptObject) -> str:
    folder = f"{target.item.name}.{WAREHOUSE}"
    if kept.kind == CLAIM:
        return f"{folder}/{MARKER_FILE}"
    if kept.kind == SCHEMA:
        return f"{folder}/{TABLES_AREA}/{kept.schema}"
    if kept.is_routine:
        return f"{folder}/{PROCEDURES_FOLDER}/{format_code_path(kept.sql_name)}"
    return f"{folder}/{TABLES_AREA}/{kept.schema}/{kept.name}"


def _find_sql_name(part: TrashedPart) -> SqlName:
    """Return the name of a part's place. That of a schema has an empty `name`."""
    if part.address:
        return SqlName.of(part.address)
    if part.code_name:
        return parse_code_path(part.code_name)
    _, _, schema = part.name.partition(f"/{TABLES_AREA}/")
    return SqlName(schema, "")


def _is_vacant(contents: WarehouseContents, part: TrashedPart) -> bool:
    name = _find_sql_name(part)
    if name == WHOLE_TARGET:
        return contents.guid is None
    return not (contents.find(name) if name.name else contents.find_schema(name.schema))
