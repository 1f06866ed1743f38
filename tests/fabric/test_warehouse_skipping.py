"""A Warehouse's Table is skipped as a local one is, and no change by another client escapes it."""

import pytest
from estates import short

import weaver
from weaver.errors import LoadError
from weaver.platforms.fabric.load_script import skipping

MAIN = "Warehouse/Main"
CONFIG = """
workspace: Local
catalogue: Warehouse/Catalogue
targets: {Warehouse/Main: Main}
variables: {least: 0}
"""
FEED = "create table dbo.Feed (k int, v varchar(9), w varchar(9), unread int)"
ROWS = "insert dbo.Feed values (1, 'a', 'b', 0), (2, 'c', null, 0)"
CHANGED = f"the rows of {MAIN}/dbo.Feed have changed"
EDITED = "something else has changed the Table since its last load"


def load(name="A", **options):
    (node,) = (n for n in weaver.load(names=f"S.{name}", **options).nodes if not n.is_barrier)
    return node


def explain(name="A", **options):
    node = load(name, **options)
    return node.reason or node.method


def load_from_sql(warehouse, arguments=""):
    warehouse.query(f"exec _.Load 'S.A'{arguments}")
    run = weaver.history("S.A").runs[0]
    return run.reason or run.method


@pytest.fixture
def fed(fabric, warehouse):
    fabric.add_item(MAIN)
    fabric.sql(MAIN, f"{FEED}; {ROWS}")
    return warehouse


def test_a_table_is_skipped_until_a_statement_changes_it_or_its_source(fabric, fed):
    fed.sql("S.A", "select k, v, w from dbo.Feed", primary_key="k")
    fed.project.build()
    first = load()

    fabric.sql(MAIN, "update dbo.Feed set unread = 1")
    skipped = load()
    assert (skipped.status, skipped.method, skipped.reason) == ("succeeded", "unchanged", None)
    assert skipped.result.rows_read == 0 and not skipped.messages
    assert skipped.result.bookmark_datetime > first.result.bookmark_datetime

    fabric.sql(MAIN, "update dbo.Feed set v = w, w = v where k = 1")
    assert explain() == CHANGED
    fabric.sql(MAIN, "update S.A set v = 'z' where k = 2")
    assert explain() == EDITED
    assert fed.rows("S.A", "k", "v", "w") == [(1, "b", "a"), (2, "c", None)]
    assert load_from_sql(fed) == "unchanged"


@pytest.mark.soak
def test_no_edit_of_a_source_is_too_small_to_be_seen(fabric, fed):
    columns = (
        "f float, r real, b varbinary(4), t datetime2(6), d date, h time(6), n decimal(19, 4), "
        "g uniqueidentifier, y bit, c char(2), [l ]]'] varchar(max)"
    )
    fabric.sql(MAIN, f"create table dbo.Wide (v varchar(9), w varchar(9), {columns})")
    fabric.sql(MAIN, "insert dbo.Wide (v, w, f, b, t) values ('a', 'b', 0.1e0, 0x01, '2026-01-01')")
    fed.sql("S.A", "select count(*) as n from (select distinct * from dbo.Wide) as kinds")
    fed.project.build()
    load()
    long_text = "replicate(cast('x' as varchar(max)), 9000)"
    settings = (
        *("v = 'a '", "v = 'A '", "v = 'A', w = ' b'", "w = ''", "w = null", "b = 0x0100"),
        *("f = 0.10000000000000002e0", "t = '2026-01-01 00:00:00.000001'"),
        *(f"[l ]]'] = {long_text} + 'a'", f"[l ]]'] = {long_text} + 'b'"),
    )
    statements = [f"update dbo.Wide set {setting}" for setting in settings]
    statements += [
        "insert dbo.Wide (v) values ('p'), ('p')",
        "update dbo.Wide set v = 'q' where v = 'p'",
    ]
    for statement in statements:
        fabric.sql(MAIN, statement)
        assert explain() == f"the rows of {MAIN}/dbo.Wide have changed", statement
    assert explain() == "unchanged"


@pytest.mark.soak
def test_methods_reasons_and_counts_are_the_local_ones(fabric, warehouse, monkeypatch):
    def run():
        seen = []

        def note(**options):
            try:
                node = load(**{"variables": {"least": 0}, **options})
            except LoadError as error:
                (node,) = error.report.nodes
            counts = node.result.rows_read, node.result.rows_inserted, node.result.rows_deleted
            gates = [verdict.status for verdict in node.gates]
            seen.append((node.status, node.method, node.reason, counts, node.variables, gates))

        warehouse.query(f"{FEED}; {ROWS}; create table dbo.Banned (k int)")
        view = "with Feed as (select k, v from dbo.Feed) select k, v from Feed"
        warehouse.sql("S.V", view, "View")
        warehouse.sql("S.A", "select k, v from S.V where k > @least", dependencies=["S.V"])
        gate = "select a.k from S.A as a join dbo.Banned as b on b.k = a.k"
        warehouse.sql("S.Allowed", gate, "Assumption", gates="S.A", dependencies=["S.A"])
        warehouse.project.build(variables={"least": 0})
        for options in ({}, {}, {"preview": True}, {"full": True}, {"reload": True}, {}):
            note(**options)
        note(variables={"least": 1})
        note()
        seen.append([load_from_sql(warehouse), load_from_sql(warehouse, ", @full = 1")])
        warehouse.query("insert dbo.Banned values (1)")
        note()
        warehouse.query("update dbo.Banned set k = 9")
        note(full=True)
        note()
        return seen

    fabric.add_item(MAIN)
    warehouse.project.write("workspace-config.yml", CONFIG)
    monkeypatch.setenv("WEAVER_PLATFORM", "local")
    locally = run()
    monkeypatch.setenv("WEAVER_PLATFORM", "fabric")
    # Where rows have changed, a local load says why it did not go by the affected keys.
    status, method, reason, *rest = locally[-3]
    assert "no primary key" in reason
    locally[-3] = (status, method, f"the rows of {MAIN}/dbo.Banned have changed", *rest)
    for on_fabric, local in zip(run(), locally, strict=True):
        assert on_fabric == local, (on_fabric, local)
    assert [each[1] for each in locally].count("unchanged") == 4


