"""A frame's `write`, which reaches a Lakehouse's tables by the same drafts as a statement."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark.sql.connect import proto

from weaver.engines.sources.file_paths import redirect_path
from weaver.engines.sources.read_listener import get_listener
from weaver.engines.spark import addresses, compat
from weaver.engines.spark.binders.binder import LakehouseBinder
from weaver.engines.spark.embedded import sail_paths
from weaver.engines.spark.errors import spark_error
from weaver.engines.spark.readers.listing import is_remote, local_path
from weaver.engines.spark.writers import table_drafts, text_saves, windows_partitions
from weaver.engines.spark.writers.new_tables import drop_inherited_constraints
from weaver.engines.spark.writers.partition_case import refuse_merged_partitions
from weaver.engines.spark.writers.write_checks import (
    locate_writable,
    refuse_dynamic_overwrite,
    refuse_taken_name,
    refuse_unknown_columns,
)
from weaver.storage.fs import files
from weaver.storage.fs.store_path import StorePath
from weaver.storage.workspace.locations import ObjectLocation
from weaver.util.sqltext import split_spark_name


def intercept_writer(binder: LakehouseBinder) -> None:
    """Send `saveAsTable` and `insertInto` to the Lakehouse, not to Spark's own catalog."""
    compat.wrap_execute_command(
        binder.spark.client, lambda execute: partial(_execute_command, binder, execute)
    )


def _execute_command(
    binder: LakehouseBinder, execute: Callable[..., Any], /, command: Any, *args: Any, **named: Any
) -> Any:
    """Run any command of the session with `execute`. A save is checked and redirected first."""
    run = partial(execute, command, *args, **named)
    if command.HasField("write_operation_v2"):
        raise spark_error("writeTo() is not supported in a Lakehouse", "Use saveAsTable().")
    if not command.HasField("write_operation"):
        return run()

    operation = command.write_operation
    storage = binder.target.storage
    if operation.path:
        operation.path = redirect_path(storage, operation.path)
    if "path" in operation.options:
        operation.options["path"] = redirect_path(storage, operation.options["path"])
    if binder.is_embedded:
        _check_options(binder, operation)
    else:
        _check_path(binder, operation)
    location = _locate_saved_table(binder, operation)
    if windows_partitions.needs_guard(binder):
        windows_partitions.guard_partition_values(binder.spark, operation, location)
    if location is not None:
        return _save_table(binder, location, operation, run)
    address = operation.path or operation.options.get("path", "")
    get_listener().note_saved_files(None if is_remote(address) else local_path(address))
    if binder.is_embedded:
        _refuse_platform_path(binder, operation)
        _spell_path_for_sail(operation)
        refuse_merged_partitions(binder.spark, operation)
    if binder.is_embedded and operation.source.lower() in text_saves.FORMAT_OPTIONS:
        return text_saves.save_as_text(binder.spark, operation, run)
    return run()


def _save_table(
    binder: LakehouseBinder, location: ObjectLocation, operation: Any, run: Callable[[], Any]
) -> Any:
    """Point the operation at a draft of the table, `run` it, and publish the draft."""
    with table_drafts.lock_object(binder, location):
        _check_save(binder, location, operation)
        is_overwrite = operation.mode == operation.SAVE_MODE_OVERWRITE
        reads_rows = is_overwrite or _may_merge_schema(operation)
        defines_columns = location.kind != "table" or _is_schema_overwrite(operation)
        fix = drop_inherited_constraints if defines_columns else None
        with table_drafts.edit_table(binder, location, reads_rows=reads_rows, fix=fix) as path:
            operation.source = "delta"
            operation.path = binder.draft_address(path)
            return run()


def _locate_saved_table(binder: LakehouseBinder, operation: Any) -> ObjectLocation | None:
    """Return the table that a frame is saved to, by name or by path. None if it is no table."""
    if operation.HasField("table"):
        if operation.table.save_method == operation.table.TABLE_SAVE_METHOD_INSERT_INTO:
            raise spark_error("insertInto() is not supported in a Lakehouse", "Use INSERT INTO.")
        return locate_writable(binder, split_spark_name(operation.table.table_name))
    if operation.source.lower() != "delta":
        return None
    path = operation.path or operation.options.get("path", "")
    name = addresses.parse_table_address(binder.target.storage, path)
    if name is None:
        return None
    operation.options.pop("path", None)
    return locate_writable(binder, name)


def _check_save(binder: LakehouseBinder, location: ObjectLocation, operation: Any) -> None:
    """Refuse a save that the mode forbids, or that has columns which Sail would drop."""
    writes = operation.mode in (operation.SAVE_MODE_APPEND, operation.SAVE_MODE_OVERWRITE)
    refuse_taken_name(location, may_exist=writes or operation.mode == operation.SAVE_MODE_IGNORE)
    if location.kind != "table" or not writes:
        return
    if binder.is_embedded and not _is_schema_overwrite(operation):
        schema = binder.spark.client.schema(proto.Plan(root=operation.input))
        refuse_unknown_columns(location, schema.names)


def _is_schema_overwrite(operation: Any) -> bool:
    options = {key.lower(): value.lower() for key, value in operation.options.items()}
    is_overwrite = operation.mode == operation.SAVE_MODE_OVERWRITE
    return is_overwrite and options.get("overwriteschema") == "true"


def _may_merge_schema(operation: Any) -> bool:
    return any(key.lower() == "mergeschema" for key in operation.options)


def _check_options(binder: LakehouseBinder, operation: Any) -> None:
    options = {key.lower(): value for key, value in operation.options.items()}
    if operation.mode == operation.SAVE_MODE_OVERWRITE:
        refuse_dynamic_overwrite(binder, options.get("partitionoverwritemode"))


def _refuse_platform_path(binder: LakehouseBinder, operation: Any) -> None:
    """Refuse a folder in OneLake, for which Sail would look for a sign-in of its own."""
    address = operation.path or operation.options.get("path", "")
    path = files.parse_address(binder.target.path, address) if is_remote(address) else None
    if isinstance(path, StorePath) and path.platform_store:
        cause = f"embedded Spark cannot write files to {address}"
        raise spark_error(cause, "Stage them in a Folder's load, or save the rows as a Table.")


def _spell_path_for_sail(operation: Any) -> None:
    """Give Sail a local folder as a URL. Refuse one in place of which it would write to another."""
    address = operation.path or operation.options.get("path", "")
    if not address or is_remote(address):
        return
    folder = local_path(address)
    if folder.drive.startswith("\\\\"):
        cause = f"embedded Spark cannot write to the network folder {folder}"
        raise spark_error(cause, "Name it by a drive letter, or save the rows as a Table.")
    if operation.source.lower() == "delta" and not sail_paths.is_plain(folder):
        cause = f"embedded Spark cannot write a Delta table at {folder}"
        remedy = "Use saveAsTable(), or an ASCII path with no space and none of % # ? * ~ [ ]."
        raise spark_error(cause, remedy)
    operation.options.pop("path", None)
    operation.path = sail_paths.folder_address(folder)


def _check_path(binder: LakehouseBinder, operation: Any) -> None:
    """Refuse a local folder on a cluster.

    Each worker would write its part to a disk of its own, and the job would succeed.
    """
    if operation.path and not (is_remote(operation.path) or files.is_local(binder.target.path)):
        cause = f"Spark's workers cannot write to this machine's folder {operation.path}"
        raise spark_error(cause, "Write the files with Python, or save the rows as a Table.")
