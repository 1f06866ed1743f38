"""Spark SQL is loaded by its affected keys on embedded Spark, and ends as a full load leaves it."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from affected_keys import Twins, change_dimensions, change_sales, sale
from deltalake import write_deltalake
from estates import configure
from harness import CATALOGUE, Item

import weaver

TOTALS = "select customer, sum(amount) as total from {Sale} group by customer"
LATEST_SALE = "row_number() over (partition by customer order by sold desc, id)"

COMMON_SHAPES = {
    "Tagged": (
        "kind, id",
        "select 'sale' as kind, ID as id from {Sale} where amount > 5 "
        "union all select 'customer', id from {Customer}",
    ),
    "Outer": (
        "id",
        "select s.id, c.name, c.one, p.price from {Product} p, {Sale} s "
        "left join (select id, name, 1 as one from {Customer}) c on c.id = s.customer "
        "where p.code = s.product",
    ),
    "Full": (
        "code",
        "select code, price, n from {Product} full join "
        "(select product as code, count(*) as n from {Sale} group by 1) using (code)",
    ),
    "Semi": (
        "id",
        "select c.id from {Customer} c left semi join {Sale} s on s.customer = c.id "
        "where c.id not in (select id from {Sale} where amount < 4)",
    ),
    "Day": (
        "y, day",
        "select year(sold) as y, to_date(sold) as day, count(*) as n from {Sale} group by all",
    ),
    "Latest": ("id", f"select id, amount from {{Sale}} qualify {LATEST_SALE} = 1"),
    "Views": (
        "id",
        "create temporary view Named (id, name) as select id, name from {Customer}; "
        "with t as (select * from shared.TOTAL) "
        "select id, name, total from named join t on t.customer = named.id",
    ),
}
OTHER_SHAPES = {
    "Filter": ("id", "select id, amount * 2 as twice from {Sale} where amount / id < 2"),
    "Exploded": (
        "id, part",
        "select id, part from {Customer} lateral view explode(array(name, region)) as part",
    ),
    "Right": (
        "id, sale",
        "select c.id, coalesce(s.id, 0) as sale, s.amount from {Sale} s "
        "right join {Customer} c on c.id = s.customer and s.amount > 30",
    ),
    "NullSafe": (
        "id",
        "select c.id, count(r.id) as n from {Customer} c "
        "left join {Customer} r on r.referrer <=> c.referrer group by c.id",
    ),
    "MixedKey": (
        "pair",
        "select concat(c.id, '-', s.id) as pair, c.name, s.amount "
        "from {Customer} c join {Sale} s on s.customer = c.id",
    ),
    "Anti": ("id", "select c.id from {Customer} c left anti join {Sale} s on s.customer = c.id"),
    "Exists": (
        "id",
        "select id from {Customer} c where exists (select * from {Sale} where customer = c.id)",
    ),
    "In": ("code", "select code from {Product} where code in (select product from {Sale})"),
    "Scalar": (
        "id",
        "select id, (select count(*) from {Sale} s where s.customer = c.id) as n from {Customer} c",
    ),
    "Lateral": (
        "id",
        "select c.id, s.n from {Customer} c, "
        "lateral (select count(*) as n from {Sale} where customer = c.id) s",
    ),
    "Having": ("customer", f"select * from ({TOTALS} having count(*) > 2) where customer > 0"),
    "Month": (
        "month",
        "select date_trunc('month', sold) as month, count(*) as n from {Sale} group by 1",
    ),
    "Upper": ("p", "select upper(trim(product)) as p, count(*) as n from {Sale} group by 1"),
    "Pivot": (
        "customer",
        "select * from (select customer, product, amount from {Sale} where customer > 0) "
        "pivot (sum(amount) for product in ('p7' as a, 'p33' as b))",
    ),
    "Sets": (
        "customer, p",
        "select customer, coalesce(product, 'all') as p, count(*) as n from {Sale} "
        "where customer > 0 group by customer, rollup(product)",
    ),
    "Collected": (  # A set is sorted, so some of the sales of a product can be loaded alone.
        "id",
        "select id, buyers from {Sale} join (select product, collect_set(customer) as buyers "
        "from {Sale} group by 1) using (product)",
    ),
    "Distinct": ("product", "select distinct product from {Sale}"),
    "Union": ("code", "select code from {Product} union select product from {Sale}"),
    "Except": ("id", "select id from {Sale} except select referrer from {Customer}"),
    "Share": ("id", "select id, sum(amount) over (partition by product) as total from {Sale}"),
    "Numbered": (  # It has no ties, so some of a partition's keys can be loaded alone.
        "id",
        "select s.id, c.n from {Sale} s join (select id, row_number() over "
        "(partition by referrer order by id) as n from {Customer}) c on c.id = s.customer",
    ),
    "Redefined": (
        "id",
        "create temp view v as select id, referrer from {Customer}; "
        "cache table w as select id, customer from {Sale}; drop view v; "
        "create temp view v as select id as customer, name from {Customer}; "
        "select id, name from w natural join v",
    ),
    "Files": (
        "id",
        "create temp view rates using csv options (path 'rates.csv', header 'true'); "
        "select s.id, r.rate, w.value from {Sale} s join rates r on r.code = s.product "
        "cross join text.`word.txt` w",
    ),
}
OBSTACLES = {
    "Limit": ("select id from {Sale} order by amount desc limit 5", "LIMIT or OFFSET reads"),
    "Rank": ("select id, rank() over (order by amount) as n from {Sale}", "RANK reads a changed"),
    "Unequal": (
        "select c.id, count(*) as n from {Customer} c join {Sale} s on s.id < c.id group by 1",
        "joined by no equality",
    ),
    "Hashed": ("select md5(product) as id from {Sale} group by 1", "no column of its key"),
    "Null": (
        "select id from {Customer} where id not in (select customer from {Sale})",
        "gained or lost a NULL",
    ),
    "Greek": ("select distinct lower(product) as id from {Sale}", "lower() met a letter"),
    "Tie": (
        "select s.id, c.n from {Sale} s join (select id, row_number() over "
        "(partition by region order by referrer > 0) as n from {Customer}) c on c.id = s.customer",
        "ROW_NUMBER may choose among rows that tie",
    ),
    "First": (
        "select id, one from {Sale} join "
        "(select product, first(customer) as one from {Sale} group by 1) using (product)",
        "takes its group's rows in any order",
    ),
    "Unmatched": (  # Any sale can lose its customer, through a filter that is not followed.
        "select coalesce(c.name, 'none') as id, count(*) as n from {Sale} s left join "
        "(select * from {Customer} where md5(name) <> '') c on c.id = s.customer group by 1",
        "depend on every row",
    ),
    "Zone": ("set time zone '+05:00'; select id, to_date(sold) as day from {Sale}", "SET TIME"),
}


def check_shapes(lakehouse, shapes, rounds):
    twins = Twins(lakehouse)
    lakehouse.sql("Shared.Total", twins.expand(TOTALS), "View")
    for name, (key, query) in shapes.items():
        twins.declare(name, key, query, dependencies=["Shared.Total"])
    twins.start()
    moved = set()
    for changes in rounds:
        for change in changes:
            change(twins)
        nodes = twins.load(concurrency=4)  # No load may see the rows that stand in for another's.
        assert {name: node.reason for name, node in nodes.items() if node.reason} == {}
        for name, node in nodes.items():
            result = node.result
            if result.rows_inserted or result.rows_updated or result.rows_deleted:
                moved.add(name)
    assert moved == set(shapes)


def test_each_common_shape_is_loaded_by_its_affected_keys(lakehouse):
    check_shapes(lakehouse, COMMON_SHAPES, [[change_sales, change_dimensions]])


@pytest.mark.soak
@pytest.mark.parametrize("is_ansi", [True, False])
def test_every_shape_is_loaded_by_its_affected_keys(lakehouse, project, is_ansi):
    settings = {"catalogue": CATALOGUE, "targets": {str(lakehouse): "Main"}, "spark_ansi": is_ansi}
    configure(project, "workspace-config.yml", mirror=None, **settings)
    project.write("rates.csv", "code,rate\np7,1\np33,2\n")
    project.write("word.txt", "hello\n")
    check_shapes(lakehouse, COMMON_SHAPES | OTHER_SHAPES, [[change_sales], [change_dimensions]])


@pytest.mark.parametrize(
    "names",
    [["Tie", "Greek"], pytest.param(list(OBSTACLES), marks=pytest.mark.soak)],
    ids=["some", "all"],
)
def test_a_full_load_says_what_could_not_be_followed(lakehouse, names):
    twins = Twins(lakehouse)
    for name in names:
        query, _ = OBSTACLES[name]
        lakehouse.sql(f"Own.{name}", twins.expand(query), primary_key="id")
    lakehouse.project.build()
    weaver.load()

    twins.append("Sale", sale(200, product="ΟΔΟΣ"))
    twins.update("Sale", "id = 8", customer="null")
    reasons = {node.logical_id.rpartition(".")[2]: node.reason for node in weaver.load().nodes}

    for name in names:
        _, cause = OBSTACLES[name]
        assert cause in str(reasons[name]), name
    assert ("οδος",) in lakehouse.rows("Own.Greek", "id")


@pytest.mark.soak
def test_keys_are_equal_as_spark_and_the_table_find_them(lakehouse):
    twins = Twins(lakehouse)
    sizes = [float("nan"), 0.0, *map(float, range(1, 20))]

    def append(*readings):
        columns = dict(zip(("size", "code", "n"), zip(*readings, strict=True), strict=True))
        columns["detail"] = [{"Parts": [n], "raw": b"\xff"} for n in columns["n"]]
        write_deltalake(twins.path("Reading"), pa.table(columns), mode="append")

    append(*((size, f"c{n}", n) for n, size in enumerate(sizes)))
    readings = "Outside.Feed.Reading"
    twins.declare("Size", "size", f"select size, count(*) as n from {readings} group by size")
    pairs = f"{readings} a join {readings} b on a.size = b.size"
    twins.declare("Pair", "a, b", f"select a.n as a, b.n as b, b.detail from {pairs}")
    totals = f"select code, count(*) as n from {readings} group by code"
    twins.declare("Text", "code", totals)
    twins.declare("Padded", "code", totals, schema={"code": "char(5)", "n": "bigint"})
    narrowed = f"select n, max(code) as code from {readings} group by n"
    twins.declare("Narrow", "n", narrowed, schema={"n": "smallint", "code": "string"})
    twins.start()

    append((-float("nan"), "c1 ", 30), (-0.0, "C2", 31))
    nodes = twins.load()

    assert {node.reason for node in nodes.values()} == {None}
    assert nodes["Size"].result.rows_updated == 2
    assert nodes["Pair"].result.rows_inserted == 6
    assert nodes["Text"].result.rows_inserted == 2
    assert nodes["Padded"].result.rows_rejected == 1


def test_the_rows_that_stand_in_for_a_table_keep_their_values(lakehouse):
    twins = Twins(lakehouse)
    time = datetime.fromisoformat("1500-01-02 03:04:05.000006")

    def append(ids, sizes):
        count = len(ids)
        columns = {
            "id": pa.array(ids, pa.int8()),
            "size": pa.array(sizes, pa.float64()),
            "wide": pa.array([Decimal("1e27")] * count, pa.decimal128(38, 10)),
            "local": pa.array([time] * count, pa.timestamp("us")),
            "tags": pa.array(
                [[("a", [None])]] * count, pa.map_(pa.string(), pa.list_(pa.date32()))
            ),
            "pair": [{"A b": b"\xff"} if id % 2 else None for id in ids],
        }
        write_deltalake(twins.path("Reading"), pa.table(columns), mode="append")

    append(range(20), [1.0] * 20)
    twins.declare("Copy", "id", "select *, string(size) as shown from Outside.Feed.Reading")
    twins.start()

    append([20, 21], [0.0, -0.0])

    assert twins.load()["Copy"].method == "affected_keys"
    assert {("0.0",), ("-0.0",)} < set(lakehouse.rows("Own.Copy", "shown"))


def test_tsql_reads_a_lakehouses_view_whose_tables_have_not_changed(warehouse, project):
    twins = Twins(warehouse)
    lakehouse = Item(project, "Lakehouse", "Lake")
    lakehouse.sql("Shared.Named", twins.expand("select id, name from {Customer}"), "View")
    project.build()
    query = "select s.id, c.name from {Sale} s join Lake.Shared.Named c on c.id = s.customer"
    twins.declare("Sale", "id", query)
    twins.start()

    change_sales(twins)
    assert twins.load()["Sale"].method == "affected_keys"
    change_dimensions(twins)
    assert "is read through" in twins.load()["Sale"].reason
