"""DuckDB and Sail read only the parts of a stored table that they need, through a bounded cache."""

import errno
import os
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import OutsideTable, column
from obstore.store import MemoryStore
from pyroaring import BitMap64

from weaver.columns.fields import Field
from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.duckdb.signature_hints import find_possibly_equal_rows
from weaver.errors import CommandError, ConfigError, StorageError, Terminated
from weaver.interfaces.cancellation import Cancellation
from weaver.storage.delta.log import DataFile, read_snapshot
from weaver.storage.fs import bucket, files, range_cache
from weaver.storage.fs.range_cache import CACHE_LIMIT_VARIABLE, RangeCache
from weaver.storage.fs.remote import RemotePath
from weaver.storage.fs.remote_files import FileVersion, open_data_files

ROWS, GROUP = 400_000, 50_000


class CountingStore:
    """A bucket in memory. `before_range` is called as each range is asked for."""

    def __init__(self):
        self.memory = MemoryStore()
        self.ranges = []
        self.whole_files = []
        self.before_range = lambda: None

    def __getattr__(self, name):
        return getattr(self.memory, name)

    def get(self, key):
        self.whole_files.append(key)
        return self.memory.get(key)

    def get_range(self, key, *, start, length):
        self.before_range()
        self.ranges.append(length)
        return self.memory.get_range(key, start=start, length=length)


@pytest.fixture
def store(monkeypatch):
    made = CountingStore()
    monkeypatch.setattr(bucket, "_get_client", lambda *_: made)
    return made


def upload(outside):
    remote = RemotePath.parse(f"s3://{uuid.uuid4().hex}/T")
    for name in files.list_relative_paths(outside.path):
        files.copy_file(outside.path / name, remote / name)
    return read_snapshot(remote)


@pytest.fixture
def table(store):
    """One file of four like columns, in eight row groups. Its first row is deleted."""
    outside = OutsideTable(*(column(name, "long") for name in "kabc"), reads=["deletionVectors"])
    options = {"row_group_size": GROUP, "compression": "none", "use_dictionary": False}
    rows = {name: np.arange(ROWS) for name in "kabc"}
    return upload(outside.add(rows, parquet=options, deletionVector=outside.vector("u", 0)))


def share_read(store, table):
    assert not [key for key in store.whole_files if key.endswith(".parquet")]
    return sum(store.ranges) / table.files[0].add["size"]


def on_duckdb(table, query, cancellation=None):
    with DuckDBEngine(cancellation) as duck:
        rows = duck.scan(table, table.fields)
        return duck.fetch_all(query.replace("rows", f"({rows}) t(k, a, b, c)"))


@pytest.fixture(scope="module")
def sail():
    from pyspark.sql.connect.session import SparkSession

    from weaver.engines.spark.embedded.sail import server_url

    session = SparkSession(server_url())
    yield session
    session.stop()


@pytest.fixture(params=["DuckDB", "Sail"])
def run(request):
    if request.param == "DuckDB":
        yield on_duckdb
        return
    from weaver.engines.spark import errors
    from weaver.engines.spark.embedded.sail_tables import read_table
    from weaver.engines.spark.embedded.shared_folders import SharedFolders

    spark, shared = request.getfixturevalue("sail"), SharedFolders()

    def on_sail(table, query):
        read_table(spark, table, shared, Cancellation()).createOrReplaceTempView("t")
        try:
            return [tuple(row) for row in spark.sql(query.replace("rows", "t")).collect()]
        except Exception as error:
            raise errors.translate_error(error) from None

    yield on_sail
    shared.close()


def test_only_the_columns_that_a_query_names_are_read_and_only_once(store, table, run):
    for _ in range(2):
        assert run(table, "select min(b), max(b + 1) from rows") == [(1, ROWS)]
        assert 0.24 < share_read(store, table) < 0.30


def test_only_the_row_groups_that_can_match_are_read(store, table, run):
    assert run(table, "select k, a, b, c from rows where k = 60000") == [(60_000,) * 4]
    assert share_read(store, table) < 0.14


def test_chosen_rows_are_read_from_their_own_row_groups(store, table):
    chosen = [0, 7, 399_999]
    with DuckDBEngine() as duck:
        rows = duck.scan_row_numbers(table, table.files, [BitMap64(chosen)], table.fields)
        assert duck.fetch_all(f"select c3, pos from ({rows}) order by 1") == list(
            zip(chosen, chosen, strict=True)
        )
    assert share_read(store, table) < 0.27


def test_ranges_are_fetched_side_by_side(store, table):
    on_duckdb(table, "select count(*) from rows")
    met = threading.Barrier(2)
    store.before_range = lambda: len(store.ranges) < 2 and met.wait(20)
    assert on_duckdb(table, "select max(a + 1) from rows") == [(ROWS,)]


def test_a_file_that_goes_during_a_query_is_named(store, table, run):
    run(table, "select max(k + 1) from rows")
    path = table.path / table.files[0].path
    store.before_range = path.unlink
    with pytest.raises(StorageError, match="removed while it was being read") as raised:
        run(table, "select max(c + 1) from rows")
    assert str(raised.value).startswith(f"{path}: ")


def test_a_query_that_is_cancelled_or_has_enough_rows_stops_reading(store, table):
    on_duckdb(table, "select count(*) from rows")
    store.before_range = lambda: time.sleep(0.02)
    assert len(on_duckdb(table, "select a from rows limit 1")) == 1
    with DuckDBEngine() as duck:
        duck.connection.execute(duck.scan(table, table.fields[2:3])).fetchone()

    cancellation = Cancellation()
    store.before_range = cancellation.cancel
    with pytest.raises(KeyboardInterrupt):
        on_duckdb(table, "select max(c + 1) from rows", cancellation)


