"""One Table's load: its modes, rejects, gates, audit columns and evidence."""

from datetime import UTC, datetime

import duckdb
import pytest
from deltalake import DeltaTable
from harness import delta_rows

import weaver
from weaver.errors import LoadError

pytestmark = pytest.mark.everywhere

PLAIN = {"id": "int", "v": "text"}
INITIAL = "1900-01-01T00:00:00"


def counts(result):
    names = ("read", "inserted", "updated", "deleted", "rejected")
    return tuple(getattr(result, f"rows_{name}") for name in names)


def test_replace_swaps_every_row_in_one_commit(item):
    table = item.fed_table(PLAIN)
    table.load([(1, "a"), (2, "b"), (3, "c")])
    version = table.version

    result = table.load([(1, "a"), (1, "a")]).result

    assert counts(result) == (2, 2, 0, 3, 0)
    assert (table.rows(), table.version) == ([(1, "a"), (1, "a")], version + 1)


def test_a_null_that_replace_cannot_store_loses_nothing(item):
    table = item.fed_table(PLAIN, not_null=["v"])
    table.load([(1, "a")])

    with pytest.raises(LoadError, match="'v' does not allow NULL"):
        table.load([(2, None)])

    assert table.rows() == [(1, "a")]


def test_a_snapshot_touches_only_what_changed(item):
    table = item.fed_table(PLAIN, primary_key="id", identity="sk")
    table.load([(1, "a"), (2, "b"), (3, "c")])
    before = {row[0]: row[1:] for row in delta_rows(table.stored, "id", "sk", *item.audit)}

    result = table.load([(1, "a"), (2, "B"), (4, "d")]).result

    after = {row[0]: row[1:] for row in delta_rows(table.stored, "id", "sk", *item.audit)}
    assert counts(result) == (3, 1, 1, 1, 0)
    assert table.rows() == [(1, "a"), (2, "B"), (4, "d")]
    assert after[1] == before[1]
    assert after[2][:2] == before[2][:2]
    assert after[2][2] == after[4][1] == after[4][2] >= result.bookmark_datetime > before[2][2]
    assert after[4][0] not in [sk for sk, *_ in before.values()]
    assert {row[3] for row in after.values()} == {datetime.max.replace(tzinfo=UTC)}


def test_a_load_that_changes_nothing_commits_nothing_but_moves_the_bookmark(item):
    table = item.fed_table(PLAIN, primary_key="id")
    table.load([(1, "a")])
    version, bookmark = table.version, table.bookmark

    assert counts(table.load([(1, "a")], full=True).result) == (1, 0, 0, 0, 0)
    assert table.version == version
    assert table.bookmark > bookmark


def test_an_increment_keeps_what_it_does_not_mention(item):
    table = item.fed_table(PLAIN, primary_key="id", incremental=True)
    table.load([(1, "a"), (2, "b"), (3, "c")])

    result = table.load([(2, "B"), (4, "d")], deletes=[(2,), (3,), (3,), (9,), (None,)]).result

    assert counts(result) == (2, 1, 1, 1, 0)
    assert table.rows() == [(1, "a"), (2, "B"), (4, "d")]
    assert counts(table.load([]).result) == (0, 0, 0, 0, 0)


def test_only_comparison_columns_make_an_update(item):
    columns = {"id": "int", "v": "text", "seen": "int"}
    table = item.fed_table(columns, primary_key="id", comparison_columns="v")
    table.load([(1, "a", 1), (2, "b", 1)])

    assert table.moved([(1, "a", 2), (2, "B", 2)]) == (0, 1, 0)
    assert table.rows() == [(1, "a", 1), (2, "B", 2)]


