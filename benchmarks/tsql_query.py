"""What T-SQL's meaning costs: a translated query against one written for DuckDB."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import orders
from harness import Figure, Timing, alternate, expect, load_in_full, ratio, weaver as command

import weaver

REGIONS = """
    select concat('region-', n) as region, concat('zone-', n % 4) as zone
    into dbo.Region
    from (values {}) t(n)
""".format(", ".join(f"({n})" for n in range(20)))
QUERY = """
    select r.zone, o.status, count(*) as orders, sum(o.amount * o.quantity) as revenue
    from {orders} o
    join {regions} r on r.region = o.region
    where o.placed >= '2023-11-20' and o.channel <> 'phone'
    group by r.zone, o.status
    order by r.zone, o.status
"""


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    """Timed inside one process, so that start-up does not flatter the ratio."""
    orders.build(scratch, orders.source(data, "first"))
    load_in_full(scratch)
    command(scratch, "execute", "tsql", "Warehouse/Shop", "--command", REGIONS)
    session = weaver.session(workspace=weaver.Workspace("Local", storage=scratch / ".weaver"))
    stored = scratch / orders.STORED
    files = {
        "orders": f"'{stored}/*.parquet'",
        "regions": f"'{stored.parents[1]}/dbo/Region/*.parquet'",
    }
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")

    def ours() -> list:
        sql = QUERY.format(orders="Sales.Orders", regions="dbo.Region")
        return weaver.execute("tsql", "Warehouse/Shop", sql, session=session).result_sets[0]["rows"]

    def by_hand() -> list:
        return connection.sql(QUERY.format(**files)).fetchall()

    def timer(query: Callable[[], list]) -> Callable[[], Timing]:
        def run() -> Timing:
            began, rows = time.perf_counter(), query()
            return Timing(
                time.perf_counter() - began, 0, str([list(map(str, row)) for row in rows])
            )

        return run

    found = alternate({"ours": timer(ours), "by hand": timer(by_hand)})
    expect(found["ours"].output, found["by hand"].output)
    yield ratio(
        "T-SQL join and aggregate of 5 million rows, to DuckDB's own SQL", *found.values(), 1.5
    )
