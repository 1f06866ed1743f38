"""A Table stays fast through many incremental loads, with no upkeep from its owner."""

import json
from collections.abc import Iterator
from contextlib import chdir
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import orders
from harness import Figure, alternate, expect, ratio, restore, weaver as command

import weaver
from weaver.storage.delta.compaction import MAX_DELETED_SHARE

LOADS = 1_000
WORST = int(LOADS * MAX_DELETED_SHARE) - 3
"""Each load replaces a thousandth of the first files' rows, so by now they are nearly due."""
READ = """
    select count(*), sum(id), sum(amount), sum(quantity), max(placed),
        max(status), max(region), max(channel), max(token)
    from Sales.Orders
"""


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    first, last = orders.source(data, "first"), orders.source(data, "increment")
    fresh = orders.loaded(scratch / "fresh", first, last, incremental=True)
    worst, aged = scratch / "worst", scratch / "aged"
    restore(fresh, worst)
    age(worst, range(WORST))
    restore(worst, aged)
    age(aged, range(WORST, LOADS))
    held = {
        fresh: f"FROM '{first}'",
        worst: orders.upserted(first, orders.drift(range(WORST))),
        aged: orders.drift(range(LOADS)),  # by now every row has been updated
    }
    for saved, query in held.items():
        orders.expect_rows(saved, query)
        orders.feed(saved, last)

    loads = alternate({saved.name: partial(orders.load_copy, saved) for saved in held})
    read = "execute", "tsql", "Warehouse/Shop", "--command", READ, "--json"
    reads = alternate({saved.name: partial(command, saved, *read) for saved in held})
    for saved, query in held.items():
        expect(orders.moved(loads[saved.name].output), (0, orders.INCREMENT, 0))
        row = json.loads(reads[saved.name].output)["result_sets"][0]["rows"][0]
        wanted = duckdb.sql(f"SELECT count(*), sum(id), sum(amount) FROM ({query})").fetchall()[0]
        expect(tuple(Decimal(str(value)) for value in row[:3]), wanted)
    for saved, when in ((aged, f"{LOADS:,} increments"), (worst, f"{WORST}, just before upkeep")):
        for what, found in (("Increment", loads), ("Full read", reads)):
            timings = found[saved.name], found[fresh.name]
            yield ratio(f"{what} after {when}, to a fresh table's", *timings, 1.5)


def age(project: Path, steps: range) -> None:
    file = project.with_name("step.parquet")
    with chdir(project):
        for step in steps:
            duckdb.sql(orders.drift(range(step, step + 1))).to_parquet(str(file))
            orders.feed(project, file)
            file.unlink()
            node = weaver.load().nodes[0]
            expect((node.method, node.result.rows_updated), ("full", orders.INCREMENT))
