"""Files that were written again give exactly the rows that differ, when paired in chunks."""

import random
from collections import Counter
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from delta_tables import OutsideTable, array_of, mapped

from weaver.engines.duckdb.engine import DuckDBEngine
from weaver.engines.tables import differences
from weaver.engines.tables.differences import CAME, LEFT, read_row_differences
from weaver.storage.delta.differences import find_file_differences
from weaver.storage.delta.log import read_snapshot

# Each column's first value is the one that DuckDB hashes to 0, if it has one.
COLUMNS = {
    "id": ("long", pa.int64(), range(400)),
    "other_id": ("long", pa.int64(), [0, 1, 2, -1, None]),
    "flag": ("boolean", pa.bool_(), [False, True, None]),
    "day": ("date", pa.date32(), [date(1970, 1, 1), date(2024, 2, 29), None]),
    "ratio": ("double", pa.float64(), [0.0, -0.0, float("nan"), float("inf"), None]),
    "price": ("decimal(20,0)", pa.decimal128(20, 0), [Decimal(0), Decimal(-1), None]),
    "text": ("string", pa.string(), ["", " ", "a", "a ", "A", "NULL", None]),
    "other_text": ("string", pa.string(), ["", "a", "aa", None]),
    "bytes": ("binary", pa.binary(), [b"", b"\0", None]),
    "tags": (array_of("string"), pa.list_(pa.string()), [[], [""], [None], ["a, b"], ["a", "b"]]),
}
FIELDS = [mapped(name, kind[0], id) for id, (name, kind) in enumerate(COLUMNS.items())]
PARTITION_ID = len(COLUMNS)
ZEROS = {name: values[0] for name, (_, _, values) in COLUMNS.items()}


@pytest.fixture(autouse=True)
def _pair_small_files_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(differences, "_MANY_ROWS", 1)


class RewrittenTable:
    """An outside table with mapped columns, which remembers the live rows of its last version."""

    def __init__(self, *, is_partitioned=False):
        self.table = OutsideTable(
            *FIELDS,
            mapped("part", "string", PARTITION_ID),
            partitions=["part"] if is_partitioned else [],
            reads=["deletionVectors", "columnMapping"],
            settings={"delta.columnMapping.mode": "name"},
        )
        self.rows = []

    def clear(self):
        for add in self.table.adds:
            kept = {key: add[key] for key in ("path", "deletionVector") if key in add}
            self.table.commit({"remove": {**kept, "dataChange": True}})
        self.table.adds = []
        self.rows = []

    def add(self, rows, *, part=None, dead=(), lacks=None):
        """Write one file. No file holds `part`, and one may lack another column too."""
        columns = {
            f"col-{id}": pa.array([row[name] for row in rows], arrow)
            for id, (name, (_, arrow, _)) in enumerate(COLUMNS.items())
            if name != lacks
        }
        self.table.add(
            columns,
            partitionValues={f"col-{PARTITION_ID}": part} if part else {},
            deletionVector=self.table.vector("i", *dead) if dead else None,
        )
        live = (row for number, row in enumerate(rows) if number not in dead)
        self.rows += [{**row, "part": part, lacks: None} for row in live]

    def read_version(self):
        return read_snapshot(self.table.path), self.rows


def check_differences(old, new, names):
    """Compare rows as text, in which NaN equals itself and -0.0 is not 0.0."""
    (old_table, old_rows), (new_table, new_rows) = old, new
    fields = [field for field in new_table.fields if field.name in names]
    before, after = (
        Counter(repr([row[field.name] for field in fields]) for row in rows)
        for rows in (old_rows, new_rows)
    )
    with DuckDBEngine() as duck:
        found = read_row_differences(duck, find_file_differences(old_table, new_table), fields)
        rows = duck.fetch_all(f"FROM {found.relation}")
    for side, expected in ((LEFT, before - after), (CAME, after - before)):
        assert Counter(repr(values) for *values, own in rows if own == side) == expected, names


def make_row(choose):
    return {name: choose.choice(values) for name, (_, _, values) in COLUMNS.items()}


def edit_rows(choose, rows):
    """Make one change, often at an end of the rows."""
    at = choose.choice([0, len(rows) - 1, choose.randrange(len(rows))])
    row = rows[at]
    name = choose.choice(list(COLUMNS))
    match choose.choice(["delete", "insert", "repeat", "move", "edit", "swap rows", "swap texts"]):
        case "delete":
            del rows[at : at + choose.choice([1, 1, 90])]
        case "insert":
            rows.insert(at, choose.choice([ZEROS, make_row(choose)]))
        case "repeat":
            rows[at:at] = rows[at : at + choose.choice([1, 2, 150])]
        case "move":
            rows[:] = rows[at:] + rows[:at]
        case "edit":
            rows[at] = {**row, name: make_row(choose)[name]}
        case "swap rows":
            rows[at] = {**row, name: rows[at - 1][name]}
            rows[at - 1] = {**rows[at - 1], name: row[name]}
        case "swap texts":
            rows[at] = {**row, "text": row["other_text"], "other_text": row["text"]}


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 40))]
)
def test_random_changes_to_files_that_were_written_again(seed):
    choose = random.Random(seed)
    is_partitioned = bool(seed % 2)
    table = RewrittenTable(is_partitioned=is_partitioned)
    rows = [make_row(choose) for _ in range(700)]
    old = None
    for _ in range(6):
        table.clear()
        cut = choose.choice([200, 201])
        for piece, parts in ((rows[:cut], "a"), (rows[cut:], "bbc")):
            table.add(
                piece,
                part=choose.choice(parts) if is_partitioned else None,
                dead=choose.sample(range(len(piece)), min(len(piece), choose.choice([0, 3]))),
                lacks="other_id" if choose.random() < 0.1 else None,
            )
        new = table.read_version()
        if old:
            check_differences(old, new, [*COLUMNS, "part"])
            check_differences(old, new, choose.sample([*COLUMNS, "part"], choose.choice([1, 2])))
        old = new
        for _ in range(choose.choice([1, 5])):
            edit_rows(choose, rows)


def test_a_first_row_of_zeros_is_not_overlooked():
    table = RewrittenTable()
    rows = [{**ZEROS, "id": id} for id in range(300)]
    table.add(rows)
    with_zeros = table.read_version()
    table.clear()
    table.add(rows[1:])
    without_zeros = table.read_version()

    check_differences(with_zeros, without_zeros, ["id"])
    check_differences(without_zeros, with_zeros, ["id", "flag", "day", "ratio"])
