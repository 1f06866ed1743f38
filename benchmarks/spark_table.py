"""A Python Table on embedded Spark, against the same Spark's own MERGE."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orders
from harness import (
    Figure,
    Timing,
    alternate,
    expect,
    load_in_full,
    restore,
    speed_up,
    timed,
    weaver,
    write,
)

MERGE = sys.executable, Path(__file__).with_name("sail_merge.py")
STORED = ".weaver/Local/Shop.Lakehouse/Tables/Sales/Orders"
DOCUMENT = '''"""
Table ID: Sales.Orders
Description: Orders.
Lineage: Generated.
Primary key: id
Schema:
  id: bigint
  amount: decimal(12,2)
  quantity: int
  placed: timestamp
  status: string
  region: string
  channel: string
  token: string
"""

from pathlib import Path

from weaver import Table


class Sales__Orders(Table):
    def read(self):
        return self.spark.read.parquet(str(Path("../orders.parquet").resolve()))
'''


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    source, saved, table = scratch / "orders.parquet", scratch / "ours", scratch / "sail"
    os.link(orders.source(data, "first"), source)
    write(saved / "Lakehouse/Shop/Tables/Sales__Orders.py", DOCUMENT)
    weaver(saved, "build")
    load_in_full(saved)
    timed(scratch, *MERGE, "first", source, table)
    source.unlink()
    os.link(orders.source(data, "changed"), source)

    def merge() -> Timing:
        restore(table, orders.copy_of(table))
        return timed(scratch, *MERGE, "snapshot", source, orders.copy_of(table))

    found = alternate({"ours": partial(orders.load_copy, saved), "sail": merge})
    for stored in (orders.copy_of(saved) / STORED, orders.copy_of(table)):
        expect(orders.delta_checksum(stored), orders.checksum(f"FROM '{source}'"))
    yield speed_up("Sail's MERGE of a snapshot, to a Python Table's load", *found.values(), 3)
