"""Inputs that are known to break loaders."""

import os
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from harness import delta_rows, finished, process

import weaver
from weaver.errors import LoadError


def test_a_null_in_a_key_is_rejected_every_time(item):
    bays = item.fed_table({"depot": "text", "bay": "int", "n": "int"}, primary_key="depot, bay")
    for _ in range(2):
        node = bays.load([("N", 1, 4), ("N", None, 5)], fault_tolerant=True)

        assert (node.status, node.result.rows_rejected) == ("succeeded_with_rejects", 1)
        assert bays.evidence("_Reject") == [("N", None, 5, "blank_primary_key")]
        assert bays.rows() == [("N", 1, 4)]


@pytest.mark.parametrize("incremental", [False, True])
@pytest.mark.parametrize("staged", ["pq", "qp"])
def test_the_smallest_duplicate_stays_whatever_the_order(item, staged, incremental):
    table = item.fed_table({"id": "int", "v": "text"}, primary_key="id", incremental=incremental)
    table.load([(7, "old")])

    table.load([(7, value) for value in staged], fault_tolerant=True)

    assert table.rows() == [(7, "p")]
    assert table.evidence("_Reject") == [(7, "q", "duplicate_primary_key")]


def test_a_duplicate_of_an_unchanged_row_is_still_rejected(item):
    table = item.fed_table({"id": "int", "v": "text"}, primary_key="id")
    table.load([(1, "a"), (2, "b")])

    result = table.load([(1, "a"), (1, "a")], fault_tolerant=True).result

    assert (result.rows_read, result.rows_rejected, result.rows_deleted) == (2, 1, 1)
    assert table.rows() == [(1, "a")]


def test_a_claim_matches_the_whole_key(item):
    columns = {"depot": "text", "bay": "int"}
    bays = item.fed_table(columns, primary_key="depot, bay", incremental=True)
    bays.load([("N", 1), ("N", 2), ("S", 1), ("S", 2)])

    assert bays.moved([], deletes=[("N", 2), ("S", 1)]) == (0, 0, 2)
    assert bays.rows() == [("N", 1), ("S", 2)]


def test_text_that_moves_between_columns_is_an_update(item):
    marks = ["-", "|", ",", "", " ", "\x1f", "....", "NULL", "\\N", "'"]
    table = item.fed_table({"id": "int", "a": "text", "b": "text"}, primary_key="id")
    before = [(f"x{mark}y", "z") for mark in marks] + [(None, m) for m in marks] * 2
    after = [("x", f"y{mark}z") for mark in marks]
    after += [(mark, None) for mark in marks] + [(mark, mark) for mark in marks]
    table.load([(id, *values) for id, values in enumerate(before)])

    changed = [(id, *values) for id, values in enumerate(after)]

    assert table.moved(changed) == (0, len(changed), 0)
    assert table.rows() == sorted(changed, key=repr)


@pytest.mark.parametrize("incremental", [False, True])
def test_a_trailing_space_in_a_key_follows_the_engine(item, incremental):
    table = item.fed_table({"k": "text", "v": "int"}, primary_key="k", incremental=incremental)
    table.load([("K7", 1)])

    moved = table.moved([("K7 ", 2)])

    if item.is_warehouse:
        assert (moved, table.rows()) == ((0, 1, 0), [("K7", 2)])
    elif incremental:
        assert (moved, table.rows()) == ((1, 0, 0), [("K7 ", 2), ("K7", 1)])
    else:
        assert (moved, table.rows()) == ((1, 0, 1), [("K7 ", 2)])


def test_null_and_empty_text_differ(item):
    table = item.fed_table({"id": "int", "v": "text"}, primary_key="id")

    moves = [table.moved([(1, value)]) for value in (None, "", "x", None)]

    assert moves == [(1, 0, 0), (0, 1, 0), (0, 1, 0), (0, 1, 0)]
    assert table.rows() == [(1, None)]


def test_nan_equals_itself_and_hides_from_no_filter(lakehouse):
    table = lakehouse.fed_table({"id": "int", "v": "float"}, primary_key="id")
    rows = [(1, 0.5), (2, float("nan")), (3, 4.0)]
    table.load(rows)

    assert table.moved(rows) == (0, 0, 0)
    for condition, ids in {"> 100": [(2,)], "< 1": [(1,)], ">= 4": [(2,), (3,)]}.items():
        skipping = lakehouse.query(f"select id from S.T where v {condition} order by id")
        whole = lakehouse.query(f"select id from S.T where v + 0 * id {condition} order by id")
        assert skipping == whole == ids


def test_a_column_of_zeros_keeps_their_signs(project, lakehouse, tmp_path):
    table = lakehouse.fed_table({"id": "int", "v": "float"}, primary_key="id")
    table.load([(1, 0.0), (2, -0.0)])
    # Sail is given a copy of a table whose struct has a required field.
    struct = pa.array([{"a": 1}, None], pa.struct([pa.field("a", pa.int64(), nullable=False)]))
    copied = pa.table({"id": [1, 2], "v": [0.0, -0.0], "s": struct})
    write_deltalake(project.workspace / "Outside.Lakehouse/Tables/Feed/Copied", copied)
    file = tmp_path / "zeros.parquet"
    duckdb.from_arrow(copied).to_parquet(str(file))

    for source in ("S.T", "Outside.Feed.Copied", f"parquet.`{file.as_posix()}`"):
        shown = lakehouse.query(f"select string(v) from {source} order by id")
        assert shown == [("0.0",), ("-0.0",)], source


