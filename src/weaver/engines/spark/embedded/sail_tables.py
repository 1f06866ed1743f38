"""Stored tables on embedded Spark.

Sail reads Weaver's own tables as they are. For another tool's it is given a plain log over the same
files. If it would misread the files themselves, DuckDB reads them and Sail is handed a copy.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from weaver.columns.fields import Field, is_storable, leaf_types
from weaver.engines.duckdb import external_files
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.duckdb.footers import ParquetFileGroup
from weaver.engines.duckdb.partitions import read_partition_values
from weaver.engines.engine import positional_names
from weaver.engines.spark import errors, raw_session
from weaver.engines.spark.embedded import sail_paths
from weaver.engines.spark.embedded.sail_files import write_query
from weaver.engines.spark.embedded.sail_logs import share_table, simplify_log
from weaver.engines.spark.embedded.shared_folders import SharedFolders
from weaver.interfaces.cancellation import Cancellation
from weaver.storage.delta.deletion_vectors import read_deletion_vectors
from weaver.storage.delta.log import Snapshot, is_table, read_snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.scratch import scratch_path
from weaver.util.sqltext import quote_name

_TableVersion = tuple[AnyPath, bytes]
_readable_versions: set[_TableVersion] = set()
_copies: dict[_TableVersion, Path] = {}
"""Each version of another tool's table is looked into once, and is then in one of these two."""


def read_table(
    spark: Any, table: Snapshot, shared: SharedFolders, cancellation: Cancellation
) -> DataFrame:
    """Return a frame of this version of a table."""
    is_own = is_written_by_weaver(table)
    if is_own and table.is_published and files.is_local(table.path):
        folder = table.path.absolute()
        if sail_paths.is_plain(folder):
            return _read_version(spark, table, sail_paths.folder_address(folder), table.version)
    table.refuse_unless_readable()
    version = _identify_version(table)
    if not is_own and version not in _readable_versions and version not in _copies:
        if _can_sail_read(table, cancellation):
            _readable_versions.add(version)
        else:
            _copies[version] = write_copy(table, cancellation)
    if version in _copies:
        return read_copy(spark, table, _copies[version])
    if version not in shared.addresses:
        shared.addresses[version] = share_table(table if is_own else simplify_log(table), shared)
    return _read_version(spark, table, shared.addresses[version], 0)


def _read_version(spark: Any, table: Snapshot, address: str, version: int) -> DataFrame:
    sql = f"SELECT * FROM delta.{quote_name(address, '`')} VERSION AS OF {version}"
    if any(file.deletion_vector for file in table.files):
        # Sail may then give an empty batch, in which it works out a branch of each CASE, and so may
        # fail. A filter passes on no empty batch, and Sail cannot remove this one. Sail still skips
        # columns and files. It joins the query's own filters to this one: see `empty_batches`.
        sql += " WHERE rand() < 2"
    return raw_session.run_raw_sql(spark, sql)


def find_history_address(path: Path, shared: SharedFolders) -> str | None:
    """Return an address at which Sail can read any version of a table, or None if there is none.

    Sail tells a commit's time by its file's, which a server could give only to the second.
    """
    if not is_table(path) or not is_written_by_weaver(read_snapshot(path)):
        return None
    if sail_paths.is_plain(path):
        return sail_paths.folder_address(path)
    return shared.link_or_copy({name: path / name for name in files.list_relative_paths(path)})


def is_written_by_weaver(table: Snapshot) -> bool:
    is_plain = table.is_writable and table.fields == table.logged_fields
    return is_plain and all(file.is_written_by_weaver for file in table.files)


def write_copy(table: Snapshot, cancellation: Cancellation) -> Path:
    """Write the table's rows, as DuckDB reads them, to a temporary file."""
    refuse_unless_copyable(table)
    path = scratch_path().with_suffix(".parquet")
    with DuckDBEngine(cancellation) as duck:
        columns = ", ".join(positional_names(len(table.fields)))
        rows = f"SELECT {columns} FROM ({duck.scan(table, table.fields)})"
        write_query(duck, rows, path)
    return path


def read_copy(spark: Any, table: Snapshot, copy: Path) -> DataFrame:
    """Return a frame of the file that `write_copy` wrote."""
    frame: DataFrame = raw_session.pyspark_reader(spark).parquet(copy.as_uri())
    return frame.toDF(*(field.name for field in table.fields))


def _identify_version(table: Snapshot) -> _TableVersion:
    """Return a key for a table's contents.

    A version number is not enough, since another table can take this one's place.
    """
    described = json.dumps([table.protocol, table.metadata, *(file.add for file in table.files)])
    return table.path, hashlib.sha256(described.encode()).digest()


def refuse_unless_copyable(table: Snapshot) -> None:
    for field in table.fields:
        if not is_storable(field.type):
            kind = min(leaf for leaf in leaf_types(field.type) if not is_storable(leaf))
            what = f"way to read the {kind} column {field.name!r} in the form that {table.path} has"
            raise errors.missing_feature_error(what, "Use Apache Spark.")


def stored_fields(table: Snapshot) -> list[Field]:
    """Return the columns that the table's files hold."""
    partitions = table.partition_fields
    return [field for field in table.fields if field not in partitions]


def find_misread_files(duck: DuckDBEngine, table: Snapshot) -> Sequence[ParquetFileGroup]:
    """Return the files that Sail would misread.

    It finds a column only by its exact name, and finds values in a NULL struct.
    """
    fields = stored_fields(table)
    return [
        group
        for group in external_files.group_external_files(duck, table, table.files)
        if group.has_required_fields
        or not external_files.is_readable_as_stored(table, group, fields)
    ]


def has_plain_partitions(duck: DuckDBEngine, table: Snapshot) -> bool:
    """Return whether the partitions' names and values are spelt as Sail expects."""
    partitions = table.partition_fields
    if {field.name for field in partitions} != set(table.metadata.get("partitionColumns") or ()):
        return False  # They are named in another letter case.
    if not partitions:
        return True
    return read_partition_values(duck, table, table.files, partitions).is_canonical


def _can_sail_read(table: Snapshot, cancellation: Cancellation) -> bool:
    if not all(file.is_in_table_folder for file in table.files):
        return False
    # This fails on a vector that is missing or damaged, which Sail would not name.
    read_deletion_vectors(table.path, table.files)
    with DuckDBEngine(cancellation) as duck:
        return has_plain_partitions(duck, table) and not find_misread_files(duck, table)
