"""The table that the benchmarks load: its source files, and a project that loads them."""

import json
import os
import shutil
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction, create_table_with_add_actions
from harness import Timing, expect, load_in_full, restore, weaver, write

ROWS = 5_000_000
INCREMENT = 5_000
COLUMNS = "id, amount, quantity, placed, status, region, channel, token"
DOCUMENT = "Warehouse/Shop/Sales.Orders.sql"
STORED = ".weaver/Local/Shop.Warehouse/Tables/Sales/Orders"

_ROW = """
    i AS id,
    (hash(i, 1) % 1000000 / 100 + changed)::DECIMAL(12, 2) AS amount,
    (hash(i, 2) % 50)::INTEGER AS quantity,
    make_timestamptz(1700000000000000 + i * 1000000) AS placed,
    ['new', 'paid', 'sent', 'done'][(hash(i, 3) % 4 + 1)::INTEGER] AS status,
    'region-' || hash(i, 4) % 20 AS region,
    ['web', 'shop', 'phone'][(hash(i, 5) % 3 + 1)::INTEGER] AS channel,
    md5(i::VARCHAR) AS token
"""


def source(folder: Path, kind: str, rows: int = ROWS) -> Path:
    """`first`; `changed` (1% updated, 0.1% new, 0.1% gone); a scattered `increment`; or as many
    rows of `first`, the `same`."""
    ids = {
        "first": f"SELECT i, 0 AS changed FROM range({rows}) _(i)",
        "changed": f"SELECT i, (i % 100 = 7)::INTEGER AS changed "
        f"FROM range({rows + rows // 1000}) _(i) WHERE i % 1000 <> 3 OR i >= {rows}",
        "increment": f"SELECT i, 2 AS changed FROM range(5, {rows}, {rows // INCREMENT}) _(i)",
        "same": f"SELECT i, 0 AS changed FROM range({INCREMENT}) _(i)",
    }
    path = folder / f"{kind}-{rows}.parquet"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        duckdb.sql(f"SELECT {_ROW} FROM ({ids[kind]})").to_parquet(str(path))
    return path


def drift(steps: range) -> str:
    """A query for a series of increments. Each updates rows that no earlier one has."""
    stride = ROWS // INCREMENT
    offsets = f"SELECT step * 7 % {stride} AS start FROM range({steps.start}, {steps.stop}) _(step)"
    ids = f"SELECT start + n AS i, 1 AS changed FROM ({offsets}), range(0, {ROWS}, {stride}) _(n)"
    return f"SELECT {_ROW} FROM ({ids})"


def upserted(first: Path, then: str) -> str:
    """What a table holds if the query `then` is merged into `first`, with no deletes."""
    return f"FROM ({then}) UNION ALL FROM '{first}' old ANTI JOIN ({then}) new USING (id)"


def feed(project: Path, file: Path) -> None:
    """Present a Parquet file as the outside table that the project reads.

    The table is a new one each time, so the next load has no earlier version to go by, and is full.
    """
    table = project / ".weaver/Local/Outside.Lakehouse/Tables/Feed/Orders"
    shutil.rmtree(table, ignore_errors=True)
    table.mkdir(parents=True)
    os.link(file, table / "orders.parquet")
    statistics = json.dumps({"numRecords": pq.read_metadata(file).num_rows})
    add = AddAction("orders.parquet", file.stat().st_size, {}, 0, True, statistics)
    create_table_with_add_actions(str(table), Schema.from_arrow(pq.read_schema(file)), [add])


def declare(project: Path, *, incremental: bool = False, history: bool = False) -> None:
    write(
        project / DOCUMENT,
        f"""/*
Table ID: Sales.Orders
Description: Orders.
Lineage: Generated.
Primary key: id
Incremental: {incremental}
History: {history}
*/
select {COLUMNS} from Outside.Feed.Orders;
""",
    )


def build(project: Path, first: Path, *, incremental: bool = False, history: bool = False) -> None:
    declare(project, incremental=incremental, history=history)
    feed(project, first)
    weaver(project, "build")


def moved(output: str) -> tuple[int, int, int]:
    rows = json.loads(output)["nodes"][0]["rows"]
    return rows["rows_inserted"], rows["rows_updated"], rows["rows_deleted"]


def checksum(query: str, connection: duckdb.DuckDBPyConnection | None = None) -> tuple:
    """Of every value of every row."""
    values = COLUMNS.replace("placed", "epoch_us(placed)")
    row = f"md5_number_lower(concat_ws('|', {values}))"
    return (connection or duckdb).sql(f"SELECT count(*), sum({row}) FROM ({query})").fetchall()[0]


def delta_checksum(table: Path) -> tuple:
    """Read by `deltalake`, so that Weaver is not the judge of its own files."""
    with duckdb.connect() as connection:
        connection.register("stored", DeltaTable(table).scan())
        return checksum("FROM stored", connection)


def expect_rows(project: Path, query: str) -> None:
    """The Table must hold what a DuckDB query gives."""
    expect(delta_checksum(project / STORED), checksum(query))


def loaded(project: Path, first: Path, then: Path, *, incremental: bool = False) -> Path:
    """A project that has loaded one source, and is about to load another."""
    build(project, first, incremental=incremental)
    load_in_full(project)
    feed(project, then)
    return project


def load_copy(saved: Path) -> Timing:
    """Load in full a fresh copy of a project, which stays at `copy_of(saved)`."""
    restore(saved, copy_of(saved))
    return load_in_full(copy_of(saved))


def copy_of(saved: Path) -> Path:
    return saved.with_name(f"{saved.name}-copy")
