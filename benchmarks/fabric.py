"""The round trips that commands make to the stand-in for Fabric. Its speed means nothing."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fabric_estate import Estate, count_renewals, count_trips
from harness import Figure, expect
from stand_in.handle import open_fabric

OBJECTS = int(os.environ.get("BENCH_OBJECTS", "3000"))
LOADED_GROUPS = 8
"""A load costs the stand-in several times as much as a Build of the same Table."""
LOADS = {
    "Raw": ("A Lakehouse Table that has no source", None),
    "Clean": ("A Lakehouse Table that reads another", None),
    "Fact": ("A Warehouse Table that reads a Lakehouse", 4),
    "Total": ("A Warehouse Table that reads another", 4),
}


def figures(scratch: Path, data: Path) -> list[Figure]:
    counted = []
    with open_fabric() as fabric:
        estate = Estate(scratch, fabric)
        estate.grow_to(OBJECTS)
        for figure in count_commands(estate):
            print(f"  {figure.what}: {figure.value} ({figure.measured})", file=sys.stderr)
            counted.append(figure)
    return counted


def count_commands(estate: Estate) -> Iterator[Figure]:
    size = f"{OBJECTS:,} objects"
    _, traffic = estate.build()
    yield report_command(f"First Build of {size}", traffic, None)
    yield from count_loads(estate)
    estate.load(estate.groups[:LOADED_GROUPS])
    actions, traffic = estate.build()
    expect(actions, 0)
    yield report_command(f"Unchanged Build of {size}", traffic, 30)
    yield report_command(f"Health of {size}", estate.check_health(), 30)


def count_loads(estate: Estate) -> Iterator[Figure]:
    """Compare a run of one Table with a run of two like it. Each is loaded for the first time.

    That is full without `--full`, which would leave out the look for a record of an earlier load.
    """
    load = partial(estate.load, concurrency=1, full=False)
    for part, (what, limit) in LOADS.items():
        one = count_trips(load(estate.groups[2:3], [part]))
        two = count_trips(load(estate.groups[3:5], [part]))
        added = two.copy()
        added.subtract(one)
        yield Figure(f"{what}: each load", describe(added), added.total(), limit, "")
        one.subtract(added)
        yield Figure(f"{what}: the rest of its run", describe(one), one.total(), None, "")


def report_command(what: str, traffic: list[tuple[str, str]], limit: int | None) -> Figure:
    trips = count_trips(traffic)
    measured = describe(trips)
    if renewals := count_renewals(traffic):
        measured += f" (and {renewals:,} renewals)"
    return Figure(what, measured, trips.total(), limit, "")


def describe(trips: Counter[str]) -> str:
    return ", ".join(f"{service} {count:,}" for service, count in sorted(trips.items()) if count)
