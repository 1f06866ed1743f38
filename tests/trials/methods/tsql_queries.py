"""More kinds of random query, which are run in a Warehouse alone."""

from trials.methods.queries import FOR_NULL, NUMBER, QueryMaker, Relation


class TsqlQueryMaker(QueryMaker):
    def _list_shapes(self):
        shapes = [self._apply, self._except, self._rollup, self._merged_key]
        return [*super()._list_shapes(), *shapes, self._unmatched_group, self._subquery_in_on]

    def _condition(self, relation, alias):
        """Some conditions need over 38 digits, which keeps them out of the query's shape."""
        column = self._pick(relation, "int")
        if column and self.random.random() < 0.2:
            return f"cast({alias}.{column.name} as decimal(38,0)) > cast(7.5 as decimal(38,10))"
        return super()._condition(relation, alias)

    def _equality(self, left, right):
        condition, is_to_one = super()._equality(left, right)
        if self.random.random() < 0.1:
            return condition.replace(" = ", " is not distinct from ", 1), False
        return condition, is_to_one

    def _apply(self, depth):
        left, right = self._any(depth), self._any(0)
        condition, _ = self._equality(left, right)
        matches = f"from {right.sql} r where {condition}"
        column = self._pick(right)
        order = self._order_by_everything(right, "r")
        other = self._any(0)
        subquery, result = self.random.choice(
            [
                (f"select top 1 r.{column.name} as x {matches} order by {order}", column),
                (f"select count(*) as x {matches}", NUMBER),
                (f"select count(*) + (select count(*) from {other.sql} o) as x {matches}", NUMBER),
                (f"select (select max(r.{column.name}) {matches}) as x", column),
            ]
        )
        values = [*self._values(left, "l"), ("z.x", result._replace(is_often_null=True), False)]
        kind = self.random.choice(["cross", "outer"])
        rest = f"{left.sql} l {kind} apply ({subquery}) z"
        read = [other] if " o)" in subquery else []
        return self._select(values, rest, left, right, *read)

    def _pick_pair(self, depth):
        """Return two relations, and a column of one kind from each."""
        left = self._any(depth)
        ours = self._pick(left)
        candidates = [table for table in self.tables if self._pick(table, ours.kind)]
        right = self.random.choice(candidates)
        return left, ours, right, self._pick(right, ours.kind)

    def _except(self, depth):
        left, ours, right, theirs = self._pick_pair(depth)
        column = ours._replace(name=self._name("c"), is_often_null=True)
        operator = self.random.choice(["except", "intersect"])
        sql = (
            f"(select {ours.name} as {column.name} from {left.sql} a "
            f"{operator} select {theirs.name} from {right.sql} a)"
        )
        return Relation(sql, (column,), (column.name,), left.reads | right.reads)

    def _merged_key(self, depth):
        """A full join, grouped by the link of whichever side has one."""
        left, ours, right, theirs = self._pick_pair(depth)
        key = f"coalesce(l.{ours.name}, r.{theirs.name})"
        values = [(key, ours._replace(is_often_null=True), True), ("count(*)", NUMBER, False)]
        rest = f"{left.sql} l full join {right.sql} r on l.{ours.name} = r.{theirs.name}"
        return self._select(values, f"{rest} group by {key}", left, right)

    def _unmatched_group(self, depth):
        """A summary by a column of the optional side, with a row for all that it lacks."""
        left = self._any(depth)
        right = self._filter(0)
        condition, _ = self._equality(left, right)
        column = self._pick(right)
        key = f"coalesce(r.{column.name}, {FOR_NULL[column.kind]})"
        values = [(key, column._replace(is_often_null=False), True), ("count(*)", NUMBER, False)]
        rest = f"{left.sql} l left join {right.sql} r on {condition} group by {key}"
        return self._select(values, rest, left, right)

    def _subquery_in_on(self, depth):
        left, right, other = self._any(depth), self._keyed(0), self._any(0)
        condition, _ = self._equality(left, right)
        alias, side = self.random.choice([("l", left), ("r", right)])
        theirs = self._pick(other)
        ours = self._pick(side, theirs.kind)
        if not ours:
            return left
        matches = f"select 1 from {other.sql} o where o.{theirs.name} = {alias}.{ours.name}"
        test = f"{self.random.choice(['', 'not '])}exists ({matches})"
        kind = self.random.choice(["left", "left", "right", "full"])
        values = self._values(left, "l", may_be_missing=kind != "left")
        values += self._values(right, "r", keeps_key=bool(left.key), may_be_missing=kind != "right")
        rest = f"{left.sql} l {kind} join {right.sql} r on {condition} and {test}"
        return self._select(values, rest, left, right, other)
