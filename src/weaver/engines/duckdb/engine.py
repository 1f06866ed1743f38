"""The DuckDB engine: a connection that also scans and writes the files of Delta tables."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pyroaring import BitMap64

from weaver.columns.fields import FIELD_ID_KEY, Field, duckdb_type
from weaver.engines import parquet
from weaver.engines.duckdb.connection import DuckDBConnection
from weaver.engines.engine import ROW_NUMBER_BITS, collect_positions
from weaver.storage.delta.commit import Action
from weaver.storage.delta.log import DataFile, Snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath, is_local
from weaver.storage.fs.remote_files import FileVersion, upload_data_file
from weaver.storage.fs.store_path import StorePath
from weaver.util.sqltext import quote_name, quote_text

TARGET_FILE_BYTES = 128 << 20
# DuckDB tries a dictionary on every column of every row group. Giving up at this many values,
# sooner than it would, takes a tenth off the write.
_DICTIONARY_SIZE_LIMIT = 8192
# With small pages and an index of them, a few scattered rows are read in a third of the time.
# A file in a store has neither, since each piece that is read there costs a request.
_INDEXED_PAGE_BYTES = 64 << 10
# A signature column with fewer bytes in all, or for each row, is quick to read as it is.
_SMALLEST_HINTED_COLUMN = 1 << 20
_SMALLEST_HINTED_VALUE = 4
_LARGEST_ROW_GAP = 100_000
"""Rows that are closer than this are read as one run, since no row group fits between them."""
_MOST_SEPARATE_SCANS = 64


class DuckDBEngine(DuckDBConnection):
    """Does the row work in this process. Open one for each piece of work, in a `with` block."""

    def write_files(
        self,
        folder: AnyPath,
        fields: Sequence[Field],
        values: Sequence[str],
        source: str,
        signature: Field | None = None,
    ) -> list[Action]:
        local_folder = folder if files.is_local(folder) else self.new_scratch_path()
        local_folder.mkdir(parents=True, exist_ok=True)
        adds = []
        statement = _copy_sql(local_folder, fields, values, source, has_index=is_local(folder))
        written_files = self.fetch_all(statement)
        for name, row_count, size, _footer_size, statistics, *_ in written_files:
            path = local_folder / Path(name).name
            if not row_count:
                path.unlink()
                continue
            add = parquet.make_add_action(path.name, size, fields, row_count, statistics)
            if local_folder is folder:
                files.flush_to_disk(path)
            else:
                # Nothing says that Fabric's readers pass over hints, as others do.
                if signature and isinstance(folder, StorePath) and not folder.is_in_onelake:
                    add["tags"] |= self._write_hints(path, signature, row_count, statistics)
                    add["size"] = path.stat().st_size
                version = FileVersion.from_add(add)
                upload_data_file(path, folder / path.name, version)
                # A scan of the new file then need not ask the store for its size.
                self.open_remote_files({folder / path.name: version})
            adds.append(add)
        files.flush_to_disk(folder)
        return adds

    def _write_hints(
        self, path: Path, signature: Field, row_count: int, statistics: parquet.ColumnStatistics
    ) -> dict[str, str]:
        """Put hints at its signatures in a new file, if they would pay, and return their tag."""
        column = statistics.get(quote_name(signature.physical_name), {})
        column_bytes = int(column.get("column_size_bytes", 0))
        if column_bytes < max(_SMALLEST_HINTED_COLUMN, _SMALLEST_HINTED_VALUE * row_count):
            return {}
        from weaver.engines.duckdb.signature_hints import write_hints

        value = self.dialect.decode_signature_sql("c0", signature)
        rows = self._read_parquet_sql([path], [signature], "*", row_count)
        found = self.connection.execute(f"SELECT {value} AS signature FROM ({rows}) ORDER BY pos")
        return write_hints(path, found.fetchnumpy()["signature"])

    def scan_data_files(
        self,
        table: Snapshot,
        files: Sequence[DataFile],
        vectors: Sequence[BitMap64],
        fields: Sequence[Field],
        shown: str = "*",
        expected: int = 0,
    ) -> str:
        if not is_local(table.path):
            self.open_data_files(table, files)
        if not files or self._is_readable_as_stored(table, files, fields):
            return super().scan_data_files(table, files, vectors, fields, shown, expected)
        from weaver.engines.duckdb import external_files

        rows = external_files.scan_files(self, table, files, fields)
        if shown != "*":
            rows = f"SELECT {shown}, pos FROM ({rows})"
        return self._exclude_deleted_sql(rows, collect_positions(vectors))

    def scan_row_numbers(
        self,
        table: Snapshot,
        files: Sequence[DataFile],
        row_numbers: Sequence[BitMap64],
        fields: Sequence[Field],
    ) -> str:
        """Return a query for the rows that have these numbers in each file, deleted or not."""
        if not any(row_numbers):
            return self.scan_files((), (), fields)
        if len(files) <= _MOST_SEPARATE_SCANS and self._is_readable_as_stored(table, files, fields):
            rows = self._scan_row_groups_sql(table, files, row_numbers, fields)
        else:
            expected = sum(file.physical_row_count or 0 for file in files)
            rows = self.scan_data_files(table, files, (), fields, expected=expected)
        wanted = self._register_positions(collect_positions(row_numbers))
        return f"SELECT * FROM ({rows}) SEMI JOIN {wanted} ON pos = listed::BIGINT"

    def _scan_row_groups_sql(
        self,
        table: Snapshot,
        files: Sequence[DataFile],
        row_numbers: Sequence[BitMap64],
        fields: Sequence[Field],
    ) -> str:
        """Return a query that passes over the row groups which have none of these rows."""
        scans = []
        for index, path in enumerate(self.open_data_files(table, files)):
            if not row_numbers[index]:
                continue
            expected = files[index].physical_row_count or 0
            rows = self._read_parquet_sql([path], fields, "*", expected, first_index=index)
            runs = _list_runs(row_numbers[index])
            tests = (f"file_row_number BETWEEN {first} AND {last}" for first, last in runs)
            scans.append(f"{rows} WHERE {' OR '.join(tests)}")
        return " UNION ALL ".join(scans)

    def _is_readable_as_stored(
        self, table: Snapshot, files: Sequence[DataFile], fields: Sequence[Field]
    ) -> bool:
        """Tell whether the files hold these columns just as Weaver's own would."""
        if not table.is_directly_readable:
            return False
        if all(file.is_written_by_weaver for file in files):
            return True
        from weaver.engines.duckdb import external_files

        groups = external_files.group_external_files(self, table, files)
        return all(external_files.is_readable_as_stored(table, group, fields) for group in groups)

    def _scan_parquet(
        self,
        paths: Sequence[AnyPath],
        dead: BitMap64,
        fields: Sequence[Field],
        shown: str,
        expected: int,
    ) -> str:
        rows = self._read_parquet_sql(paths, fields, shown, expected)
        return self._exclude_deleted_sql(rows, dead)

    def _read_parquet_sql(
        self,
        paths: Sequence[AnyPath],
        fields: Sequence[Field],
        shown: str,
        expected: int,
        first_index: int = 0,
    ) -> str:
        """Return a query for all rows of some files, which `pos` numbers from `first_index`."""
        # DuckDB's own guess at the number of rows, from the first file, can be six times out. A
        # join would then hold its wider side in memory, so it is told the `expected` number.
        # Naming the schema renames the columns, and fills those that older files lack.
        schema = ", ".join(
            f"{quote_text(field.physical_name)}: {{name: 'c{index}', "
            f"type: {quote_text(duckdb_type(field.type))}, default_value: NULL}}"
            for index, field in enumerate(fields)
        )
        position = f"(file_index::BIGINT << {ROW_NUMBER_BITS}) + file_row_number"
        if first_index:
            position += f" + {first_index << ROW_NUMBER_BITS}"
        return (
            f"SELECT {shown}, {position} AS pos "
            f"FROM read_parquet({self.file_list_sql(paths)}, "
            f"schema = MAP {{{schema}}}, hive_partitioning = false, "
            f"explicit_cardinality = {expected})"
        )

    def _exclude_deleted_sql(self, rows: str, dead: BitMap64) -> str:
        if not dead:
            return rows
        name = self._register_positions(dead)
        return f"SELECT * FROM ({rows}) ANTI JOIN {name} ON pos = listed::BIGINT"

    def _register_positions(self, positions: BitMap64) -> str:
        """Return a name for a relation that has each `pos` in its column `listed`."""
        from arro3.core import Array, Table

        listed = Array.from_buffer(positions.to_array())
        return self.register_arrow(Table.from_pydict({"listed": listed}))


