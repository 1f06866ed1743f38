"""Parquet, text and binary files, copied aside as Parquet that Sail reads quickly and rightly."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from weaver.datafiles.errors import FileError
from weaver.datafiles.parquet_files import unreadable_parquet_error
from weaver.datafiles.text import open_text
from weaver.engines.arrow_columns import choose_spark_type
from weaver.engines.spark.embedded.sail import open_parquet_writer
from weaver.engines.spark.readers.listing import is_option_on
from weaver.engines.spark.readers.text_rows import FILE_INDEX_COLUMN
from weaver.storage.fs.files import to_hadoop_url
from weaver.util.disk_paths import as_disk_path

TEXT_SCHEMA = pa.schema([("value", pa.string())])
BINARY_SCHEMA = pa.schema(
    [
        ("path", pa.string()),
        ("modificationTime", pa.timestamp("us", "UTC")),
        ("length", pa.int64()),
        ("content", pa.binary()),
    ]
)
_MIN_COPIED_BYTES = 1 << 20
"""Sail spends milliseconds on any file, so the rows of smaller ones are gathered into one."""
_GROUP_BYTES = 32 << 20
_GROUP_CHUNKS = 2000
_CHUNK_ROWS = 100_000

FileChunk = tuple[int, pa.Table]
"""A file's position among those of the read, and some of its rows."""


def write_chunks(chunks: Iterable[FileChunk], schema: pa.Schema, target: Path) -> None:
    """Write the chunks as one file, in which each row also has its `FILE_INDEX_COLUMN`."""
    file_field = pa.field(FILE_INDEX_COLUMN, pa.int32())
    with open_parquet_writer(target, schema.append(file_field)) as writer:
        waiting, size = [], 0
        for file, rows in chunks:
            files = pa.repeat(pa.scalar(file, pa.int32()), len(rows))
            waiting.append(rows.append_column(file_field, files))
            size += rows.get_total_buffer_size()
            if size > _GROUP_BYTES or len(waiting) == _GROUP_CHUNKS:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pa.concat_tables(waiting))


def read_text(paths: Sequence[str], options: Mapping[str, str]) -> Iterator[FileChunk]:
    is_whole = is_option_on(options, "wholetext")
    for file, path in enumerate(paths):
        with open_text(path, newline="" if is_whole else None) as text:
            lines = iter([text.read()]) if is_whole else (line.removesuffix("\n") for line in text)
            while batch := list(islice(lines, _CHUNK_ROWS)):
                yield file, pa.table([batch], schema=TEXT_SCHEMA)


def read_binary(paths: Sequence[str]) -> Iterator[FileChunk]:
    for file, path in enumerate(map(as_disk_path, paths)):
        try:
            content = path.read_bytes()
            changed = path.stat().st_mtime
        except OSError as error:
            raise FileError(path, f"it cannot be read: {error.strerror}", "Check it.") from error
        address = to_hadoop_url(path)
        row = (address, datetime.fromtimestamp(changed, UTC), len(content), content)
        yield file, pa.table([[value] for value in row], schema=BINARY_SCHEMA)


