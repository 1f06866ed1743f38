"""Adding a column takes about as long for a large Table as for a small one."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import orders
from deltalake import DeltaTable
from harness import Figure, Timing, alternate, expect, load_in_full, ratio, restore, weaver, write

LARGE = int(os.environ.get("BENCH_ROWS", 10 * orders.ROWS))
SMALL = 5_000


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    projects = {}
    for rows in (LARGE, SMALL):
        saved = scratch / f"rows{rows}"
        orders.build(saved, orders.source(data, "first", rows))
        load_in_full(saved)
        document = saved / orders.DOCUMENT
        added = ", cast(quantity * 2 as int) as points from "
        write(document, document.read_text(encoding="utf-8").replace(" from ", added))
        projects[saved] = rows

    found = alternate({saved.name: partial(build_copy, saved) for saved in projects})
    for saved, rows in projects.items():
        expect(count_rows(orders.copy_of(saved)), (rows, rows * (rows - 1) // 2, 0))
    yield ratio(f"Adding a column to {LARGE:,} rows, to {SMALL:,}", *found.values(), 2)


def build_copy(saved: Path) -> Timing:
    restore(saved, orders.copy_of(saved))
    return weaver(orders.copy_of(saved), "build")


def count_rows(project: Path) -> tuple:
    """Count the rows, sum their keys, and count the values in the new column."""
    with duckdb.connect() as connection:
        connection.register("stored", DeltaTable(project / orders.STORED).scan())
        return connection.sql("SELECT count(*), sum(id), count(points) FROM stored").fetchall()[0]