def _list_runs(row_numbers: BitMap64) -> list[tuple[int, int]]:
    """Return the first and the last number of each run of rows that lie close together."""
    runs = []
    first = last = row_numbers.min()
    while last < row_numbers.max():
        furthest = row_numbers[row_numbers.rank(last + _LARGEST_ROW_GAP) - 1]
        if furthest == last:
            runs.append((first, last))
            first = furthest = row_numbers[row_numbers.rank(last)]
        last = furthest
    return [*runs, (first, last)]


def _copy_sql(
    folder: Path, fields: Sequence[Field], values: Sequence[str], source: str, *, has_index: bool
) -> str:
    """Return the statement that writes new Parquet files, and gives a row for each."""
    columns = ", ".join(
        f"{value} AS {quote_name(field.physical_name)}"
        for value, field in zip(values, fields, strict=True)
    )
    options = f"FILE_SIZE_BYTES {TARGET_FILE_BYTES}, FILENAME_PATTERN 'part-{{uuid}}', APPEND"
    options += f", DICTIONARY_SIZE_LIMIT {_DICTIONARY_SIZE_LIMIT}"
    if has_index:
        options += f", DATA_PAGE_SIZE_LIMIT {_INDEXED_PAGE_BYTES}, WRITE_PAGE_INDEX true"
    if FIELD_ID_KEY in fields[0].metadata:
        options += f", FIELD_IDS {{{parquet.field_ids_sql(fields)}}}"
    return (
        f"COPY (SELECT {columns} FROM {source}) TO {quote_text(str(folder))} "
        f"(FORMAT parquet, {options}, RETURN_STATS)"
    )