def test_each_reject_has_the_first_reason_that_applies(item):
    columns = {"id": "text", "title": "text", "branch": "text", "code": "int"}
    keys = {"primary_key": "id", "not_null": ["title"], "unique_keys": ["branch, code"]}
    table = item.fed_table(columns, **keys)
    good = [("a", "", "N", 1), ("c", "t", "N", None), ("d", "t", "N", None)]
    bad = {
        ("  ", None, "N", 1): "blank_primary_key",
        ("a", None, "N", 1): "null_column: title",
        ("a", "z", "N", 2): "duplicate_primary_key",
        ("b", "t", "N", 1): "duplicate_unique_key: branch, code",
    }

    with pytest.raises(LoadError, match="4 staged rows were rejected") as refused:
        table.load([*bad, *good])

    assert (counts(refused.value.result), refused.value.result.is_refusal) == (
        (7, 0, 0, 0, 4),
        True,
    )
    assert (table.rows(), len(table.evidence("_Staging"))) == ([], 7)
    assert {row[:-1]: row[-1] for row in table.evidence("_Reject")} == bad

    assert counts(table.load([*bad, *good], fault_tolerant=True).result) == (7, 3, 0, 0, 4)
    assert (table.rows(), table.bookmark) == (good, INITIAL)

    table.load(good)
    assert [path.name for path in table.stored.parent.iterdir()] == ["T"]
    assert table.bookmark > INITIAL


@pytest.mark.parametrize("bad", [(1, "z"), (None, "z"), (3, None)])
def test_a_first_load_with_a_reject_leaves_no_file_of_its_first_attempt(item, bad):
    table = item.fed_table(PLAIN, primary_key="id", not_null=["v"], identity="sk")
    good = [(1, "a"), (2, "b")]

    with pytest.raises(LoadError, match="1 staged row was rejected"):
        table.load([*good, bad])
    assert list(table.stored.glob("*.parquet")) == []

    assert counts(table.load([*good, bad], fault_tolerant=True).result) == (3, 2, 0, 0, 1)
    assert (table.rows(), table.rows("sk")) == (good, [(1,), (2,)])
    assert len(list(table.stored.glob("*.parquet"))) == len(DeltaTable(table.stored).file_uris())


def test_a_first_load_whose_checks_run_out_of_memory_leaves_no_file(warehouse, monkeypatch):
    def exhausted(*_):
        raise duckdb.OutOfMemoryException("Out of Memory Error")

    table = warehouse.fed_table(PLAIN, primary_key="id")
    monkeypatch.setattr("weaver.runner.table.first_load.may_have_rejects", exhausted)

    with pytest.raises(LoadError, match="Out of Memory"):
        table.load([(1, "a")])
    assert list(table.stored.glob("*.parquet")) == []


def test_whole_number_keys_are_told_apart_across_their_range(item):
    table = item.fed_table({"a": "int", "b": "long"}, primary_key="a, b", incremental=True)
    edges = [-(2**63), -(2**63) + 1, -33, -32, -31, -1, *range(65), 2**63 - 2, 2**63 - 1]
    rows = [(a, b) for a in (-1, 0, 1) for b in edges]

    assert counts(table.load(rows).result) == (len(rows), len(rows), 0, 0, 0)
    for repeated in (-(2**63), -1, 31, 2**63 - 1):
        assert table.load([*rows, (0, repeated)], fault_tolerant=True).result.rows_rejected == 1


def test_a_stored_row_stays_when_its_new_version_is_rejected(item):
    table = item.fed_table(PLAIN, primary_key="id", not_null=["v"])
    table.load([(1, "a"), (2, "b"), (3, "c")])

    assert table.moved([(1, None), (2, "b")], fault_tolerant=True) == (0, 0, 1)
    assert table.rows() == [(1, "a"), (2, "b")]
    assert table.evidence("_Delete") == [(3,)]


def test_a_unique_value_may_be_swapped_but_not_taken(item):
    table = item.fed_table(PLAIN, primary_key="id", unique_keys=["v"], incremental=True)
    table.load([(1, "a"), (2, "b")])

    assert table.moved([(1, "b"), (2, "a")]) == (0, 2, 0)
    node = table.load([(3, "a")], fault_tolerant=True)
    assert (node.status, counts(node.result)) == ("failed", (0, 0, 0, 0, 0))
    assert table.moved([(3, "a")], deletes=[(2,)]) == (1, 0, 1)
    assert table.rows() == [(1, "b"), (3, "a")]


