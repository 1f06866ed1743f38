"""A keyed load on Apache Spark: the client's memory at two sizes, and Delta's MERGE beside it.

It needs the servers of tests/services, so it is run by `make bench-cluster` and not `make bench`.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Figure, Timing, expect, load_in_full, restore, speed_up, weaver, write
from pyspark.sql.connect.session import SparkSession
from services import install, servers

SMALL, LARGE = 200_000, 20_000_000
STORED = ".weaver/Local/Shop.Lakehouse/Tables/Sales/Orders"
COLUMNS = "id", "amount", "placed", "status", "token"
QUERY = """
select id,
    cast((id % 9973 + if(id % 100 < {turn}, 1, 0)) / 100 as decimal(12,2)) as amount,
    timestamp_seconds(1700000000 + id) as placed,
    concat('status ', id % 7) as status,
    hex(xxhash64(id)) as token
from range(0, {rows}, 1, 8)
"""
DOCUMENT = '''"""
Table ID: Sales.Orders
Description: Orders. Each turn changes another hundredth of them.
Lineage: Generated.
Primary key: id
Schema:
  id: bigint
  amount: decimal(12,2)
  placed: timestamp
  status: string
  token: string
"""

from pathlib import Path

from weaver import Table


class Sales__Orders(Table):
    def read(self):
        return self.spark.sql(Path("query.sql").read_text())
'''
MERGE = """
merge into delta.`{table}` t using ({query}) s on t.id = s.id
when matched and not (t.amount <=> s.amount and t.placed <=> s.placed and t.status <=> s.status
    and t.token <=> s.token)
    then update set amount = s.amount, placed = s.placed, status = s.status, token = s.token
when not matched by source then delete
"""
TURNS = ("First load", "Snapshot, 1% changed", "The next, over deletion vectors")


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    install.missing()
    with servers.started() as services:
        os.environ["WEAVER_SPARK"] = services.spark_url
        spark = SparkSession(services.spark_url)
        small, large = (_loads(spark, scratch / str(rows), rows) for rows in (SMALL, LARGE))
        for what, few, many in zip(TURNS, small, large, strict=True):
            measured = " against ".join(f"{t.megabytes:.0f} MB ({t})" for t in (many, few))
            yield Figure(f"{what}: client memory", measured, many.megabytes / few.megabytes, 1.02)

        table, query = scratch / str(LARGE) / "merged", QUERY.format(rows=LARGE, turn=2)
        began = time.perf_counter()
        spark.sql(MERGE.format(table=table, query=query)).collect()
        merge = Timing(time.perf_counter() - began, 0)
        expect(_checksum(spark, f"delta.`{table}`"), _checksum(spark, f"({query})"))
        yield speed_up("Delta's MERGE of that last snapshot, to the load", large[2], merge, 1)
        del os.environ["WEAVER_SPARK"]


def _loads(spark: SparkSession, folder: Path, rows: int) -> list[Timing]:
    """The table as it was before the last is left in `merged`."""
    write(folder / "Lakehouse/Shop/Tables/Sales__Orders.py", DOCUMENT)
    weaver(folder, "build")
    timings = []
    for turn in range(len(TURNS)):
        write(folder / "query.sql", query := QUERY.format(rows=rows, turn=turn))
        restore(folder / STORED, folder / "merged")
        timings.append(load_in_full(folder))
    expect(_checksum(spark, f"delta.`{folder / STORED}`"), _checksum(spark, f"({query})"))
    return timings


def _checksum(spark: SparkSession, relation: str) -> tuple[int, int]:
    sql = f"select count(*), bit_xor(xxhash64({', '.join(COLUMNS)})) from {relation}"
    return tuple(spark.sql(sql).first())
