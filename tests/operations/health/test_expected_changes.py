"""`Expect changes within`: Health is amber when loads succeed, and bring nothing."""

from datetime import timedelta

import pytest
from estates import Drop, findings
from fabric_estate import count_trips

import weaver
from weaver.operations.common.freshness import expected_changes
from weaver.util.durations import parse_duration

COLUMNS = {"k": "int", "v": "text"}
EXPECT = {"expect_changes_within": "26h"}


@pytest.fixture
def is_quiet(project, monkeypatch):
    """Tells whether Health finds that nothing arrived, 26 hours after the last load but one."""
    describe_wait = expected_changes._describe_wait

    def check(name):
        last, before = weaver.history(name, limit=2).runs
        between = before.completed_at + (last.completed_at - before.completed_at) / 2
        now = between + timedelta(hours=26)
        with monkeypatch.context() as patch:
            patch.setattr(expected_changes, "_describe_wait", lambda *a: describe_wait(*a[:2], now))
            return name in findings(weaver.health()).get("load_no_changes", ())

    return check


def test_only_inserts_and_updates_arrive(warehouse, is_quiet):
    table = warehouse.fed_table(COLUMNS, primary_key="k", **EXPECT)
    table.load([(1, "a"), (2, "b")])
    assert weaver.health().is_healthy

    for rows, expected in (
        ([(1, "a"), (2, "b")], True),
        ([(1, "a"), (2, "B")], False),
        ([(1, "a")], True),
        ([(1, "a"), (3, "c")], False),
    ):
        table.load(rows)
        assert is_quiet("S.T") == expected, rows


@pytest.mark.everywhere
def test_a_replace_load_brings_only_the_rows_that_the_table_lacked(warehouse, is_quiet):
    table = warehouse.fed_table(COLUMNS, **EXPECT)
    table.load([(1, "a"), (2, None)])

    for rows, new_count in (
        ([(2, None), (1, "a")], 0),
        ([(1, "a"), (1, "a")], 1),
        ([(1, "a")], 0),
        ([(1, "a ")], 1),
    ):
        assert table.load(rows, full=True).rows_new == new_count
        assert is_quiet("S.T") == (new_count == 0), rows
    assert table.rows() == [(1, "a ")]


def test_a_night_with_no_file_is_amber(lakehouse, project, is_quiet):
    drop = Drop(lakehouse, **EXPECT)
    drop.load({"a.csv": "1", "b.csv": "2"})

    drop.load({"a.csv": "1"})
    assert is_quiet("S.F")
    drop.load({"a.csv": "1", "c.csv": "3"})
    assert not is_quiet("S.F")


def test_the_key_rebuilds_nothing_and_counts_from_the_first_load(warehouse, project):
    table = warehouse.fed_table(COLUMNS, primary_key="k")
    table.load([])
    table.keys["expect_changes_within"] = "0.001s"
    table.declare()

    assert project.build() == {}

    (finding,) = weaver.health().findings
    assert (finding.code, finding.severity) == ("load_no_changes", "amber")
    assert "no row has arrived since its first load" in finding.message
    assert "Check its source" in finding.message


@pytest.mark.soak
def test_on_fabric_it_costs_one_round_trip_and_covers_sql_s_own_loads(fabric, project, warehouse):
    def count_health_trips():
        fabric.clear_traffic()
        report = weaver.health()
        return findings(report), count_trips(fabric.traffic()).total()

    for name in ("S.A", "S.B", "S.C"):
        warehouse.sql(name, "select 1 as k")
    project.build()
    weaver.load()
    _, usual_trips = count_health_trips()
    for name in ("S.A", "S.B", "S.C"):
        warehouse.sql(name, "select 1 as k", expect_changes_within="0.001s")
    project.build()

    assert count_health_trips() == ({"load_no_changes": {"S.A", "S.B", "S.C"}}, usual_trips + 1)
    warehouse.query("exec _.Load 'S.A'")
    counted = "select [Object name], [Rows new] from _.LoadStatistic where [Rows new] is not null"
    assert project.catalogue(counted) == [("A", 0)]


def test_the_spellings_of_a_duration():
    for text in ("36h", "36 Hours", "1.5 days", "1d12h", "1 day 12 hrs", "2160min", "129600 s"):
        assert parse_duration(text) == timedelta(hours=36), text
    for text in ("", "36", "1M", "1 month", "1h30", "-1h", "1,5d", "P1D", "999999999w"):
        assert parse_duration(text) is None, text