def test_any_failure_of_a_read_keeps_its_message(store, table, run):
    def refuse():
        raise CommandError("the sign-in has expired")

    run(table, "select max(k + 1) from rows")
    store.before_range = refuse
    with pytest.raises(StorageError, match=r"^the sign-in has expired$"):
        run(table, "select max(c + 1) from rows")


@pytest.mark.parametrize("stop", [KeyboardInterrupt, Terminated])
def test_a_signal_during_a_read_stops_the_command(store, table, stop):
    def interrupt():
        raise stop

    on_duckdb(table, "select count(*) from rows")
    store.before_range = interrupt
    with pytest.raises(KeyboardInterrupt) as raised:
        on_duckdb(table, "select max(c + 1) from rows")
    assert raised.type is stop

    store.before_range = lambda: None
    assert on_duckdb(table, "select max(c + 1) from rows") == [(ROWS,)]


def test_a_new_file_of_the_same_name_and_size_is_read_afresh(store, table, run):
    query = "select max(a + 0) from rows"
    assert run(table, query) == [(ROWS - 1,)]
    (file,) = table.files
    path = table.path / file.path
    old, new = (number.to_bytes(8, "little") for number in (ROWS - 1, 2 * ROWS))
    store.memory.put(path.key, bytes(store.memory.get(path.key).bytes()).replace(old, new))
    made_again = DataFile({**file.add, "modificationTime": file.add["modificationTime"] + 1})

    assert run(replace(table, files=(made_again,)), query) == [(2 * ROWS,)]


def test_the_cache_outlasts_a_full_disk_and_the_loss_of_its_files(monkeypatch, tmp_path):
    content, cache, copy = os.urandom(100), RangeCache(), tmp_path / "copy"
    monkeypatch.setattr(range_cache, "scratch_path", lambda: copy)

    def read():
        return cache.read("file", 10, 90, lambda at, length: content[at : at + length])

    def fill_disk(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_disk)
        assert (read(), cache.stored_bytes, copy.exists()) == (content[10:90], 0, False)
    assert read() == copy.read_bytes() == content[10:90]
    copy.write_bytes(content[10:20])
    assert read() == content[10:90]
    copy.unlink()
    assert read() == content[10:90]


def test_a_table_may_be_larger_than_the_cache(table, monkeypatch):
    monkeypatch.setenv(CACHE_LIMIT_VARIABLE, "1MB")
    assert on_duckdb(table, "select max(k + a + b + c) from rows") == [(4 * (ROWS - 1),)]
    monkeypatch.setenv(CACHE_LIMIT_VARIABLE, "plenty")
    with pytest.raises(ConfigError, match="WEAVER_CACHE_LIMIT cannot be 'plenty'"):
        on_duckdb(table, "select count(*) from rows")


def test_the_cache_gives_any_range_and_keeps_to_its_limit(monkeypatch):
    monkeypatch.setenv(CACHE_LIMIT_VARIABLE, "20KB")
    content, cache = os.urandom(50_000), RangeCache()

    def read_at_random(seed):
        choose = random.Random(seed)
        for _ in range(150):
            start = choose.randrange(45_000)
            stop = start + choose.randrange(5_000)
            found = cache.read("file", start, stop, lambda at, length: content[at : at + length])
            assert found == content[start:stop]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_at_random, range(4)))
    assert 10_000 < cache.stored_bytes <= 20_000


def test_a_file_of_deletion_vectors_is_fetched_once(store):
    outside = OutsideTable(column("k", "long"), reads=["deletionVectors"])
    vector = outside.vector("u", 1)
    for key in range(5):
        outside.add({"k": [key, -1]}, deletionVector=vector)
    table = upload(outside)
    with DuckDBEngine() as duck:
        assert duck.fetch_all(f"select sum(c0) from ({duck.scan(table, table.fields)})") == [(10,)]
    assert (sum(key.endswith(".bin") for key in store.whole_files), store.ranges) == (1, [])


def write_signatures(folder):
    field = Field("signature", "binary")
    with DuckDBEngine() as duck:
        value = duck.dialect.encode_signature_sql("hash(i)", field)
        (add,) = duck.write_files(folder, [field], [value], "range(150000) _(i)", field)
    return add


def test_a_file_in_onelake_has_no_hints(store):
    add = write_signatures(RemotePath.parse("abfss://Sales@onelake.dfs.fabric.microsoft.com/T"))

    assert "weaver.signatureHints" not in add["tags"]


def test_hints_rule_out_changed_rows_and_never_an_unchanged_one(store):
    folder = RemotePath.parse(f"s3://{uuid.uuid4().hex}/T")
    add = write_signatures(folder)
    stored = pq.read_table(pa.BufferReader((folder / add["path"]).read_bytes()))
    signatures = np.frombuffer(b"".join(stored["signature"].to_pylist()), ">u8").astype(np.uint64)
    (content,) = open_data_files({folder / add["path"]: FileVersion.from_add(add)}).values()
    rows = np.arange(len(signatures))

    def find(file, compared):
        return find_possibly_equal_rows(DataFile(file), content, rows, compared).tolist()

    changed = signatures + np.uint64(256)
    changed[::1000] = signatures[::1000]
    assert find(add, changed) == rows[::1000].tolist()
    assert find({**add, "tags": {"weaver.signatureHints": "4/99"}}, changed) == rows.tolist()
