"""Mirror does not slow down with rows, nor Health with history."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import many
import orders
from harness import Figure, alternate, expect, load_in_full, ratio, restore, weaver

MIRROR = ("--catalogue", "Warehouse/Dev", "--item", "Warehouse/Shop=Warehouse/ShopDev", "--yes")
COUNT = ("--command", "select count(*) from Sales.Orders", "--json")
OBJECTS, RUNS = 1_000, 1_000


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    sizes = {scratch / "large": 10_000_000, scratch / "small": 10_000}
    for project, rows in sizes.items():
        orders.build(project, orders.source(data, "first", rows))
        load_in_full(project)
    found = alternate({p.name: partial(weaver, p, "mirror", *MIRROR) for p in sizes})
    for project, rows in sizes.items():
        answer = json.loads(weaver(project, "execute", "tsql", "Warehouse/ShopDev", *COUNT).output)
        expect(answer["result_sets"][0]["rows"], [[rows]])
    yield ratio("Mirror of 10 million rows, to one of 10 thousand", *found.values(), 1.2)

    long, short = scratch / "long", scratch / "short"
    many.project(short, OBJECTS)
    weaver(short, "build")
    load_in_full(short)
    restore(short, long)
    many.repeat_history(long, RUNS)
    many.in_catalogue(short, "DELETE FROM Log")
    found = alternate({p.name: partial(weaver, p, "health", "--json") for p in (long, short)})
    for timing in found.values():
        expect(len(json.loads(timing.output)["load_activity"]), OBJECTS)
    what = "Health of 1,000 objects with a million Log rows, to none"
    yield ratio(what, *found.values(), 2)