@pytest.mark.soak
def test_code_that_another_client_alters_is_traced_again(fabric, fed):
    def alter(text):
        fabric.sql(MAIN, f"create or alter {text}")

    fabric.sql(MAIN, "create table dbo.Other (k int); insert dbo.Other values (7)")
    alter("function dbo.Scale (@k int) returns int as begin return @k * 2 end")
    alter("view dbo.Keys as select k from dbo.Feed")
    fed.sql("S.A", "select dbo.Scale(k) as k from dbo.Keys", schema={"k": "int"})
    fed.project.build()
    assert "no earlier load" in load_from_sql(fed)
    assert load_from_sql(fed) == "unchanged"

    alter("function dbo.Scale (@k int) returns int as begin return @k * 3 end")
    assert explain() == "the code of dbo.Scale has changed"
    alter("view dbo.Keys as select k from dbo.Other")
    assert "dbo.Keys is not as it was last traced" in load_from_sql(fed)
    fabric.sql(MAIN, "update dbo.Other set k = 8")
    assert "weaver load" in load_from_sql(fed)
    assert fed.rows("S.A", "k") == [(24,)]
    assert load().method == "full"
    assert load_from_sql(fed) == "unchanged"

    alter("view dbo.Keys as select year(getdate()) as k")
    assert "reads the clock" in explain()
    assert "reads the clock" in load_from_sql(fed)


@pytest.mark.soak
def test_many_rows_are_not_compared_until_they_are_few_again(fabric, fed, monkeypatch):
    fabric.add_item("Warehouse/Far")
    fabric.sql("Warehouse/Far", "create table dbo.More (k int); insert dbo.More values (3)")
    fed.sql("S.A", "select k from dbo.Feed union select k from Far.dbo.More", primary_key="k")
    monkeypatch.setattr(skipping, "MOST_COMPARED_ROWS", 6)
    fed.project.build()
    load()
    assert explain() == "unchanged"

    fabric.sql("Warehouse/Far", "insert dbo.More values (4)")
    assert "too many rows to compare" in explain()
    assert "too many rows to compare" in load_from_sql(fed)
    assert fed.rows("S.A", "k") == [(1,), (2,), (3,), (4,)]

    # These are the rows that were last compared, but the Table has been loaded from others since.
    fabric.sql("Warehouse/Far", "delete dbo.More where k = 4")
    assert load().result.rows_deleted == 1
    fabric.sql("Warehouse/Far", "update dbo.More set k = 5")
    assert load().result.rows_inserted == 1
    assert explain() == "unchanged"


@pytest.mark.soak
def test_a_table_is_not_taken_for_a_cte_in_another_letter_case(fabric, fed):
    fabric.sql(MAIN, "create view dbo.Keys as with feed as (select 0 as k) select k from Feed")
    fed.sql("S.A", "select k from dbo.Keys", schema={"k": "int"})
    fed.project.build()
    load()

    fabric.sql(MAIN, "delete dbo.Feed where k = 2")
    assert "names Feed with no schema" in explain()


@pytest.mark.soak
def test_rejects_restores_and_lost_replies_leave_no_false_record(fabric, fed):
    fed.sql("S.A", "select k, v from dbo.Feed", primary_key="k", history=True)
    fed.project.build()
    load()
    fabric.sql(MAIN, "update dbo.Feed set v = 'new'")
    workflow_id = weaver.load().workflow_id
    weaver.restore("Warehouse/Main/S.A", before=workflow_id)
    assert load().result.rows_updated == 2

    fabric.switch_on("lost_sql_reply", times=1, matching="EXEC [_].[Load S.A]")
    assert explain() == "unchanged"
    assert fabric.struck["lost_sql_reply"] == 1

    fabric.sql(MAIN, "insert dbo.Feed (v) values ('no key')")
    for _ in range(2):
        assert load(fault_tolerant=True).result.rows_rejected == 1


@pytest.mark.soak
def test_what_cannot_be_compared_is_loaded_in_full_with_its_reason(fabric, fed):
    fabric.sql(MAIN, "create procedure dbo.Fill as insert #k values (1)")
    bodies = {
        "reads its bookmark": "select k from dbo.Feed where @bookmark is not null",
        "calls a procedure": "create table #k (k int); exec dbo.Fill; select k from #k",
        "with no schema": "select k from Feed",
    }
    for number, body in enumerate(bodies.values()):
        fed.sql(f"S.T{number}", body, schema={"k": "int"})
    fed.project.build()
    weaver.load()

    reasons = {short(node.logical_id): node.reason for node in weaver.load().nodes}
    for number, cause in enumerate(bodies):
        assert cause in reasons[f"S.T{number}"]