def test_thresholds_are_exact_and_can_be_lifted(item):
    table = item.fed_table(PLAIN, primary_key="id", stability_row_threshold=20)
    rows = [(id, "a") for id in range(20)]
    table.load(rows)

    def changed(count):
        return [(id, "b" if id < count else "a") for id in range(20)]

    with pytest.raises(LoadError, match=r"delete 2 of 20 rows \(10%\)"):
        table.load(rows[2:])
    assert table.evidence("_Delete") == [(0,), (1,)]
    with pytest.raises(LoadError, match=r"update 5 of 20 rows \(25%\)"):
        table.load(changed(5))
    assert table.moved([*changed(4)[:19], (20, "a")]) == (1, 4, 1)
    assert table.moved([], ignore_stability_threshold=True) == (0, 0, 20)


def test_emptying_a_table_warns(item):
    table = item.fed_table(PLAIN, primary_key="id")
    table.load([(1, "a")])

    node = table.load([])

    assert node.status == "succeeded"
    assert [(m.severity, m.code) for m in node.messages] == [("warning", "target_emptied")]


def test_static_loads_once_until_it_is_reloaded(project, item):
    table = item.fed_table(PLAIN, primary_key="id", static=True, prohibit_rebuild=True)
    table.load([(1, "a")])
    bookmark = table.bookmark

    node = table.load([(2, "b")])

    assert (node.status, node.result.is_static_skip) == ("skipped", True)
    assert (table.rows(), table.bookmark) == ([(1, "a")], bookmark)
    assert table.moved([(2, "b")], reload=True) == (1, 0, 1)
    assert table.rows() == [(2, "b")]
    flags = "select [Is static skip], [Is reload] from _.LoadStatistic order by [Started datetime]"
    assert project.catalogue(flags) == [(0, 0), (1, 0), (0, 1)]


def test_a_failed_reload_leaves_the_table_empty_and_its_rows_in_history(item):
    table = item.fed_table(PLAIN, primary_key="id", incremental=True)
    table.load([(1, "a")])
    version = table.version

    with pytest.raises(LoadError):
        table.load([(None, "b")], reload=True)

    assert (table.rows(), table.bookmark) == ([], INITIAL)
    assert delta_rows(table.stored, "id", "v", version=version) == [(1, "a")]


def test_identity_values_are_never_given_twice(item):
    table = item.fed_table(PLAIN, identity="sk")
    seen = []
    for options in ({}, {"full": True}, {"reload": True}):
        table.load([(1, "a"), (2, "b")], **options)
        seen += table.rows("sk")

    assert len(set(seen)) == 6


def test_staging_may_read_the_table_itself(project, item):
    schema = {"id": "int", "n": "int"}
    body = "select 1 as id, cast(coalesce(max(n), 0) + 1 as int) as n from S.Counter"
    item.sql("S.Counter", body, schema=schema, primary_key="id")
    project.build()

    for _ in range(3):
        weaver.load()

    assert item.rows("S.Counter", "id", "n") == [(1, 3)]


def test_a_key_that_is_stored_twice_is_refused_not_multiplied(item):
    table = item.fed_table({"a": "int", "b": "int"}, primary_key="a, b", prohibit_rebuild=True)
    table.load([(1, 1), (1, 2)])
    table.keys["primary_key"] = "a"
    table.declare()
    item.project.build()

    with pytest.raises(LoadError, match="which several stored rows share"):
        table.load([(1, 9)])

    assert table.rows() == [(1, 1), (1, 2)]


def test_a_load_that_breaks_clears_the_last_one_s_evidence(item):
    table = item.fed_table({"k": "int", "n": "short"}, primary_key="k")
    table.load([(1, 1), (1, 2)], fault_tolerant=True)

    with pytest.raises(LoadError, match="cannot hold"):
        table.load([(1, 40_000)])

    assert not item.stored("S.T_Reject").exists()


def test_an_empty_list_of_names_reloads_nothing(warehouse):
    table = warehouse.fed_table({"k": "int"}, primary_key="k")
    table.load([(1,)])
    table.feed([])

    with pytest.raises(weaver.CommandError, match="every Table"):
        weaver.load(names=[], reload=True)

    assert table.rows() == [(1,)]
