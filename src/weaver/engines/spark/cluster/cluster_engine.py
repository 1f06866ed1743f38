"""Row work on Apache Spark. Only counts, file descriptions and deletion vectors come back.

The cluster writes data files, and Weaver commits them as it does DuckDB's. Delta's own commit on
S3 is not conditional, and it would go ahead after the client, and so its locks, had died.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import pyarrow as pa
from pyroaring import BitMap64
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Observation, functions as F

from weaver.columns.fields import FIELD_ID_KEY, DeltaType, Field, duckdb_type, is_storable
from weaver.engines import parquet
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.engine import ROW_NUMBER_BITS, Engine, positional_names
from weaver.engines.sources.read_listener import ignore_saves
from weaver.engines.spark import addresses, errors, raw_session
from weaver.engines.spark.cluster import scans
from weaver.engines.spark.dialect import SPARK
from weaver.errors import StorageError
from weaver.storage.delta.commit import Action
from weaver.storage.delta.log import DataFile, Snapshot
from weaver.storage.fs import files
from weaver.storage.fs.files import AnyPath
from weaver.storage.fs.remote import map_concurrently
from weaver.storage.workspace.locations import Target
from weaver.util.sqltext import quote_name

_PARTITION_BITS = 33
"""`monotonically_increasing_id` has a partition's number above this many bits of row number."""
_PARQUET_WRITE_SETTINGS = {
    # The default, INT96, overflows in other readers at the year-9999 delete time.
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # In the old calendar, other readers would see dates before 1582 shifted.
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}

_name_counter = itertools.count()


class ClusterEngine(Engine):
    """Does one piece of work in any Spark session, and drops its temporary views at the end."""

    dialect = SPARK

    def __init__(self, spark: Any, target: Target, duck: DuckDBEngine):
        self.spark = spark
        self._target = target
        self._duck = duck
        self._views: dict[str, DataFrame] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, raised: BaseException | None, __: object) -> None:
        if raised and errors.find_cluster_failure(raised):
            return  # The server may not answer.
        with suppress(PySparkException):
            for name in self._views:
                raw_session.pyspark_catalog(self.spark).dropTempView(name)

    def frame(self, sql: str) -> DataFrame:
        return raw_session.run_raw_sql(self.spark, sql)

    def register(self, frame: DataFrame) -> str:
        """Make a temporary view of the frame, and return its name."""
        name = f"weaver_rows_{next(_name_counter)}"
        frame.createOrReplaceTempView(name)
        self._views[name] = frame  # a checkpoint lasts only as long as its frame
        return name

    def fetch_all(self, sql: str) -> list[tuple[Any, ...]]:
        """Fetch through DuckDB, so that rows are the same Python values on either engine."""
        frame = self.frame(sql)
        rows = raw_session.fetch_arrow(frame.toDF(*positional_names(len(frame.columns))))
        return self._duck.fetch_all(f"FROM {self._duck.register_arrow(rows)}")

    def fetch_one(self, sql: str) -> tuple[Any, ...]:
        return tuple(self.frame(sql).collect()[0])

    def column_types(self, relation: str) -> list[str]:
        schema = self.frame(f"SELECT * FROM {relation}").schema
        types = (field.dataType.jsonValue() for field in schema)
        return [duckdb_type(type_) if is_storable(type_) else "VARCHAR" for type_ in types]

    def materialize(self, sql: str) -> str:
        """Checkpoint the rows.

        A lost part is then an error, and is never computed again from a source that has moved on.
        """
        return self.register(raw_session.checkpoint_frame(self.frame(sql)))

    def create_view(self, sql: str) -> str:
        return self.register(self.frame(sql))

    def number_rows(self, relation: str) -> tuple[str, str]:
        """Number each partition from where it starts. A window would use only one worker."""
        rows = self.materialize(
            f"SELECT *, monotonically_increasing_id() AS serial FROM {relation}"
        )
        partition = SPARK.shift_right_sql("serial", _PARTITION_BITS)
        sizes = dict(self.fetch_all(f"SELECT {partition}, count(*) FROM {rows} GROUP BY 1"))
        counts = (sizes.get(number, 0) for number in range(max(sizes, default=0)))
        starts = SPARK.array_sql([f"{start}L" for start in itertools.accumulate(counts, initial=1)])
        row_mask = (1 << _PARTITION_BITS) - 1
        return rows, f"{SPARK.element_sql(starts, partition)} + (serial & {row_mask})"

    def row_numbers_by_file(self, relation: str) -> Mapping[int, BitMap64]:
        bits = scans.BLOCK_BITS
        blocks = self.frame(
            f"SELECT shiftright(pos, {bits}) AS block, collect_list(smallint(pos % {1 << bits})) "
            f"FROM {relation} WHERE pos IS NOT NULL GROUP BY 1"
        )
        by_file: dict[int, BitMap64] = defaultdict(BitMap64)
        for block, offsets in zip(*raw_session.fetch_arrow(blocks).columns, strict=True):
            index, first = divmod(block.as_py() << bits, 1 << ROW_NUMBER_BITS)
            by_file[index].update(first + offset for offset in offsets.as_py())
        return dict(by_file)

    def write_files(
        self,
        folder: AnyPath,
        fields: Sequence[Field],
        values: Sequence[str],
        source: str,
        signature: Field | None = None,
    ) -> list[Action]:
        """Write to a draft, check that every row arrived, and move the files into `folder`."""
        columns = ", ".join(f"{value} AS c{index}" for index, value in enumerate(values))
        # Without the hint, a few changed rows would make a file for each partition of the join.
        frame = self.frame(f"SELECT /*+ REBALANCE */ {columns} FROM {source}")
        counted = Observation()
        draft = addresses.new_draft_path(self._target)
        frame = frame.observe(counted, F.count(F.lit(1)).alias("rows"))
        frame = frame.select(*(_to_stored_column(f"c{i}", field) for i, field in enumerate(fields)))
        try:
            with self._override_settings(_PARQUET_WRITE_SETTINGS), ignore_saves():
                raw_session.pyspark_writer(frame).parquet(addresses.to_hadoop_path(draft))
            adds = _describe_files(draft, fields)
            rows_in_files = sum(DataFile(add).physical_row_count or 0 for add in adds)
            if rows_in_files != counted.get.get("rows", 0):
                evidence = "some of the rows that they wrote are missing"
                raise addresses.unshared_storage_error(self._target.storage, evidence)
            map_concurrently(
                lambda add: _move_and_flush(draft / add["path"], folder / add["path"]), adds
            )
        finally:
            with suppress(OSError, StorageError):  # Vacuum clears what is left
                files.remove(draft)
        if adds:
            files.flush_to_disk(folder)
        return adds

    def _scan_parquet(
        self,
        paths: Sequence[AnyPath],
        dead: BitMap64,
        fields: Sequence[Field],
        shown: str,
        expected: int,
    ) -> str:
        rows = scans.read_with_positions(self.spark, paths, dead, fields)
        return f"SELECT * FROM {self.register(rows)}"

    def scan(self, table: Snapshot, fields: Sequence[Field], shown: str = "*") -> str:
        """Scan the files directly if they tell the whole truth, or else use Delta's reader."""
        if table.is_directly_readable:
            return super().scan(table, fields, shown)
        names = [quote_name(field.name, "`") for field in fields]
        rows = scans.read_table(self.spark, table).select(*names)
        relation = self.register(rows.toDF(*positional_names(len(fields))))
        return f"SELECT {shown}, CAST(NULL AS BIGINT) AS pos FROM {relation}"

    @contextmanager
    def _override_settings(self, wanted: Mapping[str, str]) -> Iterator[None]:
        """Change settings for a while, so that a notebook's session is left as it was found."""
        conf = self.spark.conf
        current = {key: conf.get(key) for key in wanted}
        replaced = {key: value for key, value in current.items() if value != wanted[key]}
        for key in replaced:
            conf.set(key, wanted[key])
        try:
            yield
        finally:
            for key, value in replaced.items():
                conf.set(key, value)