@pytest.mark.parametrize(
    ("column", "row"),
    [("note", (42, "x" * 9000, 1)), ("small", (42, "x", 40000))],
    ids=["text", "number"],
)
def test_a_value_that_does_not_fit_fails_the_load(item, column, row):
    table = item.fed_table({"id": "int", "note": "text8000", "small": "short"}, primary_key="id")
    table.load([(1, "y" * 8000, 32767)])

    with pytest.raises(LoadError, match=f"column '{column}'.* id = '42'"):
        table.load([(1, "changed", 2), row])

    assert table.rows() == [(1, "y" * 8000, 32767)]


def test_times_are_utc_in_any_zone_and_no_change_is_skipped(project, item):
    source = item.fed_table({"id": "int", "v": "int"}, primary_key="id", build=False)
    schema, quote = "S" if item.is_warehouse else "Tables/S", item.quoted
    item.sql(
        "S.Reader",
        f"""
        select id, v from S.T where {quote(item.audit[1])} > (
            select max({quote("Bookmark datetime")}) from _.Bookmark
            where {quote("Schema name")} = '{schema}' and {quote("Object name")} = 'Reader')
        """,
        primary_key="id",
        incremental=True,
        dependencies=["S.T"],
    )
    project.build()
    for value, zone in enumerate(["<+10>-10", "<-07>7"]):
        source.feed([(1, value), (2, 0)])
        began = datetime.now(UTC)

        ran = finished(process("load", "--json", env=os.environ | {"TZ": zone}))

        assert ran.json["nodes"][1]["rows"]["rows_read"] == 2 - value
        assert item.rows("S.Reader", "id", "v") == [(1, value), (2, 0)]
        updated = delta_rows(source.stored, "id", item.audit[1])[0][1]
        bookmark = datetime.fromisoformat(source.bookmark).replace(tzinfo=UTC)
        assert began <= bookmark <= updated <= datetime.now(UTC)


def test_a_key_with_microseconds_survives_checkpoints_and_compaction(item, monkeypatch):
    monkeypatch.setattr("weaver.storage.delta.commit.CHECKPOINT_INTERVAL", 5)
    table = item.fed_table({"at": "instant", "v": "int"}, primary_key="at", incremental=True)
    noon = datetime(2026, 3, 1, 12, 0, 0, 750, UTC)
    for day in range(10):
        table.load([(noon.replace(day=day + 1), 0)])
    assert len(DeltaTable(table.stored).file_uris()) < 10
    DeltaTable(table.stored).create_checkpoint()

    assert table.moved([(noon, 1)]) == (0, 1, 0)

    found = item.query("select v from S.T where at = '2026-03-01 12:00:00.000750'")
    assert (found, len(table.rows())) == ([(1,)], 10)
    assert (noon, 1) in delta_rows(table.stored, "at", "v")


def test_awkward_column_names_keep_their_values(item):
    names = ["Cost $", "Cost %", "a]b", 'a"b', "it's", "Größe", "select", "filename"]
    names += ["file_row_number", "file_index", "pos", "c0", "signature", "reason", "a.b"]
    table = item.fed_table(dict.fromkeys(names, "int"), primary_key="Cost $")
    rows = [tuple(range(start, start + len(names))) for start in range(100, 1000, 100)]
    table.load(rows)
    rows = [(*rows[0][:8], 0, 0, *rows[0][10:]), *rows[2:]]

    assert table.moved(rows) == (0, 1, 1)
    assert table.rows() == delta_rows(table.stored, *names) == rows


def test_values_land_by_name_when_a_query_changes_order(project, item):
    columns = {"id": "int", "a": "text", "b": "text"}
    table = item.fed_table(columns, primary_key="id", prohibit_rebuild=True)
    table.load([(1, "a", "b")])

    table.declare(order=["b", "id", "a"])
    project.build()

    assert table.moved([(1, "a", "b"), (2, "c", "d")]) == (1, 0, 0)
    assert table.rows() == [(1, "a", "b"), (2, "c", "d")]


def test_an_empty_source_is_refused_above_the_threshold(item):
    table = item.fed_table({"id": "int"}, primary_key="id", stability_row_threshold=3)
    table.load([(1,), (2,), (3,)])
    bookmark = table.bookmark

    with pytest.raises(LoadError, match=r"delete 3 of 3 rows \(100%\).* 5%"):
        table.load([])

    assert (table.rows(), table.bookmark) == ([(1,), (2,), (3,)], bookmark)
    assert weaver.load(fault_tolerant=True).status == "failed"


def test_a_tiny_change_to_a_wide_decimal_is_an_update(item):
    table = item.fed_table({"id": "int", "v": "money"}, primary_key="id")
    table.load([(1, Decimal(0))])

    assert table.moved([(1, Decimal("-0.0001"))]) == (0, 1, 0)
    assert table.rows() == [(1, "-0.0001")]


def test_arrays_that_look_alike_are_told_apart(lakehouse):
    table = lakehouse.fed_table({"id": "int", "a": "ints", "b": "ints"}, primary_key="id")
    table.load([(1, [], [1]), (2, [1, 2], [3]), (3, [None], []), (4, [4], [4])])

    rows = [(1, None, [1]), (2, [1], [2, 3]), (3, [], [None]), (4, [4], [4])]

    assert table.moved(rows) == (0, 3, 0)
    assert table.rows() == rows


def test_edits_that_cancel_out_in_duckdbs_own_hash_are_updates(item):
    pairs = [f"aaaaaaa{chr(x)}bbbbbbb{chr(y)}" for x in range(48, 112) for y in range(48, 112)]
    table = item.fed_table({"id": "int", "v": "text"}, primary_key="id")
    table.load([(id, pairs[0]) for id in range(len(pairs))])

    assert table.moved(list(enumerate(pairs))) == (0, len(pairs) - 1, 0)
