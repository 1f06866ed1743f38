"""How Parquet files hold their columns, from their footers alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from weaver.engines.duckdb.connection import DuckDBConnection
from weaver.errors import Fault, StorageError
from weaver.storage.fs.files import AnyPath


@dataclass(frozen=True)
class ParquetFileGroup:
    """Files that have one Parquet schema."""

    paths: Sequence[AnyPath]
    columns: Mapping[str, DuckDBPyType]
    names_by_id: Mapping[int, str]
    """The name of each column, or field at any depth, that has a field id."""
    names: frozenset[str]
    """Every name in the schema. DuckDB invents another for the second of `a` and `A`."""
    has_required_fields: bool
    """Whether a struct has a field that is stored with no room for NULL."""


class _SchemaNode(NamedTuple):
    """A column, or a part of one, as a footer lists it."""

    position: int
    name: str
    field_id: int | None
    repetition: str | None
    child_count: int | None
    stored_as: str


def group_files_by_schema(
    duck: DuckDBConnection, paths: Sequence[AnyPath]
) -> list[ParquetFileGroup]:
    """Read the files' footers, and put together those that have the same schema."""
    if not paths:
        return []
    try:
        schemas = _read_schemas(duck, paths)
    except (duckdb.IOException, duckdb.InvalidInputException):
        for path in paths:
            _read_columns(duck, path)  # which names the file
        raise
    groups = defaultdict(list)
    for name in sorted(schemas):
        groups[tuple(schemas[name])].append(name)
    return [_describe_group(duck, duck.find_files(names), nodes) for nodes, names in groups.items()]


def _read_schemas(
    duck: DuckDBConnection, paths: Sequence[AnyPath]
) -> Mapping[str, list[_SchemaNode]]:
    """Return each file's schema, by DuckDB's name for the file.

    For a few files, planning a query that grouped them would take longer than reading them.
    """
    listed = duck.file_list_sql(list(dict.fromkeys(paths)))
    stored_as = "concat_ws(' ', type, converted_type, logical_type, precision, scale)"
    query = (
        f"SELECT file_name, column_id, name, field_id, repetition_type, num_children, {stored_as} "
        f"FROM parquet_schema({listed})"
    )
    schemas = defaultdict(list)
    for file_name, *node in duck.fetch_all(query):
        schemas[file_name].append(_SchemaNode(*node))
    return {name: sorted(nodes) for name, nodes in schemas.items()}


def _describe_group(
    duck: DuckDBConnection, paths: list[AnyPath], nodes: Sequence[_SchemaNode]
) -> ParquetFileGroup:
    return ParquetFileGroup(
        paths,
        _read_columns(duck, paths[0]),
        names_by_id={node.field_id: node.name for node in nodes[1:] if node.field_id is not None},
        names=frozenset(node.name for node in nodes),
        has_required_fields=_has_required_fields(nodes[1:]),
    )


def _read_columns(duck: DuckDBConnection, path: AnyPath) -> dict[str, DuckDBPyType]:
    query = f"FROM read_parquet({duck.file_list_sql([path])}, hive_partitioning = false)"
    try:
        rows = duck.connection.sql(query)
    except (duckdb.IOException, duckdb.InvalidInputException) as error:
        state = "is not Parquet, or is damaged" if path.exists() else "is missing"
        raise data_file_error(path, f"this data file {state}") from error
    return dict(zip(rows.columns, rows.types, strict=True))


def _has_required_fields(nodes: Sequence[_SchemaNode]) -> bool:
    """Tell whether a struct has a field that cannot be NULL.

    A footer lists its tree depth first. What a list or a map repeats is never NULL.
    """
    parents: list[_SchemaNode] = []  # of the nodes that are yet to come
    for node in nodes:
        parent = parents.pop() if parents else None
        if parent and parent.repetition != "REPEATED" and node.repetition == "REQUIRED":
            return True
        parents.extend(repeat(node, node.child_count or 0))
    return False


def data_file_error(path: AnyPath, cause: str) -> StorageError:
    """Return the error for a data file that another tool has left unreadable."""
    remedy = "Repair the table with the tool that wrote it."
    return StorageError(Fault(cause, remedy, str(path)))
