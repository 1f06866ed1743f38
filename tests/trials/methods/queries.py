"""Random queries, in the SQL that T-SQL and Spark share, each with columns that are likely a key.

A key is only likely, since a source may repeat an id or lack one. Those rows are then rejects.
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

LITERALS = {
    "int": ["0", "3", "7", "15"],
    "text": ["'b'", "'d'", "'f '"],
    "money": ["10.50", "40.00"],
    "date": ["cast('2026-01-20' as date)", "cast('2026-03-01' as date)"],
}
FOR_NULL = {"int": "-1", "text": "'none'", "money": "-1", "date": "cast('2000-01-01' as date)"}
MAX_COLUMNS = 7
TOTALS_SHARE = 0.1


class Column(NamedTuple):
    name: str
    kind: str
    is_often_null: bool = True


NUMBER = Column("", "int")


@dataclass(frozen=True)
class Relation:
    sql: str
    """A table's name, or a query in brackets."""
    columns: tuple
    key: tuple = ()
    """The names of its likely key, or none if its rows may well repeat."""
    reads: frozenset = frozenset()

    def column(self, name):
        return next(column for column in self.columns if column.name == name)

    @property
    def key_columns(self):
        return [self.column(name) for name in self.key]


class QueryMaker:
    """Makes queries over `tables`. The Views that they need are added to `views`."""

    def __init__(self, random, tables):
        self.random = random
        self.tables = tables
        self.views = {}
        self._numbers = count(1)
        self._ctes = []

    def make_document(self):
        """Return a whole query, as a relation that has a key and no brackets."""
        self._ctes = []
        if self.random.random() < TOTALS_SHARE:
            return self._make_totals()
        relation = self._keyed(self.random.choice([1, 1, 2, 2, 3]))
        tests = []
        outputs = []
        for column in relation.columns:
            value = column.name
            if column.name in relation.key and column.is_often_null:
                choice = self.random.random()
                if choice < 0.35:
                    value = f"coalesce({column.name}, {FOR_NULL[column.kind]})"
                elif choice < 0.95:
                    tests.append(f"{column.name} is not null")
            outputs.append(f"{value} as {column.name}")
        where = f" where {' and '.join(tests)}" if tests else ""
        sql = f"{self._with()}select {', '.join(outputs)} from {relation.sql} q{where}"
        return replace(relation, sql=sql)

    def _make_totals(self):
        """Return a whole query of counts and sums, which a load may adjust and not recompute."""
        rows = self._any(self.random.choice([0, 0, 1]))
        groups = self._choose_groups(rows)
        values = [(sql, column, True) for sql, column in groups]
        values.append(("count(*)", Column("", "int"), False))
        if column := self._pick(rows, "int", "money"):
            values.append((f"sum(a.{column.name})", column._replace(is_often_null=True), False))
        tests = " and ".join(f"{sql} is not null" for sql, _ in groups)
        rest = f"{rows.sql} a where {tests} group by {', '.join(sql for sql, _ in groups)}"
        relation = self._select(values, rest, rows)
        return replace(relation, sql=self._with() + relation.sql[1:-1])

    def _with(self):
        return f"with {', '.join(self._ctes)} " if self._ctes else ""

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _any(self, depth):
        if depth <= 0:
            return self.random.choice(self.tables)
        return self.random.choice(self._list_shapes())(depth - 1)

    def _list_shapes(self):
        shapes = [self._filter, self._project, self._join, self._join, self._join, self._semi_join]
        shapes += [self._union, self._distinct, self._group, self._group, self._window]
        return [*shapes, self._cte, self._view, self._subquery]

    def _order_by_everything(self, rows, alias):
        """Only rows that are wholly the same may tie, or two right answers could differ."""
        keys = []
        for name, kind, _ in self.random.sample(rows.columns, len(rows.columns)):
            if kind == "text":
                keys.append(f"concat({alias}.{name}, '|')")
            keys.append(f"{alias}.{name}")
        return ", ".join(keys)

    def _keyed(self, depth):
        relation = self._any(depth)
        return relation if relation.key else self._group_relation(relation)

    def _pick(self, relation, *kinds):
        columns = [column for column in relation.columns if not kinds or column.kind in kinds]
        return self.random.choice(columns) if columns else None

    def _select(self, values, rest, *inputs, prefix=""):
        """`values` are (SQL, column, whether it is in the key). Some of the others are dropped."""
        in_key = [value for value in values if value[2]]
        others = [value for value in values if not value[2]]
        kept = in_key + others[-max(MAX_COLUMNS - len(in_key), 2) :]
        columns = tuple(column._replace(name=self._name("c")) for _, column, _ in kept)
        listed = ", ".join(f"{v[0]} as {c.name}" for v, c in zip(kept, columns, strict=True))
        key = tuple(column.name for column in columns[: len(in_key)])
        reads = frozenset().union(*(relation.reads for relation in inputs))
        return Relation(f"(select {prefix}{listed} from {rest})", columns, key, reads)

    def _values(self, relation, alias, *, keeps_key=True, may_be_missing=False):
        values = []
        for column in relation.columns:
            is_key = keeps_key and column.name in relation.key
            if is_key or self.random.random() < 0.8 or not values:
                shown = column._replace(is_often_null=column.is_often_null or may_be_missing)
                values.append((f"{alias}.{column.name}", shown, is_key))
        return values

    def _condition(self, relation, alias):
        column = self._pick(relation)
        value = f"{alias}.{column.name}"
        operator = self.random.choice(["<>", ">", "<=", ">="])
        test = f"{value} {operator} {self.random.choice(LITERALS[column.kind])}"
        return self.random.choice(
            [test, test, f"({test} or {value} is null)", f"{value} is not null"]
        )

    def _expression(self, relation, alias):
        """Return the SQL of a value that several rows may share, and its column."""
        column = self._pick(relation)
        value = f"{alias}.{column.name}"
        choices = {
            "int": [(f"{value} % 5", "int"), (f"{value} + 1", "int")],
            "text": [(f"upper({value})", "text"), (f"left({value}, 1)", "text")],
            "money": [(f"cast({value} as int)", "int"), (f"-{value}", "money")],
            "date": [(f"month({value})", "int"), (f"day({value})", "int")],
        }[column.kind]
        choices.append((f"coalesce({value}, {FOR_NULL[column.kind]})", column.kind))
        choices.append((f"case when {self._condition(relation, alias)} then 1 else 0 end", "int"))
        sql, kind = self.random.choice(choices)
        return sql, column._replace(kind=kind)

    def _equality(self, left, right):
        """Return a condition on `l` and `r`, and whether a left row meets at most one right row."""
        if len(right.key) == 1 and self.random.random() < 0.7:
            pairs = [(self._pick(left, right.key_columns[0].kind), right.key_columns[0])]
        else:
            columns = [self._pick(right) for _ in range(self.random.choice([1, 1, 2]))]
            pairs = [(self._pick(left, column.kind), column) for column in columns]
        pairs = [(ours, theirs) for ours, theirs in pairs if ours]
        if not pairs:
            return self._condition(right, "r"), False
        is_to_one = bool(right.key) and set(right.key) <= {theirs.name for _, theirs in pairs}
        tests = [f"l.{ours.name} = r.{theirs.name}" for ours, theirs in pairs]
        if self.random.random() < 0.25:
            tests.append(self._condition(*self.random.choice([(left, "l"), (right, "r")])))
        return " and ".join(tests), is_to_one

    def _filter(self, depth):
        rows = self._any(depth)
        rest = f"{rows.sql} a where {self._condition(rows, 'a')}"
        return self._select(self._values(rows, "a"), rest, rows)

    def _project(self, depth):
        rows = self._any(depth)
        added = [(*self._expression(rows, "a"), False) for _ in range(2)]
        return self._select(self._values(rows, "a") + added, f"{rows.sql} a", rows)

    def _join(self, depth):
        left, right = self._any(depth), self._keyed(self.random.randint(0, min(depth, 1)))
        kind = self.random.choice(["inner", "inner", "left", "left", "right", "full"])
        condition, is_to_one = self._equality(left, right)
        needs_right_key = bool(left.key) and not (is_to_one and kind in ("inner", "left"))
        values = self._values(left, "l", may_be_missing=kind in ("right", "full"))
        values += self._values(
            right, "r", keeps_key=needs_right_key, may_be_missing=kind in ("left", "full")
        )
        self.random.shuffle(values)
        rest = f"{left.sql} l {kind} join {right.sql} r on {condition}"
        if self.random.random() < 0.2:
            rest += f" where {self._condition(right, 'r')}"
        return self._select(values, rest, left, right)

    def _semi_join(self, depth):
        left, right = self._any(depth), self._any(self.random.randint(0, depth))
        negation = self.random.choice(["", "not "])
        theirs = self._pick(right)
        ours = self._pick(left, theirs.kind)
        if ours and self.random.random() < 0.5:
            members = f"select r.{theirs.name} from {right.sql} r"
            test = f"l.{ours.name} {negation}in ({members} where {self._condition(right, 'r')})"
        else:
            condition, _ = self._equality(left, right)
            test = f"{negation}exists (select 1 from {right.sql} r where {condition})"
        if self.random.random() < 0.15:
            test += f" or {self._condition(left, 'l')}"
        return self._select(self._values(left, "l"), f"{left.sql} l where {test}", left, right)

    def _subquery(self, depth):
        """A total of another table beside each row: of the rows that match it, or of them all."""
        left, right = self._any(depth), self._any(0)
        theirs = self._pick(right, "int")
        ours = self._pick(left, "int")
        where = ""
        if theirs and ours and self.random.random() < 0.8:
            where = f" where r.{theirs.name} = l.{ours.name}"
        total = f"(select count(*) from {right.sql} r{where})", Column("", "int"), False
        return self._select([*self._values(left, "l"), total], f"{left.sql} l", left, right)

    def _union(self, depth):
        sides = [self._keyed(depth), self._keyed(self.random.randint(0, depth))]
        kinds = [column.kind for side in sides for column in side.key_columns]
        if [c.kind for c in sides[0].key_columns] == [c.kind for c in sides[1].key_columns]:
            keys = [list(side.key) for side in sides]
            kinds = kinds[: len(keys[0])]
        else:
            fillers = [[FOR_NULL[column.kind] for column in side.key_columns] for side in sides]
            keys = [[*sides[0].key, *fillers[1]], [*fillers[0], *sides[1].key]]
        columns = [Column(self._name("c"), kind) for kind in ("int", *kinds, "int", "text")]
        branches = []
        for tag, (side, key) in enumerate(zip(sides, keys, strict=True)):
            others = [(self._pick(side, kind), kind) for kind in ("int", "text")]
            values = [tag, *key, *(c.name if c else FOR_NULL[kind] for c, kind in others)]
            listed = ", ".join(f"{v} as {c.name}" for v, c in zip(values, columns, strict=True))
            branches.append(f"select {listed} from {side.sql} a")
        operator = self.random.choice([" union all ", " union all ", " union "])
        key = tuple(column.name for column in columns[:-2])
        reads = sides[0].reads | sides[1].reads
        return Relation(f"({operator.join(branches)})", tuple(columns), key, reads)

    def _choose_groups(self, rows):
        columns = self.random.sample(rows.columns, min(len(rows.columns), 2))
        groups = [(f"a.{column.name}", column) for column in columns]
        if self.random.random() < 0.25:
            groups[0] = self._expression(rows, "a")
        return groups[: self.random.choice([1, 1, 2])]

    def _distinct(self, depth):
        rows = self._any(depth)
        values = [(sql, column, True) for sql, column in self._choose_groups(rows)]
        return self._select(values, f"{rows.sql} a", rows, prefix="distinct ")

    def _group(self, depth):
        return self._group_relation(self._any(depth))

    def _group_relation(self, rows):
        groups = self._choose_groups(rows)
        values = [(sql, column, True) for sql, column in groups]
        values += [(*self._aggregate(rows), False) for _ in range(self.random.randint(1, 3))]
        rest = f"{rows.sql} a group by {', '.join(sql for sql, _ in groups)}"
        if self.random.random() < 0.25:
            rest += f" having count(*) {self.random.choice(['> 1', '< 3'])}"
        return self._select(values, rest, rows)

    def _rollup(self, depth):
        rows = self._any(depth)
        if len(rows.columns) < 2:
            return rows
        first, second = self.random.sample(rows.columns, 2)
        values = [
            (f"a.{first.name}", first, True),
            (f"a.{second.name}", second._replace(is_often_null=True), True),
            (f"grouping(a.{second.name})", NUMBER._replace(is_often_null=False), True),
            ("count(*)", NUMBER, False),
        ]
        rest = f"{rows.sql} a group by a.{first.name}, rollup (a.{second.name})"
        return self._select(values, rest, rows)

    def _aggregate(self, rows, *, may_be_distinct=True):
        column = self._pick(rows)
        value = f"a.{column.name}"
        number = Column("", "int")
        choices = [("count(*)", number), (f"count({value})", number)]
        choices += [(f"min({value})", column), (f"max({value})", column)]
        if column.kind in ("int", "money"):
            choices += [(f"sum({value})", column)] * 2
        if may_be_distinct:
            choices.append((f"count(distinct {value})", number))
        sql, result = self.random.choice(choices)
        return sql, result._replace(is_often_null=True)

    def _window(self, depth):
        rows = self._any(depth)
        partition = f"partition by {', '.join(sql for sql, _ in self._choose_groups(rows))}"
        if self.random.random() < 0.1:
            partition = ""
        every_value = self._order_by_everything(rows, "a")
        column = self._pick(rows)
        number = Column("", "int", is_often_null=False)
        total, total_column = self._aggregate(rows, may_be_distinct=False)
        sql, result = self.random.choice(
            [
                (f"row_number() over ({partition} order by {every_value})", number),
                (f"rank() over ({partition} order by a.{column.name} desc)", number),
                (f"{total} over ({partition})", total_column),
                (f"{total} over ({partition} order by a.{column.name})", total_column),
                (
                    f"lag(a.{column.name}) over ({partition} order by {every_value})",
                    column._replace(is_often_null=True),
                ),
            ]
        )
        windowed = self._select(
            [*self._values(rows, "a"), (sql, result, False)], f"{rows.sql} a", rows
        )
        if result is not number or self.random.random() < 0.5:
            return windowed
        rest = f"{windowed.sql} a where a.{windowed.columns[-1].name} <= 2"
        return self._select(self._values(windowed, "a"), rest, windowed)

    def _cte(self, depth):
        """A CTE, which later parts of the query may read again."""
        rows = self._filter(depth)
        name = self._name("w")
        self._ctes.append(f"{name} as {rows.sql}")
        cte = replace(rows, sql=name)
        if not cte.key or self.random.random() < 0.6:
            return cte
        condition, _ = self._equality(cte, cte)
        values = self._values(cte, "l") + self._values(cte, "r")
        return self._select(values, f"{name} l join {name} r on {condition}", cte)

    def _view(self, depth):
        outer_ctes, self._ctes = self._ctes, []
        rows = self._project(depth)
        name = self._name("V.V")
        self.views[name] = replace(rows, sql=self._with() + rows.sql[1:-1])
        self._ctes = outer_ctes
        return replace(rows, sql=name, reads=frozenset({name}))
