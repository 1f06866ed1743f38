"""A Lakehouse in OneLake is skipped as a local one is, also where it reads or feeds a Warehouse."""

import pytest
from estates import Drop, findings, short

import weaver


def list_methods(**options):
    nodes = (node for node in weaver.load(**options).nodes if not node.is_barrier)
    return {short(node.logical_id): node.method for node in nodes}


@pytest.mark.soak
def test_a_lakehouse_is_skipped_until_its_files_or_its_warehouse_change(
    fabric, project, lakehouse, warehouse
):
    warehouse.name = "Desk"
    source = warehouse.fed_table({"k": "int"}, "S.A", primary_key="k", build=False)
    source.feed([(1,)])
    drop = Drop(lakehouse)
    drop.load({"a.csv": "1\n"})
    lakehouse.shortcuts(logical={"Far.A": "Warehouse/Desk/S.A"})
    lakehouse.sql("S.B", "select k from Far.A", primary_key="k", dependencies=["Far.A"])
    pattern = "S__F(self).spark_path() + '/*.csv'"
    read = f"def read(self):\n    return self.spark.read.csv({pattern}, 'k int')"
    keys = {"schema": {"k": "int"}, "primary_key": "k", "deterministic": True}
    lakehouse.python("S.C", read, imports="from Files.S__F import S__F", **keys)
    project.build()
    weaver.load()

    assert list_methods(names=["S.A", "S.B", "S.C"]) == {
        "S.A": "unchanged",
        "S.B": "unchanged",
        "S.C": "unchanged",
    }
    warehouse.query("exec _.Load 'S.A', @full = 1")
    assert findings(weaver.health()) == {}
    recorded = project.state("LoadStatistic", "Method reason")["A"]
    assert recorded == weaver.history("S.A").runs[0].reason == "--full was given"

    source.feed([(2,)])
    warehouse.query("exec _.Load 'S.A'")
    drop.load({"a.csv": "2\n"})
    assert findings(weaver.health()) == {"load_stale_ancestor": {"S.B", "S.C"}}
    assert "unchanged" not in list_methods(names=["S.B", "S.C"]).values()
    assert lakehouse.rows("S.B", "k") == lakehouse.rows("S.C", "k") == [(2,)]


@pytest.mark.soak
def test_a_copy_that_lags_is_never_taken_for_an_unchanged_source(
    fabric, project, lakehouse, warehouse
):
    warehouse.name = "Desk"
    source = warehouse.fed_table({"k": "int"}, "S.A", primary_key="k", build=False)
    source.feed([(1,)])
    lakehouse.shortcuts(logical={"Far.A": "Warehouse/Desk/S.A"})
    lakehouse.sql("S.B", "select k from Far.A", primary_key="k", dependencies=["Far.A"])
    warehouse.shortcuts(logical={"Far.B": lakehouse.identity("S.B")})
    warehouse.sql("S.C", "select k from Far.B", primary_key="k", dependencies=["Far.B"])
    project.build()
    weaver.load()
    assert set(list_methods().values()) == {"unchanged"}

    fabric.sync()
    fabric.switch_on("publication_lag", times=2, matching="Warehouse/Desk/S.A")
    fabric.switch_on("endpoint_lag", matching="/S.B")
    source.feed([(2,)])
    for name in ("S.A", "S.B", "S.C"):
        assert list_methods(names=name) == {name: "full"}
    assert fabric.struck["publication_lag"] and fabric.struck["endpoint_lag"]
    assert warehouse.rows("S.C", "k") == [(2,)]
