"""`EXEC _.Load` and `EXEC _.Test`: run one object of a Warehouse, and record it like any run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from weaver.catalogue.installed import InstalledObject, read_code, read_installed
from weaver.catalogue.repository import object_key
from weaver.catalogue.state import read_validation_inputs
from weaver.catalogue.workflows import new_workflow_id
from weaver.engines.tsql_host.host import LocalTsqlHost
from weaver.interfaces.load_options import LoadOptions
from weaver.interfaces.run_requests import LastRun
from weaver.local_catalogue.catalogue import LocalCatalogue
from weaver.model.full_reasons import ASKED_FOR
from weaver.model.names import CATALOGUE_SCHEMA
from weaver.recording.validations import record_validation
from weaver.runner.load import load_object
from weaver.runner.reload_notices import format_restore_command
from weaver.runner.tsql_validations import run_tsql_validation
from weaver.tsql.semantics.errors import sql_error
from weaver.tsql.semantics.host import ResultSet
from weaver.tsql.semantics.types import BIGINT, BIT, VARCHAR_MAX, Column, SqlType
from weaver.util.formatting import format_count
from weaver.util.sqltext import quote_text, tokenize_sql

_UNKNOWN_OBJECT_ERROR = 51030
_LOAD_REFUSED_ERROR = 51032
_GENERAL_ERROR = 50000


def run_system_procedure(
    host: LocalTsqlHost, procedure: str, arguments: Mapping[str, Any]
) -> Sequence[ResultSet]:
    """Run `_.Load` or `_.Test` in the catalogue that the host's Warehouse belongs to."""
    is_load = procedure.endswith("Load")
    if is_load:
        host.target.storage.refuse_if_read_only()
    catalogue_target = host.target.locate(CATALOGUE_SCHEMA, "Installation").resolve().target
    with LocalCatalogue(catalogue_target) as catalogue:
        installed = _find_named_object(host, catalogue, arguments, is_load)
        if is_load:
            options = LoadOptions(
                fault_tolerant=bool(arguments.get("fault_tolerant")),
                ignore_stability_threshold=bool(arguments.get("ignore_stability_threshold")),
                reload=bool(arguments.get("reload")),
                keep_unmatched=bool(arguments.get("keep_unmatched")),
                full=bool(arguments.get("full")),
            )
            return [_run_load_procedure(host, catalogue, installed, options)]
        return _run_test_procedure(host, catalogue, installed, bool(arguments.get("full")))


def _find_named_object(
    host: LocalTsqlHost, catalogue: LocalCatalogue, arguments: Mapping[str, Any], is_load: bool
) -> InstalledObject:
    """Return the Table or validation that `@object_name` names, with or without brackets."""
    written = str(arguments.get("object_name") or "")
    item = arguments.get("item_name")
    unquoted = "".join(token.name for token in tokenize_sql(written, "tsql"))
    name_key = host.target.collation.name_key
    spellings = {name_key(written), name_key(unquoted)}
    for installed in read_installed(catalogue).values():
        if (
            installed.certified
            and name_key(installed.id.label) in spellings
            and catalogue.target.storage.target(installed.target) == host.target
            and (item is None or name_key(item) == name_key(installed.id.item.name))
            and (installed.has_load if is_load else installed.is_validation)
        ):
            return installed
    what = "loadable Table" if is_load else "Test or Assumption"
    cause = f"{host.target} has no installed {what} named {written!r}"
    raise sql_error(
        _UNKNOWN_OBJECT_ERROR, cause, "Give @object_name as Schema.Object, and build it first."
    )


def _run_load_procedure(
    host: LocalTsqlHost, catalogue: LocalCatalogue, installed: InstalledObject, options: LoadOptions
) -> ResultSet:
    """Load a Table and return its counts.

    Like TRUNCATE, a statement that names one Table and asks for a reload is not questioned.
    """
    workflow_id = new_workflow_id(catalogue.now())
    outcome = load_object(catalogue, installed, workflow_id, options)
    result = outcome.node.result
    if outcome.error or result is None:
        number = _LOAD_REFUSED_ERROR if result and result.is_refusal else _GENERAL_ERROR
        raise sql_error(number, outcome.node.messages[0].message)
    for message in outcome.node.messages:
        host.print(f"warning: {installed.id}: {message.message}")
    if options.reload and installed.is_protected and result.rows_deleted:
        restore_command = format_restore_command(catalogue.target, installed, workflow_id)
        host.print(
            f"warning: {installed.id} is protected, and the reload deleted its "
            f"{format_count(result.rows_deleted, 'row')}. To bring them back: {restore_command}"
        )
    return _make_result_set([result.as_row()])


def _run_test_procedure(
    host: LocalTsqlHost, catalogue: LocalCatalogue, installed: InstalledObject, is_full: bool
) -> list[ResultSet]:
    """Run a validation, and return its diagnostic rows, if it has any, and then its counts."""
    key = object_key(installed.id)
    inputs = read_validation_inputs(catalogue, key).get(key)
    last_run = LastRun(inputs, ASKED_FOR if is_full else None)
    code = read_code(catalogue, installed.id)
    node, error = run_tsql_validation(installed, code, host.target, last_run, with_rows=True)
    if host.target.storage.command.is_read_only:
        host.print("The result is not recorded, since weaver serve has no --allow-writes.")
    else:
        record_validation(catalogue, installed, new_workflow_id(catalogue.now()), node)
    if error or node.result is None:
        raise sql_error(getattr(error, "number", _GENERAL_ERROR), node.messages[0])
    counts = _make_result_set([{"succeeded": node.succeeded} | node.result.to_mapping()])
    if node.diagnostics:
        return [_make_result_set(node.diagnostics), counts]
    return [counts]


def _make_result_set(rows: Sequence[Mapping[str, Any]]) -> ResultSet:
    """Return Python's rows as a query."""
    columns = tuple(Column(name, _choose_type(row[name] for row in rows)) for name in rows[0])
    values = ", ".join(_row_sql(row.values()) for row in rows)
    casts = ", ".join(
        f"col{index}::{column.type.duckdb_type} AS c{index}" for index, column in enumerate(columns)
    )
    return ResultSet(columns, f"SELECT {casts} FROM (VALUES {values})")


def _choose_type(values: Iterable[Any]) -> SqlType:
    """Go by the first value. Whole numbers and bits keep their type, and all else is text."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, bool):
        return BIT
    return BIGINT if isinstance(first, int) else VARCHAR_MAX


def _row_sql(values: Iterable[Any]) -> str:
    literals = ("NULL" if value is None else quote_text(str(value)) for value in values)
    return f"({', '.join(literals)})"
