"""Counts and sums follow from the rows that changed, and only where that is exact."""

import random

import pytest
from affected_keys import Twins, sale
from harness import delta_rows

BIG = 1_500_000_000


def by_parity(totals, rest=""):
    """Two groups, so that any change affects too many for them to be computed again."""
    return f"select id % 2 as odd, {totals} from {{Sale}} group by id % 2 {rest}"


def change_both_groups(twins):
    twins.append("Sale", sale(200), sale(201, amount="-7.25"))
    twins.update("Sale", "id = 7", amount="null")
    twins.update("Sale", "id = 8", id="203")
    twins.delete("Sale", "id in (11, 12)")


def test_only_exact_totals_are_adjusted(warehouse):
    twins = Twins(warehouse)
    total = "count(*) as n, sum(amount) as total"
    exact = {
        "Sum": by_parity(f"{total}, count(amount) as priced, sum(customer) as ids"),
        "Cast": by_parity("cast(count(*) as bigint) as n, cast(sum(id) as decimal(9, 0)) as ids"),
        "One": by_parity("count(1) as n"),
        "Union": "with s as (select id from {Sale} where id > 9 union all select referrer "
        "from {Customer} where id > 1) select id % 2 as odd, count(*) as n from s group by id % 2",
    }
    others = {
        "Rounded": by_parity("count(*) as n, cast(sum(amount) as decimal(9, 0)) as total"),
        "Float": by_parity("count(*) as n, sum(cast(amount as float)) as total"),
        "Distinct": by_parity("count(*) as n, sum(distinct customer) as ids"),
        "Average": by_parity("count(*) as n, avg(amount) as mean"),
        "Uncounted": by_parity("count(amount) as n"),
        "Null": by_parity("count(cast(null as int)) as n"),
        "Having": by_parity(total, "having count(*) > 1"),
        "Compared": by_parity(total),
    }
    for name, query in {**exact, **others}.items():
        header = {"comparison_columns": "n"} if name == "Compared" else {}
        twins.declare(name, "odd", query, **header)
    twins.start()

    change_both_groups(twins)
    nodes = twins.load()

    assert {name for name, node in nodes.items() if node.method == "affected_keys"} == set(exact)


def test_groups_come_and_go_and_their_sums_become_null_or_overflow(warehouse):
    twins = Twins(warehouse)
    totals = "count(*) as n, sum(amount) as total, sum(id) as ids"
    twins.declare("Total", "customer", f"select customer, {totals} from {{Sale}} group by customer")
    twins.start()

    def load():
        node = twins.load()["Total"]
        rows = delta_rows(warehouse.stored("Own.Total"), "customer", "n", "total")
        return node, {customer: (count, total) for customer, count, total in rows}

    twins.delete("Sale", "customer = 3")
    twins.append("Sale", sale(200, customer=77, amount=5), sale(BIG, customer=77, amount=-5))
    node, totals = load()
    assert (node.method, totals.get(3), totals[77]) == ("affected_keys", None, (2, 0))

    twins.update("Sale", "customer = 77", amount="null")
    node, totals = load()
    assert (node.method, totals[77]) == ("affected_keys", (2, None))

    twins.update("Sale", "id = 9", customer="null")
    node, _ = load()
    assert (node.method, node.result.rows_rejected) == ("affected_keys", 1)

    twins.delete("Sale", "id = 9")
    load()
    twins.append("Sale", sale(BIG + 1, customer=77))
    node, totals = load()
    assert (node.status, totals[77]) == ("failed", (2, None))


def test_a_total_that_cannot_be_null_may_stay_at_zero(warehouse):
    twins = Twins(warehouse)
    rare = "sum(case when id < 0 then 1 else 0 end) as a, count(case when id < 0 then 1 end) as b"
    twins.declare("Rare", "odd", by_parity(f"count(*) as n, {rare}"))
    twins.start()

    twins.delete("Sale", "id in (11, 12)")

    assert twins.load()["Rare"].method == "affected_keys"


def declare_random_totals(twins):
    def by_customer(totals, rows="{Sale}"):
        return f"select customer, count(*) as n, {totals} from {rows} group by customer"

    both = (
        "(select customer, amount from {Sale} union all select id % 4, -amount from {Sale} "
        "where product <> 'p3 ' union all select referrer, 1 from {Customer} where id > 1) as s"
    )
    plain = by_customer("sum(amount) as total, count(amount) as priced")
    narrow = {"customer": "smallint", "n": "smallint", "total": "decimal(5,2)", "priced": "int"}
    twins.declare("Plain", "customer", plain)
    twins.declare("Both", "customer", by_customer("sum(amount) as total", both))
    twins.declare("Required", "customer", plain, not_null=["total"])
    twins.declare("Narrow", "customer", plain, schema=narrow)
    twins.declare("Whole", "customer", plain, schema={**narrow, "total": "int"})
    twins.declare("Filled", "customer", by_customer("sum(isnull(amount, 0)) as total"))


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(3))
def test_random_changes_give_the_totals_of_a_full_load(warehouse, seed):
    choose = random.Random(seed)
    twins = Twins(warehouse)
    declare_random_totals(twins)
    twins.start()
    methods = []
    for step in range(12):
        for _ in range(choose.randint(1, 3)):
            customer = choose.choice([1, 2, 77, 78])
            amount = choose.choice(["0", "0.5", "-0.5", "0.5", "600"])
            where = f"customer = {customer} and id % {choose.choice([1, 2, 3])} = 0"
            match choose.randrange(6):
                case 0 | 1:
                    twins.append("Sale", sale(200 + step, customer, amount=amount))
                case 2:
                    twins.delete("Sale", where)
                case 3:
                    twins.update("Sale", where, amount=choose.choice(["null", amount]))
                case 4:
                    twins.update("Sale", where, customer=str(choose.choice([2, 77])))
                case 5:
                    twins.update("Customer", f"id = {step + 2}", referrer=str(customer))
        methods.append(twins.load()["Filled"].method)

    assert "affected_keys" in methods
