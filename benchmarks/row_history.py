"""What `History: true` adds to the load of a snapshot in which 1.2% of the rows have changed."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orders
from harness import Figure, alternate, expect, load_in_full, ratio

ROWS = int(os.environ.get("BENCH_ROWS", orders.ROWS))


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    first, changed = orders.source(data, "first", ROWS), orders.source(data, "changed", ROWS)
    kept, plain = scratch / "history", scratch / "plain"
    for saved in (kept, plain):
        orders.build(saved, first, history=saved == kept)
        load_in_full(saved)
        orders.feed(saved, changed)

    found = alternate({saved.name: partial(orders.load_copy, saved) for saved in (kept, plain)})
    for saved in (kept, plain):
        expect(orders.moved(found[saved.name].output), (ROWS // 1000, ROWS // 100, ROWS // 1000))
        orders.expect_rows(orders.copy_of(saved), f"FROM '{changed}'")
    history = orders.copy_of(kept) / f"{orders.STORED}$history"
    every_version = f"FROM '{first}' UNION FROM '{changed}'"
    expect(orders.delta_checksum(history), orders.checksum(every_version))
    yield ratio("Snapshot, 1.2% changed, with `History`, to without", *found.values(), 1.3)