class ParquetFiles:
    """Files whose columns are matched by name, in any letter case."""

    def __init__(self, paths: Sequence[str], declared: Sequence[str] | None):
        """Read every file's schema. `declared` names the columns of the read's own, if any."""
        self._paths = paths
        self._spellings: dict[str, str] = {}
        self.first_paths: dict[str, str] = {}
        """For each column, the first file that has it."""
        self.schema = pa.schema([])
        """The columns of all the files. Sail would look at only a few files, and put zeros in a
        required column that one lacks."""
        self._big_files: dict[int, pa.Schema] = {}

        previous = None
        for file, path in enumerate(paths):
            with _open_parquet(path) as parquet:
                file_schema = parquet.schema_arrow
            if previous is None or not file_schema.equals(previous):
                self._add_columns(path, file_schema)
            if as_disk_path(path).stat().st_size >= _MIN_COPIED_BYTES:
                self._big_files[file] = file_schema
            previous = file_schema
        self.schema = pa.schema(self._choose_field(field, declared) for field in self.schema)

    def _choose_field(self, field: pa.Field, declared: Sequence[str] | None) -> pa.Field:
        """Give a column a type that Spark has. If none will do, it must be one that is not read."""
        if pa.types.is_null(field.type):
            return field
        try:
            return field.with_type(choose_spark_type(field.type))
        except TypeError:
            if declared is not None and field.name.lower() not in map(str.lower, declared):
                return field.with_type(pa.null())
        cause = f"column {field.name!r} is {field.type}, and Spark has no such type"
        raise FileError(self.first_paths[field.name], cause, "Give a schema that leaves it out.")

    def _add_columns(self, path: str, file_schema: pa.Schema) -> None:
        fields = []
        for field in file_schema:
            name = self._spellings.setdefault(field.name.lower(), field.name)
            self.first_paths.setdefault(name, path)
            fields.append(pa.field(name, _to_microsecond_type(field.type)))
        try:
            schemas = [self.schema, pa.schema(fields)]
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            cause = f"its columns do not agree with the other files': {error}"
            raise FileError(path, cause, "Check the file, or read it apart.") from error

    def copy_big_files(self, folder: Path) -> set[int]:
        """Copy the big files that Sail can read as they are, and return their positions.

        Each goes in a partition that is named for its `FILE_INDEX_COLUMN`.
        """
        wanted = {field.name: field.type for field in self.schema}
        copied = set()
        for file, file_schema in self._big_files.items():
            has_wanted_types = all(wanted.get(field.name) == field.type for field in file_schema)
            if has_wanted_types and not _has_unbounded_floats(self._paths[file]):
                partition = folder / f"{FILE_INDEX_COLUMN}={file}"
                partition.mkdir(parents=True)
                shutil.copyfile(as_disk_path(self._paths[file]), partition / "rows.parquet")
                copied.add(file)
        return copied

    def read_chunks(self, skipped: set[int]) -> Iterator[FileChunk]:
        for file, path in enumerate(self._paths):
            if file not in skipped:
                with _open_parquet(path) as parquet:
                    for batch in parquet.iter_batches(_CHUNK_ROWS, use_threads=False):
                        yield file, self._align_to_schema(path, pa.Table.from_batches([batch]))

    def _align_to_schema(self, path: str, rows: pa.Table) -> pa.Table:
        if rows.schema.equals(self.schema):
            return rows
        by_name = {name.lower(): rows.column(index) for index, name in enumerate(rows.column_names)}
        columns = []
        for field in self.schema:
            column = by_name.get(field.name.lower())
            if column is None or pa.types.is_null(field.type):
                columns.append(pa.nulls(len(rows), field.type))
            else:
                columns.append(_cast_column(path, column, field))
        return pa.table(columns, schema=self.schema)


@contextmanager
def _open_parquet(path: str) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(os.fspath(as_disk_path(path))) as file:
            yield pq.ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise unreadable_parquet_error(path, error) from error


def _has_unbounded_floats(path: str) -> bool:
    """Return whether a file has a NaN or a -0.0, which Sail would miss by its statistics."""
    with _open_parquet(path) as parquet:
        names = [field.name for field in parquet.schema_arrow if pa.types.is_floating(field.type)]
        batches = parquet.iter_batches(_CHUNK_ROWS, columns=names) if names else ()
        return any(_has_nan_or_minus_zero(column) for batch in batches for column in batch.columns)


def _has_nan_or_minus_zero(column: Any) -> bool:
    inverse = pc.divide(1.0, column.cast(pa.float64()))
    return bool(pc.any(pc.or_(pc.is_nan(inverse), pc.equal(inverse, -math.inf))).as_py())


def _cast_column(path: str, column: Any, field: pa.Field) -> Any:
    if pa.types.is_decimal(column.type) and pa.types.is_floating(field.type):  # Arrow would round
        cause = f"column {field.name!r} is {column.type} here, and {field.type} in another file"
        raise FileError(path, cause, "Check the file, or read it apart.")
    try:
        return pc.cast(column, options=pc.CastOptions(field.type, allow_time_truncate=True))
    except pa.ArrowException as error:
        cause = f"column {field.name!r} is read as {field.type}, and here {error}"
        raise FileError(path, cause, "Check the file, or read it apart.") from error


def _to_microsecond_type(kind: pa.DataType) -> pa.DataType:
    """Return the type with its times in microseconds, Spark's only unit.

    pandas writes nanoseconds.
    """
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz else None)
    if pa.types.is_duration(kind):  # only Arrow's own notes in the file tell it from a number
        return pa.int64()
    if isinstance(kind, pa.BaseExtensionType):
        return _to_microsecond_type(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([member.with_type(_to_microsecond_type(member.type)) for member in kind])
    if pa.types.is_map(kind):
        return pa.map_(_to_microsecond_type(kind.key_type), _to_microsecond_type(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_to_microsecond_type(kind.value_type))
    return _to_microsecond_type(kind.value_type) if pa.types.is_dictionary(kind) else kind