def _describe_files(folder: AnyPath, fields: Sequence[Field]) -> list[Action]:
    """Return an `add` action for each Parquet file in the folder that has rows."""
    paths = [path for path in files.list_folder(folder) if path.suffix == ".parquet"]
    adds = map_concurrently(lambda path: parquet.read_add_action(path, fields), paths)
    return [add for add in adds if add]


def _move_and_flush(draft: AnyPath, path: AnyPath) -> None:
    files.move(draft, path)
    files.flush_to_disk(path)


def _to_stored_column(column: str, field: Field) -> Any:
    """Give a column its stored type and name, and the field ids that column mapping needs."""
    (described,) = scans.to_spark_schema([_add_field_ids(field)])
    value = F.col(column).cast(described.dataType)
    return value.alias(field.physical_name, metadata=described.metadata)


def _add_field_ids(field: Field) -> Field:
    metadata = {}
    if FIELD_ID_KEY in field.metadata:
        metadata["parquet.field.id"] = field.metadata[FIELD_ID_KEY]
    return Field(field.name, _add_nested_field_ids(field.type), metadata=metadata)


def _add_nested_field_ids(type_: DeltaType) -> DeltaType:
    if isinstance(type_, str):
        return type_
    if type_["type"] == "struct":
        members = (_add_field_ids(Field.from_json(member)).to_json() for member in type_["fields"])
        return {**type_, "fields": list(members)}
    return {
        key: _add_nested_field_ids(part) if key.endswith("Type") else part
        for key, part in type_.items()
    }


def upload_duckdb_rows(
    spark: Any, duck: DuckDBEngine, rows: str, fields: Sequence[Field]
) -> DataFrame:
    """Send Spark what only DuckDB can compute: a Warehouse's View, or a catalogue table."""
    columns = ", ".join(positional_names(len(fields)))
    table = pa.table(duck.connection.sql(f"SELECT {columns} FROM ({rows})"))
    plain = [Field(f"c{index}", field.type) for index, field in enumerate(fields)]
    frame = raw_session.upload_arrow(spark, table, scans.to_spark_schema(plain))
    return frame.toDF(*(field.name for field in fields))
