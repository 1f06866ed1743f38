"""The procedures that Weaver generates for a Warehouse, and telling which of them are outdated.

Each ends in a stamp of all that it was made from. So an unchanged Build renders none of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from weaver.catalogue.installed import InstalledCode, InstalledObject, read_code
from weaver.catalogue.repository import Catalogue
from weaver.columns.variable_types import infer_tsql_type
from weaver.interfaces.generated_code import WantedCode
from weaver.model.addresses import TargetAddress
from weaver.model.names import CATALOGUE_SCHEMA
from weaver.platforms.fabric.authored import variables
from weaver.platforms.fabric.authored.site import AuthoredSite
from weaver.platforms.fabric.companions.following import TableChange, render_definitions
from weaver.platforms.fabric.inputs import reader as inputs
from weaver.platforms.fabric.load_script.entry_point import render_load_entry_point
from weaver.platforms.fabric.load_script.loaded_table import LoadedTable
from weaver.platforms.fabric.load_script.procedure import render_load_installation
from weaver.platforms.fabric.validation_script.procedures import (
    define_test_procedure_sql,
    define_validation_sql,
)
from weaver.platforms.fabric.warehouse.access import Warehouse
from weaver.platforms.fabric.warehouse.companion_names import Companions, list_companions
from weaver.platforms.fabric.warehouse.contents import PROCEDURE, SqlObject, WarehouseContents
from weaver.platforms.fabric.warehouse.names import (
    LOAD_ENTRY_POINT,
    TEST_ENTRY_POINT,
    SqlName,
    name_procedure,
)
from weaver.platforms.fabric.warehouse.removals import render_drop
from weaver.platforms.fabric.warehouse.stamps import add_stamp, compute_stamp
from weaver.platforms.fabric.warehouse_schema.inventory import find_relation
from weaver.version import __version__

FORMAT = 3
"""Raise it to have every procedure generated again, where the version of Weaver stays the same."""
_PROCEDURES_IN_A_BATCH = 20


class _SharedProcedure(NamedTuple):
    name: SqlName
    definition: str


@dataclass(frozen=True)
class OutdatedCode:
    """It is false if there is nothing to do."""

    shared: Sequence[_SharedProcedure]
    records: Sequence[InstalledObject]
    obsolete: Sequence[SqlObject]

    def __bool__(self) -> bool:
        return bool(self.shared or self.records or self.obsolete)


def name_procedure_of(record: InstalledObject) -> SqlName | None:
    """Return the name of the procedure that runs an object, if it has one."""
    if record.has_load and not record.is_borrowed:
        return name_procedure("Load", record.id)
    if record.is_validation:
        return name_procedure(record.kind, record.id)
    return None


class GeneratedCode:
    def __init__(self, warehouse: Warehouse, catalogue: TargetAddress):
        self._warehouse = warehouse
        self._catalogue = catalogue
        self._site = AuthoredSite(warehouse.target, warehouse.client)

    def compare(self, contents: WarehouseContents, wanted: WantedCode) -> OutdatedCode:
        installed = {
            found.name: found
            for found in contents.objects
            if found.kind == PROCEDURE and found.name.schema == CATALOGUE_SCHEMA and found.stamp
        }
        shared = []
        for procedure in self._list_shared_procedures():
            found = installed.pop(procedure.name, None)
            if not (found and found.stamp == compute_stamp(procedure.definition)):
                shared.append(procedure)
        records = []
        for record in wanted.records:
            if name := name_procedure_of(record):
                found = installed.pop(name, None)
                is_current = found and found.stamp == self._compute_stamp(record)
                if not (is_current or record.id in wanted.skipped_ids):
                    records.append(record)
        return OutdatedCode(shared, records, list(installed.values()))

    def update(self, catalogue: Catalogue, wanted: WantedCode) -> None:
        contents = self._warehouse.read()
        outdated = self.compare(contents, wanted)
        statements = [render_drop(found) for found in outdated.obsolete]
        for procedure in outdated.shared:
            statements.append(add_stamp(procedure.definition, compute_stamp(procedure.definition)))
        self._warehouse.commit(statements)
        for start in range(0, len(outdated.records), _PROCEDURES_IN_A_BATCH):
            statements = []
            for record in outdated.records[start : start + _PROCEDURES_IN_A_BATCH]:
                table = find_relation(contents, record.id)
                statements += self.render_installation(catalogue, record, None, table)
            self._warehouse.commit(statements)

    def render_installation(
        self,
        catalogue: Catalogue,
        record: InstalledObject,
        code: InstalledCode | None,
        table: SqlObject | None,
    ) -> list[str]:
        """Return the statements that install an object's procedure. A Table needs its `table`."""
        if record.is_validation:
            code = code or read_code(catalogue, record.id)
            definition = define_validation_sql(self._site, record, code)
            return [add_stamp(definition, self._compute_stamp(record))]
        if not (name_procedure_of(record) and table):
            return []
        code = code or read_code(catalogue, record.id)
        loaded = LoadedTable.prepare(self._site, catalogue, record, code, table.fields)
        *statements, procedure = render_load_installation(self._add_companions(loaded, table))
        return [*statements, add_stamp(procedure, self._compute_stamp(record))]

    def _add_companions(self, loaded: LoadedTable, table: SqlObject) -> LoadedTable:
        loaded = replace(loaded, companions=list_companions(table))
        if not (loaded.companions and loaded.column_changes):
            return loaded
        contents = self._warehouse.read(Companions.of(table.name))
        change = TableChange(origins=loaded.column_changes.origins)
        statements = render_definitions(contents, table.with_fields(loaded.fields), change)
        return replace(loaded, companion_changes=statements)

    def _list_shared_procedures(self) -> list[_SharedProcedure]:
        reader = variables.define_reader_sql(self._site.variables)
        load = render_load_entry_point(self._warehouse.address.item, self._catalogue.item)
        test = define_test_procedure_sql(self._warehouse.address.item, self._catalogue.item)
        return [
            _SharedProcedure(variables.READER, reader),
            _SharedProcedure(inputs.READER, inputs.define_reader_sql(self._catalogue.item)),
            _SharedProcedure(LOAD_ENTRY_POINT, load),
            _SharedProcedure(TEST_ENTRY_POINT, test),
        ]

    def _compute_stamp(self, record: InstalledObject) -> str:
        """Digest what decides an object's procedure. No load changes any of it."""
        values = self._site.variables
        return compute_stamp(
            (__version__, FORMAT, str(self._catalogue), str(self._warehouse.address)),
            {name: str(infer_tsql_type(value)) for name, value in values.items()},
            (str(record.id), record.signature, record.generation, record.held_back),
            (record.columns_digest, record.sources_digest, record.reads, asdict(record.rules)),
            record.sees_recorded_bookmark,
            *record.gated_by,
        )
